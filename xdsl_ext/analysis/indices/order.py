"""Comparing index expressions. False means "not shown"."""

from collections.abc import Callable, Sequence

from xdsl_ext.analysis.indices.algebra import Index, Kind, combine
from xdsl_ext.analysis.indices.reading import Reader


def at_most(small: Index | int, large: Index) -> bool:
    """Whether `small <= large` is known wherever both are defined."""
    return Reader().is_nonnegative(large - small)


def may_wrap(index: Index) -> bool:
    """Whether the exact value of an expression may not fit in an index."""
    return not Reader().fits(index)


def wrapped(index: Index) -> Index:
    """The value that sums and products on 64 bits give for an expression."""
    return Reader().wrapped(index)


def minimum(*indices: Index) -> Index:
    return _extreme("min", indices, at_most)


def maximum(*indices: Index) -> Index:
    return _extreme("max", indices, lambda a, b: at_most(b, a))


def clamp(index: Index, limit: Index) -> Index:
    """The nearest value from 0 to `limit`."""
    return minimum(maximum(index, Index(0)), limit)


def _extreme(kind: Kind, indices: Sequence[Index], beats: Callable[[Index, Index], bool]) -> Index:
    kept: list[Index] = []
    for index in sorted(indices, key=lambda index: len(index.terms)):
        if not any(beats(other, index) for other in kept):
            kept = [index, *(other for other in kept if not beats(index, other))]
    return combine(kind, *kept)
