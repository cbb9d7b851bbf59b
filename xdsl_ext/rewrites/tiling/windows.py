"""The part of an operand's axis that a tile reaches, and the index into that part."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
)

from xdsl_ext.rewrites.indices import Index, at_most, clamp
from xdsl_ext.rewrites.tiling.slices import Span


@dataclass(frozen=True)
class Linear:
    """An index that is a constant plus a multiple of each of some loops."""

    factors: Mapping[int, int]
    constant: int = 0


def as_linear(index: AffineExpr) -> Linear | None:
    """None if the index divides or takes a remainder."""
    match index:
        case AffineDimExpr(loop):
            return Linear({loop: 1})
        case AffineConstantExpr(constant):
            return Linear({}, constant)
        case AffineBinaryOpExpr(kind, lhs, rhs) if (a := as_linear(lhs)) and (b := as_linear(rhs)):
            if kind is AffineBinaryOpKind.Add:
                sums = {
                    d: a.factors.get(d, 0) + b.factors.get(d, 0) for d in {**a.factors, **b.factors}
                }
                return Linear({d: f for d, f in sums.items() if f}, a.constant + b.constant)
            if kind is AffineBinaryOpKind.Mul and not (a.factors and b.factors):
                factors, by = (a.factors, b.constant) if a.factors else (b.factors, a.constant)
                return Linear(
                    {d: f * by for d, f in factors.items() if by}, a.constant * b.constant
                )
            return None
        case _:
            return None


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
