"""The part of a tensor or a memref that a slice selects."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from xdsl_ext.analysis.indices import Index, at_most, read, wrapped
from xdsl_ext.dialects.mixed import Slice, SliceOp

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
