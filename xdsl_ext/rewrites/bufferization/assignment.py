"""The state of a plan while it is made: which view holds each tensor, and who owns each buffer."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from xdsl_ext.analysis.indices import Index, at_most
from xdsl_ext.dialects.mixed import Slice, as_shape, dropped_dims
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.bufferization import layouts
from xdsl_ext.rewrites.bufferization.buffers import (
    Allocate,
    Buffer,
    Cast,
    Copy,
    Sizes,
    Step,
    Steps,
    Subview,
    View,
)
from xdsl_ext.rewrites.bufferization.interference import Residents
from xdsl_ext.rewrites.bufferization.layouts import BufferType, dense_type, is_dense
from xdsl_ext.rewrites.bufferization.liveness import Hint, Liveness, Target, ancestor_in, home
from xdsl_ext.rewrites.bufferization.subsets import (
    Shape,
    Subset,
    agree,
    box_of,
    is_within,
    sizes_of,
    whole_box,
)

HOISTED_ELEMENTS = 2**24
"""A larger temporary stays where it is used, as that code may never run."""


@dataclass(frozen=True)
class Scope:
    writable: Region
    """The innermost region that may run again without the ops around it."""
    outermost: Region
    """Temporaries are hoisted no further than into this one."""
    hoists: bool = False
    """Whether they are, since the code runs many times."""


class Assignment:
    def __init__(self, liveness: Liveness):
        self.liveness = liveness
        self.residents = Residents(liveness)
        self.views, self.undefined = self.residents.views, self.residents.undefined
        self.op, self._steps = liveness.rule.op, liveness.rule.steps
        self.scope = Scope(self.op.regions[0], self.op.regions[0])
        self.roots: dict[SSAValue, View] = {}
        """The view with which each argument or result starts that its op defines."""
        self.open: list[Block] = []
        """The blocks around the current op."""
        self.claimed: list[View] = []
        """What the current op writes."""

    @contextmanager
    def at(self, op: Operation, steps: Steps, claimed: Sequence[View] = ()) -> Generator[None]:
        """Plan for just before `op`, adding to `steps`."""
        saved = self.op, self._steps, self.claimed
        self.op, self._steps, self.claimed = op, steps, list(claimed)
        yield
        self.op, self._steps, self.claimed = saved

    @property
    def block(self) -> Block:
        assert self.op.parent is not None
        return self.op.parent

    def add(self, step: Step, origin: Operation | None = None) -> None:
        self._steps.append((step, origin or self.op))

    def bind(self, value: SSAValue, view: View, like: SSAValue | None = None) -> View:
        """Put a tensor in a view. It has no contents if the tensor `like` has none."""
        self.residents.bind(value, view)
        if like in self.undefined:
            self.undefined.add(value)
        return view

    def shapes(self, value: SSAValue) -> list[Shape]:
        """The known ways to write the shape of a tensor."""
        return [sizes_of(value), *([self.views[value].subset.shape] if value in self.views else [])]

    def fits(self, value: SSAValue, view: View) -> bool:
        """Whether a tensor is known to have the shape of a view."""
        return agree(self.shapes(value), [view.subset.shape])

    def root(self, value: SSAValue, buffer: Buffer, type: BufferType | None = None) -> View:
        """Bind a result or an argument to all of a buffer, whose memref its rule will define."""
        block = home(value)
        assert block is not None
        view = View(buffer, Subset(sizes_of(value)), type or dense_type(value.type), block)
        self.roots[value] = view
        return self.bind(value, view)

    def receive(self, value: SSAValue, writable_in: Region | None = None) -> View:
        """Bind a result or an argument to a dense allocation that is handed over to its region."""
        view = self.root(value, Buffer(writable_in or self.scope.writable))
        view.buffer.owner = view.block.parent
        return view

    def allocate(
        self,
        like: SSAValue,
        sizes: Sizes | View,
        target: Target | None = None,
        memory_space: Attribute | None = None,
    ) -> View:
        """A new buffer for a tensor of the type of `like`. It is dense if it is to be owned."""
        type, bounds, hoist_before = dense_type(like.type), None, None
        shape = sizes.subset.shape if isinstance(sizes, View) else sizes_of(like)
        if isinstance(type, MemRefType):
            if memory_space is not None:
                type = MemRefType(type.element_type, type.shape, type.layout, memory_space)
            is_static = type.has_static_shape()
            if self.scope.hoists and (is_static or target is not Hint.OWNED):
                bounds = _static_bounds(type.get_shape(), shape)
            if bounds is not None:
                hoist_before = ancestor_in(self.scope.outermost, self.op)
                type, bounds = (type, None) if is_static else (layouts.corner(type, bounds), bounds)
        buffer = Buffer(self.scope.writable, self.block.parent)
        view = View(buffer, Subset(shape), type, self.block)
        origin = sizes.buffer.placeholder_for if isinstance(sizes, View) else None
        self.add(Allocate(view, sizes, hoist_before, bounds), origin)
        return view

    def placeholder(self, value: SSAValue, sizes: Sizes) -> None:
        """Bind a tensor that has no contents. Each write to it will get a buffer of its own."""
        view = self.allocate(value, sizes)
        view.buffer.writable_in, view.buffer.placeholder_for = None, self.op
        self.undefined.add(value)
        self.bind(value, view)

    def known_slice(self, source: View, part: Slice, like: SSAValue) -> View | None:
        view = source.slices.get((box_of(part), shape_of(like)))
        return view if view is not None and view.block in self.open else None

    def slice(
        self, source: View, part: Slice | None, like: SSAValue, origin: Operation | None = None
    ) -> View:
        """The subview that has the static shape of `like`; `source` itself if there is no part."""
        if part is None:
            return source
        if view := self.known_slice(source, part, like):
            return view
        box, shape = box_of(part), shape_of(like)
        if len(shape) == len(box) and box == whole_box(source.subset.shape):
            return self.cast(source, like)
        subset = source.subset.sliced(box, dropped_dims(as_shape(part.sizes), shape) or ())
        view = View(source.buffer, subset, layouts.sliced(source.type, part, shape), self.block)
        is_in_bounds = bool(source.buffer.placeholder_for) and is_within(box, source.subset.shape)
        self.add(Subview(view, source, part, is_in_bounds), origin)
        source.slices[box, shape] = view
        return view

    def cast(self, source: View, like: SSAValue) -> View:
        """The same view with the static shape of `like`."""
        if (type := layouts.cast_type(source.type, like.type)) == source.type:
            return source
        keeps_rank = isinstance(type, MemRefType) and isinstance(source.type, MemRefType)
        subset = source.subset if keeps_rank else source.subset.reshaped(sizes_of(like))
        self.add(Cast(view := View(source.buffer, subset, type, self.block), source))
        return view

    def copy(self, value: SSAValue, source: View, dest: View) -> None:
        """Copy the elements of a tensor, if it has any, between views of one shape."""
        if value not in self.undefined and not source.is_same(dest):
            self.add(Copy(source, dest))

    def clone(self, value: SSAValue, source: View, target: Target | None = Hint.OWNED) -> View:
        self.copy(value, source, view := self.allocate(value, source, target))
        return view

    def dense(self, value: SSAValue) -> View:
        """The view of a tensor, or of a copy if that is not dense."""
        view = self.views[value]
        return view if is_dense(view.type) else self.clone(value, view)

    def is_movable(self, view: View) -> bool:
        """Whether a view is a dense allocation that the current region has to free."""
        is_local = view.buffer.owner is self.block.parent
        return is_local and view.is_allocation and is_dense(view.type)

    def hand_over(
        self, tensors: Iterable[tuple[SSAValue, View]], kept: Iterable[Buffer] = ()
    ) -> list[View]:
        """A dense allocation for each tensor: its own unless that is to be `kept`, or a copy."""
        taken, views = set(kept), list[View]()
        for value, view in tensors:
            if view.buffer in taken or not self.is_movable(view):
                view = self.clone(value, view)
            taken.add(view.buffer)
            view.buffer.is_handed_over = True
            views.append(view)
        return views

    def used_later(self, views: Sequence[View]) -> set[Buffer]:
        """Those of their buffers that the regions of the current op, or later ops, still use."""
        now, last = self.liveness.start[self.op], self.liveness.end[self.block]
        return {
            view.buffer
            for view in views
            for holder in self.residents.live(view.buffer, self.op)
            if bisect_right(uses := self.liveness.uses[holder], now) < bisect_right(uses, last)
        }


def _static_bounds(static: Sequence[int], shape: Shape) -> list[int] | None:
    """A static shape that holds this one, and is small enough to be hoisted."""
    bounds = [_upper_bound(b) if a == DYNAMIC_INDEX else a for a, b in zip(static, shape)]
    fixed = [bound for bound in bounds if bound is not None]
    return fixed if len(fixed) == len(bounds) and prod(fixed) <= HOISTED_ELEMENTS else None


def _upper_bound(size: Index) -> int | None:
    """The least positive number that `size` is shown not to exceed."""
    if not at_most(size, Index(HOISTED_ELEMENTS)):
        return None
    candidates = range(1, HOISTED_ELEMENTS + 1)
    return 1 + bisect_left(candidates, True, key=lambda bound: at_most(size, Index(bound)))
