"""Affine expressions bound to values: the subscripts, bounds and conditions of a program."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from xdsl.ir import SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineConstraintKind,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSet,
    AffineSymExpr,
)

from xdsl_ext.calling.dtypes import wrap_index
from xdsl_ext.calling.errors import Fault
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.execution.core.scalars.integers import ceiling_divide
from xdsl_ext.execution.core.staging import Stager
from xdsl_ext.execution.core.steps import Staged

OPERATORS: dict[AffineBinaryOpKind, Callable[[Any, Any], Any]] = {
    AffineBinaryOpKind.Add: operator.add,
    AffineBinaryOpKind.Mul: operator.mul,
    AffineBinaryOpKind.Mod: operator.mod,
    AffineBinaryOpKind.FloorDiv: operator.floordiv,
    AffineBinaryOpKind.CeilDiv: ceiling_divide,
}

_RELATIONS = {
    AffineConstraintKind.ge: operator.ge,
    AffineConstraintKind.le: operator.le,
    AffineConstraintKind.eq: operator.eq,
}


@dataclass(frozen=True)
class IndexExpr:
    expr: AffineExpr
    dims: tuple[SSAValue, ...] = ()
    symbols: tuple[SSAValue, ...] = ()

    @classmethod
    def of(cls, entry: Mixed) -> Self:
        if isinstance(entry, int):
            return cls(AffineExpr.constant(entry))
        return cls(AffineExpr.dimension(0), (entry,))

    @classmethod
    def each(cls, map: AffineMap, operands: Sequence[SSAValue]) -> tuple[Self, ...]:
        """One for each result of a map."""
        dims, symbols = tuple(operands[: map.num_dims]), tuple(operands[map.num_dims :])
        return tuple(cls(expr, dims, symbols) for expr in map.results)

    def part(self, expr: AffineExpr) -> "IndexExpr":
        return IndexExpr(expr, self.dims, self.symbols)

    @property
    def value(self) -> SSAValue | None:
        """The value, if the expression is nothing more than one."""
        match self.expr:
            case AffineDimExpr(position=position):
                return self.dims[position]
            case AffineSymExpr(position=position):
                return self.symbols[position]
            case _:
                return None

    @property
    def values(self) -> set[SSAValue]:
        return {value for expr in self.expr.dfs() if (value := self.part(expr).value)}

    def stage(self, stager: Stager) -> Staged:
        """Its value is a NumPy index, or an array of them if an operand is."""
        match self.expr:
            case AffineConstantExpr(value=value):
                constant = np.int64(wrap_index(value))
                return lambda _: constant
            case AffineBinaryOpExpr(kind=kind, lhs=lhs, rhs=rhs):
                function, left = OPERATORS[kind], self.part(lhs).stage(stager)
                divides = kind not in (AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul)
                if isinstance(rhs, AffineConstantExpr) and (wrap_index(rhs.value) or not divides):
                    constant = np.int64(wrap_index(rhs.value))
                    return lambda frame: function(left(frame), constant)
                right = self.part(rhs).stage(stager)
                if divides:
                    return lambda frame: function(left(frame), divisor(right(frame)))
                return lambda frame: function(left(frame), right(frame))
            case _:
                assert self.value is not None
                return stager.read(self.value)


def divisor(value: Any) -> Any:
    if np.any(value == 0):
        raise Fault("divides by zero")
    return value


def stage_extreme(pick: Callable[..., Any], exprs: Iterable[IndexExpr], stager: Stager) -> Staged:
    """The `min` or the `max` of some expressions."""
    parts = [expr.stage(stager) for expr in exprs]
    if len(parts) == 1:
        return parts[0]
    elementwise = np.minimum if pick is min else np.maximum

    def run(frame: Any) -> Any:
        values = [part(frame) for part in parts]
        return reduce(elementwise, values) if np.ndarray in map(type, values) else pick(values)

    return run


@dataclass(frozen=True)
class Constraint:
    """Holds if `relation(index, 0)`."""

    index: IndexExpr
    relation: Callable[[Any, Any], Any]

    @classmethod
    def each(cls, condition: AffineSet, operands: Sequence[SSAValue]) -> list[Self]:
        sides = tuple(each.lhs - each.rhs for each in condition.constraints)
        exprs = IndexExpr.each(
            AffineMap(condition.num_dims, condition.num_symbols, sides), operands
        )
        pairs = zip(exprs, condition.constraints, strict=True)
        return [cls(expr, _RELATIONS[each.kind]) for expr, each in pairs]

    def stage(self, stager: Stager) -> Staged:
        relation, value = self.relation, self.index.stage(stager)
        return lambda frame: relation(value(frame), 0)
