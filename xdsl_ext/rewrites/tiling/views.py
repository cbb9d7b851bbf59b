"""Turning a slice of a cast, a slice or a reshape into a slice of its source."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from xdsl.dialects import tensor
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.dialects.linalg.model import shape_of
from xdsl_ext.dialects.mixed import as_shape, split
from xdsl_ext.rewrites.indices import Index, IndexBuilder, extents
from xdsl_ext.rewrites.tiling.slices import ONE, ZERO, Box, Span, box_of, take
from xdsl_ext.rewrites.tiling.tile_at_slice import replace_slice


def slice_the_source(
    view: Operation, part: tensor.ExtractSliceOp, rewriter: PatternRewriter
) -> None:
    """Rewrite `part`, a slice of `view`, if its elements are a box in the view's source."""
    builder, box = IndexBuilder.before(part, rewriter), box_of(part)
    keeps_rank = len(shape_of(part.result)) == len(box)
    if keeps_rank and (value := VIEWS[type(view)](builder, view, box)):
        replace_slice(builder, part, value)


def _of_cast(builder: IndexBuilder, view: tensor.CastOp, box: Box) -> SSAValue | None:
    return take(builder, view.source, box) if shape_of(view.source) else None


def _of_slice(builder: IndexBuilder, view: tensor.ExtractSliceOp, box: Box) -> SSAValue | None:
    outer = box_of(view)
    if len(outer) != len(box):
        return None
    spans = (
        Span(a.offset + b.offset * a.stride, b.size, a.stride * b.stride)
        for a, b in zip(outer, box, strict=True)
    )
    return take(builder, view.source, tuple(spans))


def _of_expansion(builder: IndexBuilder, view: tensor.ExpandShapeOp, box: Box) -> SSAValue | None:
    sizes, groups = extents(view.result), _groups(view)
    flat = [_flatten([(box[axis], sizes[axis]) for axis in group]) for group in groups]
    if None in flat:
        return None
    source = take(builder, view.src, tuple(filter(None, flat)))
    shape = [builder.mixed(span.size) for span in box]
    static, dynamic = split(shape)
    type = _with_shape(source, as_shape(shape))
    op = tensor.ExpandShapeOp(source, dynamic, view.reassociation, static, type)
    return builder.insert(op).result


def _flatten(axes: Sequence[tuple[Span, Index]]) -> Span | None:
    """Spans of consecutive axes, each with its extent, as one span if they are contiguous."""
    offset, size = ZERO, ONE
    for span, extent in axes:
        if span.stride != ONE or (size != ONE and span != Span(ZERO, extent)):
            return None
        offset, size = offset * extent + span.offset, size * span.size
    return Span(offset, size)


def _of_collapse(builder: IndexBuilder, view: tensor.CollapseShapeOp, box: Box) -> SSAValue | None:
    sizes, groups = extents(view.src), _groups(view)
    spans = [_unflatten(span, [sizes[axis] for axis in group]) for span, group in zip(box, groups)]
    if not box or None in spans:
        return None
    source = take(builder, view.src, tuple(span for group in spans for span in group or ()))
    parts = ([shape_of(source)[axis] for axis in group] for group in groups)
    shape = [min(part) if min(part) < 0 else prod(part) for part in parts]
    op = tensor.CollapseShapeOp.create(
        operands=[source], result_types=[_with_shape(source, shape)], properties=view.properties
    )
    return builder.insert(op).result


def _unflatten(span: Span, sizes: Sequence[Index]) -> list[Span] | None:
    """A span of a collapsed axis as spans of the axes that made it, if it is a box in them."""
    outer, inner = sizes[:-1], sizes[-1]
    if not outer:
        return [span]
    if span.stride != ONE:
        return None
    if all(size == ONE for size in outer):
        return [*(Span(ZERO, ONE) for _ in outer), span]
    if span.offset % inner == ZERO and span.size % inner == ZERO:
        rows, last = Span(span.offset // inner, span.size // inner), Span(ZERO, inner)
    elif span.size == ONE:
        rows, last = Span(span.offset // inner, ONE), Span(span.offset % inner, ONE)
    else:
        return None
    spans = _unflatten(rows, outer)
    return spans and [*spans, last]


def _groups(view: tensor.ExpandShapeOp | tensor.CollapseShapeOp) -> list[list[int]]:
    return [[axis.value.data for axis in group] for group in view.reassociation]


def _with_shape(like: SSAValue, shape: Sequence[int]) -> TensorType:
    type = SSAValue.get(like, type=TensorType).type
    return TensorType(type.element_type, shape, type.encoding)


VIEWS: dict[type[Operation], Callable[[IndexBuilder, Any, Box], SSAValue | None]] = {
    tensor.CastOp: _of_cast,
    tensor.ExtractSliceOp: _of_slice,
    tensor.ExpandShapeOp: _of_expansion,
    tensor.CollapseShapeOp: _of_collapse,
}
