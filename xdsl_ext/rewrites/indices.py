"""From index expressions to ops: one composed affine op for each, and none for a constant."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Self, TypeVar

from xdsl.dialects import affine, arith, memref, tensor
from xdsl.dialects.builtin import AffineMapAttr, IndexType, IntegerAttr, LocationAttr, TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.affine_values import moves_with_affine_loop
from xdsl_ext.analysis.indices.algebra import AFFINE_KINDS, Atom, Dim, Index, Node
from xdsl_ext.analysis.indices.reading import range_of
from xdsl_ext.dialects.affine import MaxOp
from xdsl_ext.dialects.folding import wrap
from xdsl_ext.dialects.mixed import Mixed

OpT = TypeVar("OpT", bound=Operation)

_ARITHMETIC = {"mul": arith.MuliOp, "floordiv": arith.FloorDivSIOp, "ceildiv": arith.CeilDivSIOp}


@dataclass(frozen=True)
class IndexBuilder:
    """Inserts ops at one point and with one location, and builds each index only once."""

    rewriter: PatternRewriter
    point: InsertPoint
    location: LocationAttr
    _built: dict[Index, SSAValue] = field(default_factory=dict[Index, SSAValue])

    @classmethod
    def before(cls, op: Operation, rewriter: PatternRewriter) -> Self:
        return cls(rewriter, InsertPoint.before(op), op.location)

    def at(self, point: InsertPoint) -> Self:
        """A builder for a point that can see what this one has built."""
        return replace(self, point=point, _built=dict(self._built))

    def insert(self, op: OpT, name: str | None = None) -> OpT:
        op.location = self.location
        if name is not None:
            op.results[0].name_hint = name
        return self.rewriter.insert(op, self.point)

    def mixed(self, index: Index) -> Mixed:
        """The index as an int if it is constant, and otherwise as a value."""
        return self.value(index) if index.terms else wrap(index.constant)

    def value(self, index: Index) -> SSAValue:
        index = index.low_bits()
        if isinstance(atom := index.atom, SSAValue):
            return atom
        for part, value in index.known:
            self._built.setdefault(part, value)
        if index not in self._built:
            self._built[index] = self._build(index).results[0]
        return self._built[index]

    def map(self, results: Sequence[Index]) -> tuple[list[SSAValue], AffineMapAttr]:
        """The operands and the map that give these results."""
        lowering, results = _Lowering(self), [result.low_bits() for result in results]
        exprs = tuple(lowering.sum(result) for result in results)
        if lowering.symbols:  # Again, so that no symbol is also a dimension.
            lowering.dims.clear()
            exprs = tuple(lowering.sum(result) for result in results)
        map = AffineMap(len(lowering.dims), len(lowering.symbols), exprs)
        return [*lowering.dims, *lowering.symbols], AffineMapAttr(map)

    def _build(self, index: Index) -> Operation:
        if (constant := index.static) is not None:
            op = arith.ConstantOp(IntegerAttr(constant, IndexType()))
            return self.insert(op, f"c{constant}")
        match index.atom:
            case Dim(shaped, axis):
                dim = tensor.DimOp if isinstance(shaped.type, TensorType) else memref.DimOp
                return self.insert(dim(shaped, self.value(Index(axis))), "dim")
            case Node("min" | "max" as kind, operands):
                return self.insert((affine.MinOp if kind == "min" else MaxOp)(*self.map(operands)))
            case Node("mod", (left, right)) as node if not _is_affine(node):
                return self._build(left - left // right * right)
            case Node(kind, (left, right)) as node if not _is_affine(node):
                return self.insert(_ARITHMETIC[kind](self.value(left), self.value(right)))
            case _:
                return self.insert(affine.ApplyOp(*self.map([index])))


def needs_own_op(dividend: Index) -> bool:
    """Whether it has a multiple that may wrap, which in one map MLIR would divide term by term."""
    wraps = (atom for atom in dividend.terms if isinstance(atom, Node) and atom.kind == "wrap")
    return any(abs(factor) != 1 for atom in wraps for factor in atom.operands[0].terms.values())


def _symbol_last(node: Node) -> tuple[Index, Index]:
    """The two operands, of which an affine map needs the second to be made of symbols."""
    left, right = node.operands
    swaps = node.kind == "mul" and any(map(range_of, right.values()))
    return (right, left) if swaps else (left, right)


def _is_affine(node: Node) -> bool:
    return not any(map(moves_with_affine_loop, _symbol_last(node)[1].values()))


@dataclass
class _Lowering:
    """Numbers the operands of one map. Only factors and divisors need to be symbols."""

    builder: IndexBuilder
    dims: dict[SSAValue, int] = field(default_factory=dict[SSAValue, int])
    symbols: dict[SSAValue, int] = field(default_factory=dict[SSAValue, int])

    def sum(self, index: Index, symbolic: bool = False) -> AffineExpr:
        parts: list[AffineExpr] = []
        for atom, factor in sorted(index.terms.items(), key=lambda term: term[1] < 0):
            part = self._atom(atom, symbolic)
            parts.append(part if factor == 1 else part * factor)
        if index.constant or not parts:
            parts.append(AffineExpr.constant(index.constant))
        return reduce(partial(AffineBinaryOpExpr, AffineBinaryOpKind.Add), parts)

    def _atom(self, atom: Atom, symbolic: bool) -> AffineExpr:
        if isinstance(atom, Node) and atom.kind in AFFINE_KINDS and _is_affine(atom):
            left, right = _symbol_last(atom)
            kind = AFFINE_KINDS[atom.kind]
            left = left if needs_own_op(left) else left.low_bits()
            return AffineBinaryOpExpr(kind, self.sum(left, symbolic), self.sum(right, True))
        value = self.builder.value(Index.of(atom))
        if symbolic or value in self.symbols:
            return AffineExpr.symbol(self.symbols.setdefault(value, len(self.symbols)))
        return AffineExpr.dimension(self.dims.setdefault(value, len(self.dims)))
