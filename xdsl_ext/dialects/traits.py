"""Traits for the ops of this package."""

from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import ClassVar

from xdsl.ir import Operation
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind


@dataclass(frozen=True)
class _EffectOn(MemoryEffect):
    """An effect that, unlike those of xDSL's traits, names the value that it affects."""

    KIND: ClassVar[MemoryEffectKind]

    field: str
    """The name of an operand or a result of the op."""

    def get_effects(self, op: Operation) -> AbstractSet[EffectInstance]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return {EffectInstance(self.KIND, getattr(op, self.field))}


class Reads(_EffectOn):
    KIND = MemoryEffectKind.READ


class Writes(_EffectOn):
    KIND = MemoryEffectKind.WRITE


class Allocates(_EffectOn):
    KIND = MemoryEffectKind.ALLOC


class Frees(_EffectOn):
    KIND = MemoryEffectKind.FREE
