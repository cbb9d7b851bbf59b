"""Building the ops that read and write a box in a tensor or a memref."""

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import SSAValue

from xdsl_ext.analysis.effects import is_buffer
from xdsl_ext.analysis.layouts import strided_layout
from xdsl_ext.analysis.slices import Box
from xdsl_ext.dialects.linalg.model import shape_of
from xdsl_ext.dialects.mixed import Mixed, Slice
from xdsl_ext.dialects.tensor import extract_slice, insert_slice
from xdsl_ext.rewrites.indices import IndexBuilder


def build_slice(builder: IndexBuilder, box: Box, whole: SSAValue) -> Slice:
    """The operands that select `box` in `whole`."""
    offsets: list[Mixed] = []
    for span, extent in zip(box, shape_of(whole), strict=True):
        # The verifier takes an empty slice at the very end only if its offset is a value.
        at_end = extent != DYNAMIC_INDEX and span.offset.static == extent
        offsets.append(builder.value(span.offset) if at_end else builder.mixed(span.offset))
    sizes = [builder.mixed(span.size) for span in box]
    return Slice(offsets, sizes, [builder.mixed(span.stride) for span in box])


def take(builder: IndexBuilder, whole: SSAValue, box: Box) -> SSAValue:
    """A slice of a tensor, or a subview of a memref."""
    at = build_slice(builder, box, whole)
    name = whole.name_hint and whole.name_hint.removesuffix("_tile") + "_tile"
    op = _subview(whole, at) if is_buffer(whole) else extract_slice(whole, at)
    return builder.insert(op, name).result


def put(builder: IndexBuilder, part: SSAValue, whole: SSAValue, box: Box) -> SSAValue:
    """The tensor `whole` with `part` in the place of `box`."""
    return builder.insert(insert_slice(part, whole, build_slice(builder, box, whole))).result


def _subview(buffer: SSAValue, at: Slice) -> memref.SubviewOp:
    """A subview of a buffer that has strides, with the very type that MLIR infers."""
    type = SSAValue.get(buffer, type=MemRefType).type
    layout = strided_layout(type)
    assert layout is not None
    whole = MemRefType(type.element_type, type.shape, layout, type.memory_space)
    moves = [0 if by == 0 else offset for offset, by in zip(at.offsets, layout.get_strides())]
    part = memref.SubviewOp.infer_result_type(whole, moves, at.sizes, at.strides)
    return memref.SubviewOp.get(buffer, at.offsets, at.sizes, at.strides, part)
