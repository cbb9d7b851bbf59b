"""Traits for the ops of this package."""

from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import ClassVar

from xdsl.ir import Operation, SSAValue
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind


@dataclass(frozen=True)
class _EffectOn(MemoryEffect):
    """An effect that, unlike those of xDSL's traits, names the value that it affects."""

    KIND: ClassVar[MemoryEffectKind]

    field: str
    """The name of an operand or a result of the op, or of a group of them."""

    def get_effects(self, op: Operation) -> AbstractSet[EffectInstance]:  # pyright: ignore[reportIncompatibleMethodOverride]
        field: SSAValue | Sequence[SSAValue] = getattr(op, self.field)
        values = [field] if isinstance(field, SSAValue) else field
        return {EffectInstance(self.KIND, value) for value in values}


class Reads(_EffectOn):
    KIND = MemoryEffectKind.READ


class Writes(_EffectOn):
    KIND = MemoryEffectKind.WRITE


class Allocates(_EffectOn):
    KIND = MemoryEffectKind.ALLOC


class Frees(_EffectOn):
    KIND = MemoryEffectKind.FREE
