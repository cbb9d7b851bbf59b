"""The part of a tensor or a memref that a slice selects, and where a view's elements lie."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import TypeAlias

from xdsl.dialects import memref

from xdsl_ext.analysis.indices import Index, at_most, extents, read, wrapped
from xdsl_ext.dialects.mixed import Slice, SliceOp
from xdsl_ext.dialects.result_shapes import kept_axes
from xdsl_ext.dialects.shapes import grouped

ZERO, ONE = Index(0), Index(1)


@dataclass(frozen=True)
class Span:
    """`size` indices, from `offset` in steps of `stride`."""

    offset: Index
    size: Index
    stride: Index = ONE

    @property
    def end(self) -> Index:
        """One past the last index."""
        return self.offset + (self.size - 1) * self.stride + 1

    @property
    def ascends(self) -> bool:
        return at_most(1, self.stride)

    def precedes(self, other: Span) -> bool:
        """Offsets that wrap alike keep their distance: an axis is far shorter than 2^64."""
        gap = other.offset - self.end
        return self.ascends and other.ascends and (at_most(0, gap) or at_most(0, wrapped(gap)))

    def contains(self, other: Span) -> bool:
        return self == other or (
            ONE in (self.size, self.stride)
            and other.ascends
            and at_most(self.offset, other.offset)
            and at_most(other.end, self.end)
        )


Box: TypeAlias = tuple[Span, ...]


def box_of(op: SliceOp) -> Box:
    lists = Slice.of(op)
    entries = zip(lists.offsets, lists.sizes, lists.strides, strict=True)
    return tuple(Span(*map(read, entry)) for entry in entries)


def point_in_source(view: object, point: Sequence[Index]) -> list[Index] | None:
    """Where an element of a view lies in the buffer that it is a view of."""
    match view:
        case memref.SubviewOp():
            at = dict(zip(kept_axes(view), point))
            spans = enumerate(box_of(view))
            return [span.offset + span.stride * at.get(dim, 0) for dim, span in spans]
        case memref.ExpandShapeOp():
            digits = [*zip(point, extents(view.result))]
            return [*map(_linear, grouped(digits, [*map(len, view.reassociation)]))]
        case memref.CollapseShapeOp():
            sizes = extents(view.src)
            groups = grouped(sizes, [*map(len, view.reassociation)])
            found = [i for index, group in zip(point, groups) for i in _digits(index, group)]
            return found or [Index(0)] * len(sizes)
        case _:
            return None


def _linear(digits: Sequence[tuple[Index, Index]]) -> Index:
    total = Index(0)
    for digit, base in digits:
        total = total * base + digit
    return total


def _digits(number: Index, bases: Sequence[Index]) -> list[Index]:
    """The first is not reduced, so an index that is out of bounds stays so."""
    strides = (prod(bases[dim + 1 :], start=ONE) for dim in range(len(bases)))
    first, *others = (number // stride for stride in strides)
    return [first, *(digit % base for digit, base in zip(others, bases[1:]))]
