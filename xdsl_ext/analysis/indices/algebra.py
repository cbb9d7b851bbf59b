"""Index expressions in a normal form, so that equal sums compare equal."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Literal, NamedTuple, TypeAlias

from xdsl.ir import SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from xdsl_ext.dialects.folding import wrap

Kind: TypeAlias = Literal["mul", "floordiv", "ceildiv", "mod", "min", "max", "wrap"]
"""A "wrap" has one operand, and is the signed number with the same low 64 bits."""


@dataclass(frozen=True)
class Dim:
    """The size of a tensor or a memref along an axis."""

    shaped: SSAValue
    axis: int


@dataclass(frozen=True, eq=False)
class Node:
    """An operation that a sum cannot express."""

    kind: Kind
    operands: tuple[Index, ...]

    @cached_property
    def _key(self) -> object:
        commutes = self.kind in ("mul", "min", "max")
        return self.kind, frozenset(self.operands) if commutes else self.operands

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._key == other._key

    @cached_property
    def _hash(self) -> int:
        return hash(self._key)

    def __hash__(self) -> int:
        return self._hash


Atom: TypeAlias = SSAValue | Dim | Node | AffineDimExpr
"""A dimension of a map stands for a loop that has no induction variable in the IR."""


@dataclass(frozen=True)
class Index:
    """A constant plus multiples of atoms."""

    constant: int = 0
    terms: Mapping[Atom, int] = field(default_factory=dict[Atom, int])
    known: tuple[tuple[Index, SSAValue], ...] = field(default=(), compare=False, repr=False)
    """Values of the IR that hold this expression or its parts, and need no building."""

    @staticmethod
    def of(atom: Atom) -> Index:
        parts = atom.operands if isinstance(atom, Node) else ()
        return Index(0, {atom: 1}, tuple(pair for part in parts for pair in part.known))

    def __hash__(self) -> int:
        return hash((self.constant, frozenset(self.terms.items())))

    @property
    def static(self) -> int | None:
        """The value, if no run is needed to know it."""
        return None if self.terms else self.constant

    @property
    def atom(self) -> Atom | None:
        """The atom, if the expression is nothing more."""
        if self.constant or list(self.terms.values()) != [1]:
            return None
        return next(iter(self.terms))

    def choices(self, kind: Kind) -> tuple[Index, ...]:
        """The operands if the expression is a "min" or a "max", and otherwise itself."""
        atom = self.atom
        return atom.operands if isinstance(atom, Node) and atom.kind == kind else (self,)

    def values(self) -> Iterator[SSAValue]:
        """The values of the IR that the expression depends on."""
        for atom in self.terms:
            if isinstance(atom, Node):
                for operand in atom.operands:
                    yield from operand.values()
            elif not isinstance(atom, AffineDimExpr):
                yield atom.shaped if isinstance(atom, Dim) else atom

    def size(self) -> int:
        """How many atoms the expression has, with those inside other atoms."""
        nodes = (atom for atom in self.terms if isinstance(atom, Node))
        return len(self.terms) + sum(part.size() for node in nodes for part in node.operands)

    def wraps(self) -> bool:
        """Whether any part of the expression is a "wrap"."""
        nodes = (atom for atom in self.terms if isinstance(atom, Node))
        return any(node.kind == "wrap" or any(map(Index.wraps, node.operands)) for node in nodes)

    def divisors(self) -> Iterator[Index]:
        """What any part of the expression is divided by."""
        for node in (atom for atom in self.terms if isinstance(atom, Node)):
            if node.kind in ("floordiv", "ceildiv", "mod"):
                yield node.operands[1]
            for operand in node.operands:
                yield from operand.divisors()

    def substitute(self, values: Mapping[SSAValue, Index]) -> Index:
        total = Index(self.constant)
        for atom, factor in self.terms.items():
            if isinstance(atom, Node):
                term = combine(atom.kind, *(x.substitute(values) for x in atom.operands))
            else:
                term = values[atom] if isinstance(atom, SSAValue) and atom in values else None
            total += (term or Index.of(atom)) * factor
        return total

    def low_bits(self) -> Index:
        """The plainest expression with the same low 64 bits: no "wrap" in a sum or a product."""
        total = Index(self.constant, {}, self.known)
        for atom, factor in self.terms.items():
            if isinstance(atom, Node) and atom.kind in ("wrap", "mul"):
                total += reduce(operator.mul, map(Index.low_bits, atom.operands)) * factor
            else:
                total += Index(0, {atom: factor})
        terms = {atom: by for atom, factor in total.terms.items() if (by := wrap(factor))}
        return Index(wrap(total.constant), terms, self.known)

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return Index(self.constant + other, self.terms, self.known)
        terms = dict(self.terms)
        for atom, factor in other.terms.items():
            if total := terms.get(atom, 0) + factor:
                terms[atom] = total
            else:
                del terms[atom]
        return Index(self.constant + other.constant, terms, self.known + other.known)

    def __sub__(self, other: Index | int) -> Index:
        return self + other * -1

    def __mul__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            terms = {atom: factor * other for atom, factor in self.terms.items() if other}
            return Index(self.constant * other, terms, self.known)
        if not other.terms:
            return self * other.constant
        total = self * other.constant + (other - other.constant) * self.constant
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                total += Index.of(Node("mul", (Index.of(left), Index.of(right)))) * (a * b)
        return total

    def __floordiv__(self, divisor: Index | int) -> Index:
        return self._divide("floordiv", divisor)

    def __mod__(self, divisor: Index | int) -> Index:
        return self._divide("mod", divisor)

    def ceildiv(self, divisor: Index | int) -> Index:
        return self._divide("ceildiv", divisor)

    def _divide(self, kind: Kind, divisor: Index | int) -> Index:
        divisor = Index(divisor) if isinstance(divisor, int) else divisor
        by = divisor.static
        if by is None or by <= 0 or any(factor % by for factor in self.terms.values()):
            return Index.of(Node(kind, (self, divisor)))
        if kind == "mod":
            return Index(self.constant % by)
        constant = self.constant // by if kind == "floordiv" else -(-self.constant // by)
        terms = {atom: factor // by for atom, factor in self.terms.items()}
        return Index(constant, terms, self.known)


_BINARY: dict[str, Callable[[Index, Index], Index]] = {
    "add": operator.add,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": Index.ceildiv,
    "mod": operator.mod,
}

AFFINE_KINDS = {kind.name.lower(): kind for kind in AffineBinaryOpKind}


def combine(kind: Kind, *operands: Index) -> Index:
    """The operation on these operands, folded as far as their constants allow."""
    if kind in _BINARY:
        return _BINARY[kind](*operands)
    if kind == "wrap":
        low_bits = operands[0].low_bits()
        return low_bits if low_bits.static is not None else Index.of(Node(kind, (low_bits,)))
    if not any(operand.terms for operand in operands):
        return Index((min if kind == "min" else max)(operand.constant for operand in operands))
    distinct = tuple(dict.fromkeys(operands))
    return distinct[0] if len(distinct) == 1 else Index.of(Node(kind, distinct))


def evaluate(
    expr: AffineExpr,
    dims: Sequence[Index],
    symbols: Sequence[Index] = (),
    wrapped: Callable[[Index], Index] = lambda index: index,
) -> Index:
    """An affine expression at the given dimensions and symbols, by default in exact integers.

    `wrapped` gives the value that a division sees of each of its operands.
    """
    if isinstance(expr, AffineConstantExpr):
        return Index(expr.value)
    if isinstance(expr, AffineDimExpr):
        return dims[expr.position]
    if isinstance(expr, AffineSymExpr):
        return symbols[expr.position]
    assert isinstance(expr, AffineBinaryOpExpr)
    kind = expr.kind.name.lower()
    operands = (evaluate(side, dims, symbols, wrapped) for side in (expr.lhs, expr.rhs))
    return _BINARY[kind](*(operands if kind in ("add", "mul") else map(wrapped, operands)))


class Linear(NamedTuple):
    """A constant plus a multiple of each of some dimensions."""

    factors: Mapping[int, int]
    constant: int


def as_linear(expr: AffineExpr) -> Linear | None:
    """The coefficients of an expression without symbols. None if it is not linear."""
    dims = range(max(expr.used_dims(), default=-1) + 1)
    index = evaluate(expr, [Index.of(AffineDimExpr(dim)) for dim in dims])
    factors = {
        dim.position: by for dim, by in index.terms.items() if isinstance(dim, AffineDimExpr)
    }
    return Linear(factors, index.constant) if len(factors) == len(index.terms) else None
