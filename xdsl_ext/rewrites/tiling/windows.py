"""The part of an operand's axis that a tile reaches, and the index into that part."""

from collections.abc import Callable

from xdsl.ir.affine import AffineDimExpr, AffineExpr

from xdsl_ext.analysis.indices import Index, as_linear, at_most, clamp
from xdsl_ext.analysis.slices import Span


def has_window(index: AffineExpr, size_of: Callable[[int], int | None]) -> bool:
    """Whether one index serves in every tile's window.

    It must be linear, and a loop that runs backwards needs a static size to count down from.
    """
    linear = as_linear(index)
    return linear is not None and all(
        factor > 0 or size_of(loop) is not None for loop, factor in linear.factors.items()
    )


def window(
    index: AffineExpr, span_of: Callable[[int], Span], extent: Index
) -> tuple[Span, AffineExpr]:
    """The window of an index that has one, on an axis of size `extent`, and the index into it."""
    linear = as_linear(index)
    assert linear is not None
    offset, size, start = Index(linear.constant), Index(1), 0
    for loop, factor in linear.factors.items():
        span = span_of(loop)
        offset += span.offset * factor
        size += (span.size - 1) * abs(factor)
        if factor < 0:
            start -= (span.size.constant - 1) * factor
    offset -= start
    if not all(at_most(1, span_of(loop).size) for loop in linear.factors):
        # An empty tile reads nothing, but its window must still lie inside the operand.
        size = clamp(size, extent)
        offset = clamp(offset, extent - size)
    if start != linear.constant:
        terms = (AffineDimExpr(loop) * factor for loop, factor in linear.factors.items())
        index = sum(terms, AffineExpr.constant(0)) + start
    return Span(offset, size), index
