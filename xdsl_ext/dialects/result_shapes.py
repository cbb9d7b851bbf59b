"""The models of `ResultShape` that tensors and memrefs share."""

from functools import reduce
from operator import mul

from xdsl.dialects import memref, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation

from xdsl_ext.dialects.interfaces import ResultShape, Size, Sizes, values_of
from xdsl_ext.dialects.mixed import Slice, dropped_dims, join
from xdsl_ext.dialects.shapes import shape_of


def sized_by(field: str) -> ResultShape:
    """For an op that has an operand for each dynamic size."""

    def size(op: Operation, axis: int, sizes: Sizes[Size]) -> Size | None:
        operands = values_of(op, field)
        position = shape_of(op.results[0])[:axis].count(DYNAMIC_INDEX)
        return sizes.value(operands[position]) if operands else None

    return ResultShape(size)


def kept_axes(op: tensor.ExtractSliceOp | memref.SubviewOp) -> list[int]:
    """The axes of the source that the result has: a slice may drop those of size 1."""
    sizes = op.static_sizes.get_values()
    dropped = dropped_dims(sizes, shape_of(op.result)) or ()
    return [axis for axis in range(len(sizes)) if axis not in dropped]


@ResultShape
def SLICE_SHAPE(
    op: tensor.ExtractSliceOp | memref.SubviewOp, axis: int, sizes: Sizes[Size]
) -> Size:
    return sizes.value(Slice.of(op).sizes[kept_axes(op)[axis]])


@ResultShape
def SOURCE_SHAPE(op: Operation, axis: int, sizes: Sizes[Size]) -> Size | None:
    source = op.operands[0]
    return sizes.dim(source, axis) if shape_of(source) else None


@ResultShape
def EXPANDED_SHAPE(
    op: tensor.ExpandShapeOp | memref.ExpandShapeOp, axis: int, sizes: Sizes[Size]
) -> Size:
    return sizes.value(join(op.static_output_shape, op.operands[1:])[axis])


@ResultShape
def COLLAPSED_SHAPE(
    op: tensor.CollapseShapeOp | memref.CollapseShapeOp, axis: int, sizes: Sizes[Size]
) -> Size:
    return reduce(mul, (sizes.dim(op.src, part.value.data) for part in op.reassociation.data[axis]))
