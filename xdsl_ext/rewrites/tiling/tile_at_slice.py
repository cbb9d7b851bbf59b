"""Replacing one slice of an op's result by the tile of the op that computes it."""

from collections.abc import Sequence
from itertools import product

from xdsl.dialects import tensor
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import at_most, maximum
from xdsl_ext.analysis.slices import ONE, ZERO, Box, Span, box_of
from xdsl_ext.dialects.linalg.model import shape_of
from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reshapes import cast
from xdsl_ext.rewrites.tiling.carried import CarriedTensor
from xdsl_ext.rewrites.tiling.tileable import Tileable, build_slice


def tile_at_slice(
    producer: Tileable,
    result: int,
    part: tensor.ExtractSliceOp,
    owned: Sequence[CarriedTensor],
    rewriter: PatternRewriter,
) -> Operation:
    """Compute the least box of a result that holds the slice `part`, and take the slice from it.

    If one of the `owned` tensors starts from a destination, and the iteration owns just the box
    that the tile writes, then the tile is computed in place there.
    """
    builder = IndexBuilder(rewriter, InsertPoint.before(part), producer.op.location)
    wanted = box_of(part)
    tile: dict[int, Span] = {}
    within: list[Span] = []
    for span, loop in zip(wanted, producer.loops_of(result), strict=True):
        if loop is not None and at_most(1, span.stride):
            tile[loop] = _hull(span)
            span = Span(ZERO, span.size, span.stride)
        within.append(span)
    destinations = list(producer.destinations)
    for (position, destination), carried in product(enumerate(producer.destinations), owned):
        is_usable = carried.init is destination and carried.can_hold(part)
        if is_usable and carried.box == producer.written(position, tile):
            destinations[position] = carried.argument
    op = producer.build(builder, tile, destinations)
    value = op.results[result]
    if producer.written(result, tile) != wanted or len(shape_of(part.result)) != len(wanted):
        value = _slice_like(builder, part, value, tuple(within))
    replace_slice(builder, part, value)
    return op


def replace_slice(builder: IndexBuilder, part: tensor.ExtractSliceOp, value: SSAValue) -> None:
    """Put an equal tensor, whose type may be more or less static, in the place of a slice."""
    builder.rewriter.replace(part, (), [cast(builder, value, shape_of(part.result))])


def _hull(span: Span) -> Span:
    """The indices from the first of a span to its last."""
    if span.stride == ONE:
        return span
    return Span(span.offset, maximum((span.size - 1) * span.stride + 1, ZERO))


def _slice_like(
    builder: IndexBuilder, part: tensor.ExtractSliceOp, source: SSAValue, box: Box
) -> SSAValue:
    """A slice of `source` with the sizes, and so the type, of `part`."""
    at, sizes = build_slice(builder, box, source), Slice.of(part).sizes
    op = tensor.ExtractSliceOp(source, at.offsets, sizes, at.strides, part.result.type)
    return builder.insert(op).result
