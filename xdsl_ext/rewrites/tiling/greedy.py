"""Fusing into a loop everything that it depends on and that can be tiled.

A slice of a cast, of a slice or of a reshape becomes a slice of its source, so the search goes on.
"""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index, extents
from xdsl_ext.analysis.slices import ONE, ZERO, Box, Span, box_of
from xdsl_ext.dialects.linalg.model import shape_of
from xdsl_ext.dialects.shapes import grouped
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reshapes import Axis, collapse, expand, widths_of
from xdsl_ext.rewrites.tiling.fuse import (
    consumers_first,
    erase_if_unused,
    fuse_tiles,
    is_repeatable,
    slices_in,
)
from xdsl_ext.rewrites.tiling.tile_at_slice import replace_slice
from xdsl_ext.rewrites.tiling.tileable import as_tileable, extract_box


def fuse_greedily(loop: Operation, rewriter: PatternRewriter, through_views: bool) -> None:
    """Fuse each producer that the loop takes slices of, then theirs, and so on.

    Nothing is refused: a producer that cannot be fused stays outside. With `through_views`,
    casts, slices and reshapes do not end the search.
    """

    def fusable(ops: list[Operation]) -> list[Operation]:
        operands = (value for op in ops for value in op.operands if isinstance(value, OpResult))
        return [
            op
            for op in dict.fromkeys(value.op for value in operands)
            if not loop.is_ancestor(op)
            and (through_views if type(op) in _VIEWS else as_tileable(op) and is_repeatable(op))
        ]

    uses: dict[Operation, list[Operation]] = {}
    pending = fusable(list(loop.walk()))
    while pending:
        if (op := pending.pop()) not in uses:
            uses[op] = fusable([op])
            pending += uses[op]
    for op in consumers_first(uses):
        if tileable := as_tileable(op):
            fuse_tiles(tileable, loop, rewriter)
        else:
            for part in slices_in(loop, op.results[0], rewriter):
                _slice_source(op, part, rewriter)
        erase_if_unused(op, rewriter)


def _slice_source(view: Operation, part: tensor.ExtractSliceOp, rewriter: PatternRewriter) -> None:
    """Rewrite `part`, a slice of `view`, if its elements are a box in the view's source."""
    builder, box = IndexBuilder.before(part, rewriter), box_of(part)
    keeps_rank = len(shape_of(part.result)) == len(box)
    if keeps_rank and (value := _VIEWS[type(view)](builder, view, box)):
        replace_slice(builder, part, value)


def _of_cast(builder: IndexBuilder, view: tensor.CastOp, box: Box) -> SSAValue | None:
    return extract_box(builder, view.source, box) if shape_of(view.source) else None


def _of_slice(builder: IndexBuilder, view: tensor.ExtractSliceOp, box: Box) -> SSAValue | None:
    outer = box_of(view)
    if len(outer) != len(box):
        return None
    spans = (
        Span(a.offset + b.offset * a.stride, b.size, a.stride * b.stride)
        for a, b in zip(outer, box, strict=True)
    )
    return extract_box(builder, view.source, tuple(spans))


def _of_expansion(builder: IndexBuilder, view: tensor.ExpandShapeOp, box: Box) -> SSAValue | None:
    widths = widths_of(view)
    groups = grouped(list(zip(box, extents(view.result), strict=True)), widths)
    if None in (flat := [_flatten(group) for group in groups]):
        return None
    source = extract_box(builder, view.src, tuple(filter(None, flat)))
    axes = [Axis(DYNAMIC_INDEX if s.size.terms else s.size.constant, s.size) for s in box]
    return expand(builder, source, axes, widths)


def _flatten(axes: Sequence[tuple[Span, Index]]) -> Span | None:
    """Spans of consecutive axes, each with its extent, as one span if they are contiguous."""
    offset, size = ZERO, ONE
    for span, extent in axes:
        if span.stride != ONE or (size != ONE and span != Span(ZERO, extent)):
            return None
        offset, size = offset * extent + span.offset, size * span.size
    return Span(offset, size)


def _of_collapse(builder: IndexBuilder, view: tensor.CollapseShapeOp, box: Box) -> SSAValue | None:
    widths = widths_of(view)
    groups = list(map(_unflatten, box, grouped(extents(view.src), widths)))
    if not box or None in groups:
        return None
    source = extract_box(builder, view.src, tuple(span for group in groups for span in group or ()))
    return collapse(builder, source, widths)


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


_VIEWS: dict[type[Operation], Callable[[IndexBuilder, Any, Box], SSAValue | None]] = {
    tensor.CastOp: _of_cast,
    tensor.ExtractSliceOp: _of_slice,
    tensor.ExpandShapeOp: _of_expansion,
    tensor.CollapseShapeOp: _of_collapse,
}
