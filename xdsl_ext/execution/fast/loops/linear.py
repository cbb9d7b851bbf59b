"""Subscripts as sums of terms, so that two of them can be compared.

An index wraps at 64 bits, but sums are compared as unbounded integers. The two agree because
the constants of a sum, and the variable of a loop that is reasoned about, stay within `SMALL`.
"""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias, cast

from xdsl.dialects import affine, arith
from xdsl.dialects.builtin import IndexType, IntegerAttr, i1
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineConstantExpr

from xdsl_ext.calling.dtypes import wrap_index
from xdsl_ext.execution.core.indices import OPERATORS, IndexExpr
from xdsl_ext.execution.core.staging import Stager
from xdsl_ext.execution.core.steps import Staged

SMALL = range(-(2**31), 2**31)


@dataclass(frozen=True)
class Division:
    """A `mod`, `floordiv` or `ceildiv` by a positive constant."""

    kind: AffineBinaryOpKind
    dividend: "Linear"
    divisor: int


Atom: TypeAlias = SSAValue | Division


@dataclass(frozen=True)
class Linear:
    constant: int = 0
    terms: frozenset[tuple[Atom, int]] = frozenset()

    @staticmethod
    def of(atom: Atom) -> "Linear":
        return Linear(0, frozenset({(atom, 1)}))

    def __add__(self, other: "Linear") -> "Linear":
        sums = Counter(dict(self.terms))
        sums.update(dict(other.terms))
        return Linear(self.constant + other.constant, frozenset(t for t in sums.items() if t[1]))

    def __mul__(self, factor: int) -> "Linear":
        terms = frozenset((atom, n * factor) for atom, n in self.terms if factor)
        return Linear(self.constant * factor, terms)

    def __sub__(self, other: "Linear") -> "Linear":
        return self + other * -1

    def split(self, variable: SSAValue) -> "tuple[int, Linear]":
        """The factor of a variable, and the rest."""
        factor = dict(self.terms).get(variable, 0)
        return factor, self - Linear.of(variable) * factor

    @property
    def values(self) -> set[SSAValue]:
        return {
            value
            for atom, _ in self.terms
            for value in (atom.dividend.values if isinstance(atom, Division) else [atom])
        }

    def stage(self, stager: Stager) -> Staged:
        """Its value as a Python integer. No value in it may be an array."""
        constant, terms = self.constant, [(_stage(atom, stager), n) for atom, n in self.terms]
        if not terms:
            return lambda _: constant
        if len(terms) == 1:
            ((atom, factor),) = terms
            return lambda frame: wrap_index(int(atom(frame)) * factor + constant)
        return lambda frame: wrap_index(sum([int(atom(frame)) * n for atom, n in terms], constant))


def _stage(atom: Atom, stager: Stager) -> Staged:
    if isinstance(atom, SSAValue):
        return stager.read(atom)
    divide, dividend, divisor = OPERATORS[atom.kind], atom.dividend.stage(stager), atom.divisor
    return lambda frame: divide(dividend(frame), divisor)


class NotLinear(Exception):
    """An expression multiplies or divides by a value, or has a constant that is not small."""


_MAX_DEPTH = 8
"""How many ops to look through, which bounds the work."""


@dataclass(frozen=True)
class Linearizer:
    """Reads index expressions as sums, looking through the index arithmetic inside `scope`."""

    scope: Operation
    fixed: Mapping[SSAValue, Linear] = field(default_factory=dict[SSAValue, Linear])

    def __call__(self, index: IndexExpr) -> Linear | None:
        try:
            return self._expression(index, _MAX_DEPTH)
        except NotLinear:
            return None

    def _expression(self, index: IndexExpr, depth: int) -> Linear:
        match index.expr:
            case AffineConstantExpr(value=value):
                return _small(Linear(value))
            case AffineBinaryOpExpr(kind=kind, lhs=lhs, rhs=rhs):
                sides = (self._expression(index.part(side), depth) for side in (lhs, rhs))
                return _small(_combine(kind, *sides))
            case _:
                assert index.value is not None
                return self._value(index.value, depth)

    def _value(self, value: SSAValue, depth: int) -> Linear:
        if value in self.fixed:
            return self.fixed[value]
        if isinstance(value, OpResult) and isinstance(value.type, IndexType):
            op = value.op
            with suppress(NotLinear):
                if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
                    return _small(Linear(op.value.value.data))
                if depth and self.scope.is_ancestor(op):
                    return _small(self._result(op, depth - 1))
        return Linear.of(value)

    def _result(self, op: Operation, depth: int) -> Linear:
        operands = (self._value(operand, depth) for operand in op.operands)
        match op.name:
            case "affine.apply":
                (index,) = IndexExpr.each(cast(affine.ApplyOp, op).map.data, op.operands)
                return self._expression(index, depth)
            case "arith.addi":
                return next(operands) + next(operands)
            case "arith.subi":
                return next(operands) - next(operands)
            case "arith.muli":
                return _combine(AffineBinaryOpKind.Mul, *operands)
            case "arith.index_cast" if op.operands[0].type != i1:
                return next(operands)
            case _:
                raise NotLinear


def _small(form: Linear) -> Linear:
    if form.constant not in SMALL or any(factor not in SMALL for _, factor in form.terms):
        raise NotLinear
    return form


def _combine(kind: AffineBinaryOpKind, left: Linear, right: Linear) -> Linear:
    if kind == AffineBinaryOpKind.Add:
        return left + right
    if kind == AffineBinaryOpKind.Mul and not (left.terms and right.terms):
        return right * left.constant if right.terms else left * right.constant
    if kind == AffineBinaryOpKind.Mul or right.terms or right.constant <= 0:
        raise NotLinear
    if not left.terms:
        return Linear(OPERATORS[kind](left.constant, right.constant))
    return Linear.of(Division(kind, left, right.constant))
