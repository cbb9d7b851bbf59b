"""What the IR says about an index, a size or an induction variable."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from xdsl.dialects import arith, memref, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, IndexType, IntegerAttr
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineMap

from xdsl_ext.analysis.indices.algebra import Dim, Index, Kind, combine, evaluate
from xdsl_ext.dialects.interfaces import (
    AffineBound,
    Bound,
    DestinationStyle,
    LoopLike,
    ResultShape,
    SequentialLoop,
    lookup,
    tied_init,
)
from xdsl_ext.dialects.linalg.model import shape_of
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.dialects.result_shapes import SOURCE_SHAPE

DEPTH = 6
"""How many ops deep an index is read. A value past that is an unknown."""

CHAIN = 32
"""Through how many ops a size is followed, so that long chains cost linear time."""

_ARITHMETIC: dict[str, Callable[..., Index]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.minsi": partial(combine, "min"),
    "arith.maxsi": partial(combine, "max"),
}
_AFFINE = ("affine.apply", "affine.min", "affine.max")


def read(value: Mixed, depth: int = DEPTH) -> Index:
    """The expression that a value of type `index` holds."""
    if isinstance(value, int):
        return Index(value)
    index = _defined(value, depth - 1) if depth and isinstance(value, OpResult) else None
    if index is None:
        return Index.of(value)
    return Index(index.constant, index.terms, (*dict(index.known).items(), (index, value)))


def _defined(value: OpResult, depth: int) -> Index | None:
    op = value.op
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        return Index(op.value.value.data)
    if op.name in _ARITHMETIC and isinstance(value.type, IndexType):
        return _ARITHMETIC[op.name](*(read(operand, depth) for operand in op.operands))
    if op.name in _AFFINE and isinstance(map := op.properties["map"], AffineMapAttr):
        results = results_of(map.data, op.operands, depth)
        return combine("max" if op.name == "affine.max" else "min", *results)
    if isinstance(op, tensor.DimOp | memref.DimOp):
        axis = read(op.index, 1).static
        if axis is not None and 0 <= axis < len(shape_of(op.source)):
            return extent(op.source, axis, depth)
    return None


def results_of(map: AffineMap, operands: Sequence[SSAValue], depth: int = DEPTH) -> list[Index]:
    """The results of a map whose operands are its dimensions and then its symbols."""
    indices = [read(operand, depth) for operand in operands]
    dims, symbols = indices[: map.num_dims], indices[map.num_dims :]
    return [evaluate(result, dims, symbols) for result in map.results]


class _Sizes(NamedTuple):
    depth: int
    chain: int

    def value(self, value: Mixed) -> Index:
        return read(value, self.depth)

    def dim(self, shaped: SSAValue, axis: int) -> Index:
        return extent(shaped, axis, self.depth, self.chain)


def extent(shaped: SSAValue, axis: int, depth: int = DEPTH, chain: int = CHAIN) -> Index:
    """The size of a tensor or a memref along an axis, traced to where it is decided."""
    for left in reversed(range(chain)):
        if (size := shape_of(shaped)[axis]) != DYNAMIC_INDEX:
            return Index(size)
        if (source := same_shape(shaped)) is not None:
            shaped = source
            continue
        if isinstance(op := shaped.owner, Operation) and (shape := lookup(op, ResultShape)):
            # The operands share what is left of the chain, lest the cost double with each op.
            sizes = _Sizes(depth, left // max(1, len(op.operands)))
            return shape.size(op, axis, sizes) or Index.of(Dim(shaped, axis))
        break
    return Index.of(Dim(shaped, axis))


def extents(shaped: SSAValue) -> tuple[Index, ...]:
    return tuple(extent(shaped, axis) for axis in range(len(shape_of(shaped))))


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


@dataclass(frozen=True)
class Range:
    """The values of an induction variable."""

    lower: Index
    upper: Index
    step: Index

    @property
    def trips(self) -> int | None:
        """How many values there are, if no run is needed to know it."""
        count = (self.upper - self.lower).ceildiv(self.step).static
        return None if count is None else max(count, 0)


def range_of(value: SSAValue) -> Range | None:
    """The range of an induction variable; None for any other value."""
    if not isinstance(value, BlockArgument):
        return None
    op = value.block.parent_op()
    bounds = (loop.bounds(op) if (loop := lookup(op, LoopLike)) else None) or ()
    if value.index >= len(bounds):
        return None
    lower, upper, step = bounds[value.index]
    return Range(_bound("max", lower), _bound("min", upper), read(step))


def _bound(kind: Kind, bound: Bound) -> Index:
    return combine(kind, *results_of(*bound)) if isinstance(bound, AffineBound) else read(bound)
