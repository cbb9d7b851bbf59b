"""Simplifying a reshape of a reshape, so that expansions move up and collapses move down."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index
from xdsl_ext.dialects.linalg.model import shape_of
from xdsl_ext.dialects.shapes import grouped
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reshapes import (
    Axis,
    Reshape,
    axes_of,
    cast,
    collapse,
    expand,
    is_dense,
    widths_of,
)

_Part = tuple[Axis, int, int]
"""An axis of a finer shape, with the dimension of each of two shapes that it belongs to."""


def merge_reshapes(op: Operation, rewriter: PatternRewriter) -> None:
    """Replace two reshapes by at most an expansion and then a collapse."""
    if not isinstance(op, Reshape) or not is_dense(op.src) or not is_dense(op.result):
        return
    builder = IndexBuilder.before(op, rewriter)
    if len(shape_of(op.src)) == len(shape_of(op.result)):
        merged = op.src
    elif isinstance(first := op.src.owner, Reshape) and is_dense(first.src):
        merged = _merge(builder, first, op)
    else:
        return
    if merged is not None:
        rewriter.replace(op, (), [cast(builder, merged, shape_of(op.result))])


def _merge(builder: IndexBuilder, first: Reshape, second: Reshape) -> SSAValue | None:
    source, result = first.src, second.result
    inner, outer = widths_of(first), widths_of(second)
    if shape_of(source) == shape_of(result) and DYNAMIC_INDEX not in shape_of(source):
        return source
    match first, second:
        case tensor.ExpandShapeOp(), tensor.ExpandShapeOp():
            return expand(builder, source, axes_of(result), list(map(sum, grouped(outer, inner))))
        case tensor.CollapseShapeOp(), tensor.CollapseShapeOp():
            return collapse(builder, source, list(map(sum, grouped(inner, outer))))
        case tensor.ExpandShapeOp(), _:
            if (widths := _regroup(outer, inner)) is not None:
                return expand(builder, source, axes_of(result), widths)
            widths = _regroup(inner, outer)
            return None if widths is None else collapse(builder, source, widths)
        case _:
            return _swap(builder, source, result, inner, outer)


def _regroup(fine: Sequence[int], coarse: Sequence[int]) -> list[int] | None:
    """How many of the fine groups make up each coarse one; None if they overlap otherwise."""
    starts = list(accumulate(fine, initial=0))
    bounds = list(accumulate(coarse, initial=0))
    if not set(bounds) <= set(starts):
        return None
    return [end - start for start, end in pairwise(map(starts.index, bounds))]


def _swap(
    builder: IndexBuilder,
    source: SSAValue,
    result: SSAValue,
    inner: Sequence[int],
    outer: Sequence[int],
) -> SSAValue | None:
    """An expansion of a collapse, as a collapse of an expansion."""
    before, after = axes_of(source), axes_of(result)
    if not inner:
        inner, outer = [len(before)], [len(after)]
    axes: list[Axis] = []
    splits: list[int] = []
    widths: list[int] = []
    for old, new in zip(grouped(before, inner), grouped(after, outer)):
        if not (old and new) or (parts := _refine(old, new)) is None:
            return None
        axes += (axis for axis, _, _ in parts)
        splits += (sum(i == dim for _, i, _ in parts) for dim in range(len(old)))
        widths += (sum(j == dim for _, _, j in parts) for dim in range(len(new)))
    return collapse(builder, expand(builder, source, axes, splits), widths)


def _refine(old: Sequence[Axis], new: Sequence[Axis]) -> list[_Part] | None:
    """The coarsest shape that both of two shapes with as many elements are collapses of."""
    if len(new) == 1:
        return [(axis, i, 0) for i, axis in enumerate(old)]
    if len(old) == 1:
        return [(axis, 0, j) for j, axis in enumerate(new)]
    left, right = list(old), list(new)
    if any(axis.declared == 0 for axis in (*left, *right)):
        return None
    unknown = [[axis for axis in side if axis.declared == DYNAMIC_INDEX] for side in (old, new)]
    if list(map(len, unknown)) == [1, 1]:  # They are equal if all the other sizes match up.
        right[right.index(unknown[1][0])] = unknown[0][0]
    parts: list[_Part] = []
    i = j = 0
    while i < len(left) and j < len(right):
        a, b = left[i], right[j]
        if a == b:
            parts.append((a, i, j))
            i, j = i + 1, j + 1
        elif rest := _divide(b, a):
            parts.append((a, i, j))
            i, right[j] = i + 1, rest
        elif rest := _divide(a, b):
            parts.append((b, i, j))
            left[i], j = rest, j + 1
        else:
            return None
    if any(axis.declared != 1 for axis in (*left[i:], *right[j:])):
        return None
    parts += ((left[k], k, j - 1) for k in range(i, len(left)))
    parts += ((right[k], i - 1, k) for k in range(j, len(right)))
    return parts


def _divide(whole: Axis, part: Axis) -> Axis | None:
    if part.declared == 1:
        return whole
    if DYNAMIC_INDEX in (whole.declared, part.declared) or whole.declared % part.declared:
        return None
    return Axis(size := whole.declared // part.declared, Index(size))
