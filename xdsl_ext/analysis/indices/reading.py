"""What the IR says about an index, a size or an induction variable, and how two of them compare.

From a comparison, False means "not shown".
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from xdsl.dialects import affine, arith, memref, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, IntegerAttr, IntegerType
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineMap

from xdsl_ext.analysis.indices.algebra import Atom, Dim, Index, Kind, combine, evaluate
from xdsl_ext.analysis.indices.bounds import COUNT, Interval, Prover, Range
from xdsl_ext.dialects.affine import MaxOp
from xdsl_ext.dialects.arith import IndexCastUIOp
from xdsl_ext.dialects.interfaces import (
    AffineBound,
    Bound,
    DestinationStyle,
    LoopLike,
    ResultShape,
    SequentialLoop,
    ShapeQuery,
    lookup,
    tied_init,
)
from xdsl_ext.dialects.linalg.model import shape_of
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.dialects.result_shapes import SOURCE_SHAPE
from xdsl_ext.dialects.vector import VectorScaleOp

DEPTH = 6
"""How many ops deep an index is read. A value past that is an unknown."""

MAX_SIZE = 48
"""A value of more atoms is an unknown, since each op can multiply their number."""

CHAIN = 32
"""Through how many ops a size is followed, so that long chains cost linear time."""

MAX_BOUND = 1 << 24

_VSCALE = Interval(1, 1024)

_ARITHMETIC: dict[type[Operation], Callable[..., Index]] = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
    arith.MinSIOp: partial(combine, "min"),
    arith.MaxSIOp: partial(combine, "max"),
}


def read(value: Mixed, depth: int = DEPTH) -> Index:
    """The expression whose exact value a value of type `index` holds."""
    return Reader().read(value, depth)


def results_of(map: AffineMap, operands: Sequence[SSAValue]) -> list[Index]:
    """The results of a map whose operands are its dimensions and then its symbols."""
    return Reader().results_of(map, operands)


def extent(shaped: SSAValue, axis: int) -> Index:
    """The size of a tensor or a memref along an axis, traced to where it is decided."""
    return Reader().extent(shaped, axis)


def extents(shaped: SSAValue) -> tuple[Index, ...]:
    return tuple(extent(shaped, axis) for axis in range(len(shape_of(shaped))))


def range_of(value: SSAValue) -> Range | None:
    """The range of an induction variable; None for any other value."""
    return Reader().range_of(value)


class Reader(Prover):
    """Reading needs proofs that nothing wraps, and those need the ranges of loops read."""

    def __init__(self) -> None:
        super().__init__()
        self._values: dict[tuple[SSAValue, int], Index] = {}
        self._ranges: dict[SSAValue, Range | None] = {}

    def read(self, value: Mixed, depth: int = DEPTH) -> Index:
        if isinstance(value, int):
            return Index(value)
        if (value, depth) not in self._values:
            self._values[value, depth] = self._read(value, depth)
        return self._values[value, depth]

    def _read(self, value: SSAValue, depth: int) -> Index:
        index = self._defined(value, depth - 1) if depth and isinstance(value, OpResult) else None
        if index is None or index.size() > MAX_SIZE:
            return Index.of(value)
        known = *dict(index.known).items(), (index.low_bits(), value)
        return Index(index.constant, index.terms, known)

    def _defined(self, value: OpResult, depth: int) -> Index | None:
        match op := value.op:
            case arith.ConstantOp(value=IntegerAttr() as attribute):
                return self.wrapped(Index(attribute.value.data))
            case affine.ApplyOp() | affine.MinOp() | MaxOp():
                results = self.results_of(op.map.data, op.operands, depth)
                return combine("max" if isinstance(op, MaxOp) else "min", *results)
            case tensor.DimOp() | memref.DimOp():
                axis = self.read(op.index, 1).static
                is_valid = axis is not None and 0 <= axis < len(shape_of(op.source))
                return self.extent(op.source, axis or 0, depth) if is_valid else None
            case _ if type(op) in _ARITHMETIC and isinstance(value.type, IndexType):
                operands = (self.read(operand, depth) for operand in op.operands)
                return self.wrapped(_ARITHMETIC[type(op)](*operands))
            case _:
                return None

    def results_of(
        self, map: AffineMap, operands: Sequence[SSAValue], depth: int = DEPTH
    ) -> list[Index]:
        return self.apply(map, [self.read(operand, depth) for operand in operands])

    def apply(self, map: AffineMap, operands: Sequence[Index]) -> list[Index]:
        """The results of a map as a run computes them."""
        dims, symbols = operands[: map.num_dims], operands[map.num_dims :]
        return [self.wrapped(evaluate(x, dims, symbols, self.wrapped)) for x in map.results]

    def extent(self, shaped: SSAValue, axis: int, depth: int = DEPTH, chain: int = CHAIN) -> Index:
        for left in reversed(range(chain)):
            if (size := shape_of(shaped)[axis]) != DYNAMIC_INDEX:
                return Index(size)
            if (source := same_shape(shaped)) is not None:
                shaped = source
                continue
            if isinstance(op := shaped.owner, Operation) and (shape := lookup(op, ResultShape)):
                # The operands share what is left of the chain, lest the cost double with each op.
                sizes = _Sizes(self, depth, left // max(1, len(op.operands)))
                return shape.size(op, axis, sizes) or Index.of(Dim(shaped, axis))
            break
        return Index.of(Dim(shaped, axis))

    def range_of(self, value: SSAValue) -> Range | None:
        if isinstance(value, BlockArgument) and value not in self._ranges:
            self._ranges[value] = None
            op = value.block.parent_op()
            bounds = (loop.bounds(op) if (loop := lookup(op, LoopLike)) else None) or ()
            if value.index < len(bounds):
                lower, upper, step = bounds[value.index]
                ends = self._bound("max", lower), self._bound("min", upper)
                self._ranges[value] = Range(*ends, self.read(step))
        return self._ranges.get(value)

    def _bound(self, kind: Kind, bound: Bound) -> Index:
        if isinstance(bound, AffineBound):
            return combine(kind, *self.results_of(*bound))
        return self.read(bound)

    def limits(self, atom: Atom) -> Interval:
        if not isinstance(atom, SSAValue):
            return COUNT
        match op := atom.owner:
            case _ if isinstance(op, IndexOp) or lookup(op, ShapeQuery):
                return COUNT
            case VectorScaleOp():
                return _VSCALE
            case arith.IndexCastOp() if _width(op.input) < 64:
                return Interval.signed(_width(op.input))
            case IndexCastUIOp() if _width(op.input) < 64:
                return Interval(0, (1 << _width(op.input)) - 1)
            case _:
                return Interval.signed(_width(atom))


def _width(value: SSAValue) -> int:
    return max(value.type.bitwidth, 1) if isinstance(value.type, IntegerType) else 64


class _Sizes(NamedTuple):
    reader: Reader
    depth: int
    chain: int

    def value(self, value: Mixed) -> Index:
        return self.reader.read(value, self.depth)

    def dim(self, shaped: SSAValue, axis: int) -> Index:
        return self.reader.extent(shaped, axis, self.depth, self.chain)


def same_shape(shaped: SSAValue) -> SSAValue | None:
    """An earlier value that has the shape of this one, such as the init of its op."""
    if isinstance(shaped, BlockArgument):
        op = shaped.block.parent_op()
        if op is None or not (lookup(op, LoopLike) and (style := lookup(op, DestinationStyle))):
            return None
        return style.inits(op)[shaped.index - len(shaped.block.args)]
    assert isinstance(shaped, OpResult)
    op = shaped.op
    if lookup(op, ResultShape) is SOURCE_SHAPE:
        return op.operands[0] if shape_of(op.operands[0]) else None
    if not lookup(op, SequentialLoop):
        return tied_init(shaped)
    body, position = op.regions[0].block, shaped.index - len(op.results)
    assert body.last_op is not None
    value: SSAValue | None = body.last_op.operands[position]
    while isinstance(value, OpResult):
        value = same_shape(value)
    return op.operands[position] if value is body.args[position] else None


def at_most(small: Index | int, large: Index) -> bool:
    """Whether `small <= large` is known wherever both are defined."""
    return Reader().is_nonnegative(large - small)


def static_bound(size: Index) -> int | None:
    """A number that a size never exceeds, unless all that limits it is the width of an integer."""
    greatest = max(Reader().interval(size).greatest, 0)
    return greatest if greatest <= MAX_BOUND or not size.terms else None


def may_wrap(index: Index) -> bool:
    """Whether the exact value of an expression may not fit in an index."""
    return not Reader().fits(index)


def wrapped(index: Index) -> Index:
    """The value that sums and products on 64 bits give for an expression."""
    return Reader().wrapped(index)


def minimum(*indices: Index) -> Index:
    return _extreme("min", indices, at_most)


def maximum(*indices: Index) -> Index:
    return _extreme("max", indices, lambda a, b: at_most(b, a))


def clamp(index: Index, limit: Index) -> Index:
    """The nearest value from 0 to `limit`."""
    return minimum(maximum(index, Index(0)), limit)


def _extreme(kind: Kind, indices: Sequence[Index], beats: Callable[[Index, Index], bool]) -> Index:
    kept: list[Index] = []
    for index in sorted(indices, key=lambda index: len(index.terms)):
        if not any(beats(other, index) for other in kept):
            kept = [index, *(other for other in kept if not beats(index, other))]
    return combine(kind, *kept)
