"""What the IR says about an index, a size or an induction variable."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.dialects import affine, arith, memref, scf, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, IndexType, IntegerAttr
from xdsl.ir import BlockArgument, OpResult, SSAValue
from xdsl.ir.affine import AffineMap

from xdsl_ext.analysis.indices.algebra import Dim, Index, combine, evaluate
from xdsl_ext.dialects.linalg.model import shape_of
from xdsl_ext.dialects.mixed import Mixed, Slice, dropped_dims
from xdsl_ext.dialects.scf import ForallOp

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


def extent(shaped: SSAValue, axis: int, depth: int = DEPTH) -> Index:
    """The size of a tensor or a memref along an axis, traced to where it is decided."""
    for _ in range(CHAIN):
        shape = shape_of(shaped)
        if shape[axis] != DYNAMIC_INDEX:
            return Index(shape[axis])
        match op := shaped.owner:
            case tensor.EmptyOp() | memref.AllocOp():
                return read(op.operands[shape[:axis].count(DYNAMIC_INDEX)], depth)
            case tensor.ExtractSliceOp() | memref.SubviewOp():
                sizes = Slice.of(op).sizes
                return read(sizes[kept_axes(op)[axis]], depth)
            case _:
                if (source := same_shape(shaped)) is None:
                    break
                shaped = source
    return Index.of(Dim(shaped, axis))


def extents(shaped: SSAValue) -> tuple[Index, ...]:
    return tuple(extent(shaped, axis) for axis in range(len(shape_of(shaped))))


def kept_axes(op: tensor.ExtractSliceOp | memref.SubviewOp) -> list[int]:
    """The axes of the source that the result has: a slice may drop those of size 1."""
    sizes = op.static_sizes.get_values()
    dropped = dropped_dims(sizes, shape_of(op.result)) or ()
    return [axis for axis in range(len(sizes)) if axis not in dropped]


def same_shape(shaped: SSAValue) -> SSAValue | None:
    """An earlier value that has the shape of this one, such as the destination of its op."""
    if isinstance(shaped, BlockArgument):
        loop = shaped.block.parent_op()
        return loop.outputs[shaped.index - loop.rank] if isinstance(loop, ForallOp) else None
    assert isinstance(shaped, OpResult)
    match op := shaped.op:
        case tensor.InsertSliceOp():
            return op.dest
        case tensor.CastOp() if shape_of(op.source):
            return op.source
        case scf.ForOp():
            assert op.body.block.last_op is not None
            value: SSAValue | None = op.body.block.last_op.operands[shaped.index]
            while isinstance(value, OpResult):
                value = same_shape(value)
            keeps = value is op.body.block.args[shaped.index + 1]
            return op.iter_args[shaped.index] if keeps else None
        case _ if isinstance(op, ForallOp) or op.name.startswith("linalg."):
            # The last operands are the destinations, one for each result.
            destination = op.operands[shaped.index - len(op.results)]
            return destination if destination.type == shaped.type else None
        case _:
            return None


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
    at = value.index
    match loop := value.block.parent_op():
        case scf.ForOp() if at == 0 and "unsignedCmp" not in loop.properties:
            return Range(read(loop.lb), read(loop.ub), read(loop.step))
        case ForallOp() if at < loop.rank:
            bounds = loop.lower_bounds[at], loop.upper_bounds[at], loop.steps[at]
            return Range(*map(read, bounds))
        case affine.ForOp() if at == 0:
            return Range(
                combine("max", *results_of(loop.lowerBoundMap.data, loop.lowerBoundOperands)),
                combine("min", *results_of(loop.upperBoundMap.data, loop.upperBoundOperands)),
                Index(loop.step.value.data),
            )
        case _:
            return None
