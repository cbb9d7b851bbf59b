"""Boxes in tensors and memrefs, and the ops that read and write them."""

from dataclasses import dataclass
from typing import TypeAlias

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import SSAValue

from xdsl_ext.analysis.effects import is_buffer
from xdsl_ext.analysis.indices import Index, read
from xdsl_ext.dialects.linalg.model import shape_of
from xdsl_ext.dialects.mixed import Mixed, Slice, SliceOp
from xdsl_ext.dialects.tensor import extract_slice, insert_slice
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.tiling.layouts import subview

ZERO, ONE = Index(0), Index(1)


@dataclass(frozen=True)
class Span:
    """`size` indices, from `offset` in steps of `stride`."""

    offset: Index
    size: Index
    stride: Index = ONE


Box: TypeAlias = tuple[Span, ...]


def box_of(op: SliceOp) -> Box:
    lists = Slice.of(op)
    entries = zip(lists.offsets, lists.sizes, lists.strides, strict=True)
    return tuple(Span(*map(read, entry)) for entry in entries)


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
    op = subview(whole, at) if is_buffer(whole) else extract_slice(whole, at)
    return builder.insert(op, name).result


def put(builder: IndexBuilder, part: SSAValue, whole: SSAValue, box: Box) -> SSAValue:
    """The tensor `whole` with `part` in the place of `box`."""
    return builder.insert(insert_slice(part, whole, build_slice(builder, box, whole))).result
