"""Implementations of xDSL's interfaces for memory effects and speculation."""

from collections.abc import Callable
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import Any, ClassVar

from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, IntegerAttr
from xdsl.ir import Operation
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineConstantExpr
from xdsl.traits import ConditionallySpeculatable, EffectInstance, MemoryEffect, MemoryEffectKind

from xdsl_ext.dialects.interfaces import values_of
from xdsl_ext.dialects.shapes import shape_of


@dataclass(frozen=True)
class _EffectOn(MemoryEffect):
    """An effect that, unlike those of xDSL's traits, names the value that it affects."""

    KIND: ClassVar[MemoryEffectKind]

    field: str
    """The name of an operand or a result of the op, or of a group of them."""

    def get_effects(self, op: Operation) -> AbstractSet[EffectInstance]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return {EffectInstance(self.KIND, value) for value in values_of(op, self.field)}


class Reads(_EffectOn):
    KIND = MemoryEffectKind.READ


class Writes(_EffectOn):
    KIND = MemoryEffectKind.WRITE


class Allocates(_EffectOn):
    KIND = MemoryEffectKind.ALLOC


class Frees(_EffectOn):
    KIND = MemoryEffectKind.FREE


@dataclass(frozen=True)
class SpeculatableIf(ConditionallySpeculatable):
    """The op is defined on all operands if the condition holds of it."""

    condition: Callable[[Any], bool]

    def is_speculatable(self, op: Operation) -> bool:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self.condition(op)


def _has_positive_divisor(op: Operation) -> bool:
    divisor = op.operands[-1].owner
    if not isinstance(divisor, Operation) or divisor.operands:
        return False
    value = divisor.properties.get("value")
    return isinstance(value, IntegerAttr) and value.value.data > 0


def _has_positive_divisors(op: Operation) -> bool:
    return all(
        part.kind in (AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul)
        or (isinstance(part.rhs, AffineConstantExpr) and part.rhs.value > 0)
        for map in op.properties.values()
        if isinstance(map, AffineMapAttr)
        for result in map.data.results
        for part in result.dfs()
        if isinstance(part, AffineBinaryOpExpr)
    )


def _has_static_shapes(op: Operation) -> bool:
    return not any(DYNAMIC_INDEX in shape_of(value) for value in (*op.operands, *op.results))


MAY_TRAP = SpeculatableIf(lambda _: False)
DIVIDES = SpeculatableIf(_has_positive_divisor)
"""For an op that divides by its last operand."""
APPLIES_MAP = SpeculatableIf(_has_positive_divisors)
NEEDS_VALID_SIZES = SpeculatableIf(_has_static_shapes)
"""For an op that fails on sizes that are negative or do not match."""
