"""Which elements of a buffer a view holds, and proofs about two such subsets.

Each proof is incomplete: False means "not shown".
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from xdsl.dialects.builtin import TensorType
from xdsl.ir import SSAValue

from xdsl_ext.analysis.indices import Index, at_most, extents, read
from xdsl_ext.analysis.slices import ONE, ZERO, Box, Span
from xdsl_ext.dialects.mixed import Slice

Shape: TypeAlias = tuple[Index, ...]


def sizes_of(tensor: SSAValue) -> Shape:
    """The sizes of a tensor. One unknown stands for all those of an unranked one."""
    return extents(tensor) if isinstance(tensor.type, TensorType) else (Index.of(tensor),)


def box_of(part: Slice) -> Box:
    spans = (Span(*map(read, entries)) for entries in zip(part.offsets, part.sizes, part.strides))
    return tuple(Span(span.offset, ONE) if span.size == ONE else span for span in spans)


def whole_box(shape: Shape) -> Box:
    return tuple(Span(ZERO, size) for size in shape)


def box_contains(outer: Box, inner: Box) -> bool:
    return all(a.contains(b) for a, b in zip(outer, inner))


def is_within(box: Box, shape: Shape) -> bool:
    """Whether taking this slice cannot fail."""
    return all(at_most(0, span.size) for span in box) and box_contains(whole_box(shape), box)


def agree(first: Sequence[Shape], second: Sequence[Shape]) -> bool:
    """Whether two shapes are equal, given one or more ways to write each."""
    sizes = zip(zip(*first), zip(*second))
    return len(first[0]) == len(second[0]) and all(set(a) & set(b) for a, b in sizes)


class _Selection(NamedTuple):
    shape: Shape
    """The shape in which the elements stand, in row-major order, when the box is taken."""
    box: Box


@dataclass(frozen=True)
class Subset:
    """The elements that remain of a buffer after each selection of `path`, in the shape `shape`.

    A slice of a slice is one selection, unless a reshape lies between them.
    """

    shape: Shape
    path: tuple[_Selection, ...] = ()
    parent: Subset | None = field(default=None, compare=False, repr=False)
    """The subset that this one is a slice of. It contains this one, or the program has failed."""

    @property
    def is_whole(self) -> bool:
        return not self.path

    def reshaped(self, shape: Shape) -> Subset:
        return Subset(shape, self.path, self.parent)

    def sliced(self, box: Box | None, dropped: Sequence[int] = ()) -> Subset:
        """The part in `box`, or all if there is none, without the `dropped` axes of size 1."""
        if box is None:
            return self
        shape = tuple(span.size for axis, span in enumerate(box) if axis not in dropped)
        if box == whole_box(self.shape):
            return self.reshaped(shape)
        if (axes := self._axes()) is None:
            return Subset(shape, (*self.path, _Selection(self.shape, box)), self)
        spans = list(self.path[-1].box)
        for axis, inner in zip(axes, box):
            outer = spans[axis]
            stride = ONE if inner.size == ONE else outer.stride * inner.stride
            spans[axis] = Span(outer.offset + inner.offset * outer.stride, inner.size, stride)
        return Subset(shape, (*self.path[:-1], self.path[-1]._replace(box=tuple(spans))), self)

    def _axes(self) -> list[int] | None:
        """The axis of the last box for each axis of the shape. None if it has been reshaped."""
        if not self.path:
            return None
        axes: list[int] = []
        for axis, span in enumerate(self.path[-1].box):
            if len(axes) < len(self.shape) and span.size == self.shape[len(axes)]:
                axes.append(axis)
            elif span.size != ONE:
                return None
        return axes if len(axes) == len(self.shape) else None

    def contains(self, other: Subset) -> bool:
        if self.is_whole:
            return True
        *before, last = self.path
        depth, inner = len(before), other
        while inner is not None and len(inner.path) > depth:
            *shared, theirs = inner.path[: depth + 1]
            is_comparable = shared == before and theirs.shape == last.shape
            if is_comparable and box_contains(last.box, theirs.box):
                return True
            inner = inner.parent
        return False

    def is_disjoint(self, other: Subset) -> bool:
        for mine, theirs in zip(self.path, other.path):
            if mine != theirs:
                pairs = zip(mine.box, theirs.box)
                apart = (a != b and (a.precedes(b) or b.precedes(a)) for a, b in pairs)
                return mine.shape == theirs.shape and any(apart)
        return False
