"""Choosing a buffer for each write, in one walk from the first op to the last.

It works as a register allocator does. A write goes where it destroys nothing that is read later;
failing that, smaller tensors are moved out of its way, or it gets a new buffer. A loop body is
planned on its own: it may write its iter args and its temporaries, and nothing from outside.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation, OpResult, Region, SSAValue
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.analysis.effects import is_movable, is_speculatable
from xdsl_ext.dialects.mixed import as_shape, dropped_dims
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.bufferization.assignment import Assignment, Scope
from xdsl_ext.rewrites.bufferization.buffers import Advance, Copy, Sizes, View
from xdsl_ext.rewrites.bufferization.layouts import is_dense, is_tensor
from xdsl_ext.rewrites.bufferization.liveness import (
    Hint,
    Holder,
    Liveness,
    Read,
    Target,
    Write,
    ancestor_in,
    home,
    tensor_operands,
)
from xdsl_ext.rewrites.bufferization.subsets import Subset, agree

RESIDENTS = 64
"""A buffer with more live tensors than this is not written, so that planning takes linear time."""

INSERTS = 64
"""Through how many inserts the destination of a tile is traced back."""

DEPTH = 4
"""Through how many ops a destination, or an index of it, is prepared ahead of time."""


class Runs(Enum):
    """How a region runs, for each run of its op."""

    ONCE = auto()
    IN_SEQUENCE = auto()
    IN_PARALLEL = auto()
    APART = auto()
    """In any other way. Nothing is hoisted out of it."""


class Planner(Assignment):
    def __init__(self, liveness: Liveness, *, copy_before_write: bool = False):
        super().__init__(liveness)
        self._copy_before_write = copy_before_write
        self._advanced: set[Operation] = set()

    def region(self, region: Region, runs: Runs) -> None:
        """Have the rules of a region plan. That of its op has bound its arguments."""
        blocks, outer = self.liveness.blocks.get(region, []), self.scope
        if runs in (Runs.IN_PARALLEL, Runs.APART):
            self.scope = Scope(region, region, hoists=runs is Runs.IN_PARALLEL)
        elif runs is Runs.IN_SEQUENCE or len(blocks) > 1:
            self.scope = replace(outer, writable=region, hoists=True)
        for block in blocks:
            self.open.append(block)
            for argument in () if block is blocks[0] else filter(is_tensor, block.args):
                self.receive(argument)
            for rule in self.liveness.rules[block]:
                with self.at(rule.op, rule.steps):
                    rule.plan(self)
                tensors = *tensor_operands(rule.op), *filter(is_tensor, rule.op.results)
                rule.views = {value: self.views[value] for value in tensors}
            self.open.pop()
        self.scope = outer

    def write(self, write: Write) -> View:
        """The view that the op may write, filled with as much of its destination as it needs."""
        holder, target = self._holder(write), self.liveness.target(write.result)
        own = self.views[holder]
        if self._is_in_place(write, own):
            return own
        if (write.needs_dense or write.result is None) and target is not Hint.OWNED:
            target = Hint.IN_PLACE
        if holder is not write and (write.read is None or holder in self.undefined):
            view = self.place(write.dest, target, own, needs_dense=write.needs_dense)
        elif self._suits(own, target, write.needs_dense) and self._makes_room(write, own, target):
            view = own
        else:
            view = self._relocate(write, own, target)
        self.claim(view)
        return self._copy_source(write, view)

    def write_shared(self, write: Write) -> None:
        """Copy into the output of a parallel loop, which is the only place for it."""
        if not self._is_in_place(write, own := self.views[write]):
            self._evict(self._conflicts(own, own.subset.sliced(write.box), ()))
            self._copy_source(write, own)

    def place(
        self,
        like: SSAValue,
        target: Target | None,
        sizes: Sizes | View,
        *,
        is_named: bool = True,
        needs_dense: bool = False,
    ) -> View:
        """A view for a tensor of the type of `like`, which the current op computes whole.

        If `sizes` is a view, it `is_named` as the destination, or else only gives the shape.
        """
        shapes = [*self.shapes(like), *([sizes.subset.shape] if isinstance(sizes, View) else [])]
        inputs = [self.views[value] for value, _ in self.liveness.in_step[self.op]]
        candidates = list(filter(None, [self._destination(target)]))
        if isinstance(sizes, View) and is_named:
            # A part of another tensor is no place for a temporary: more may be bound for it.
            is_spare = sizes.is_allocation or any(map(sizes.is_same, inputs))
            candidates += [sizes] if is_spare or target is not None else []
        element = get_element_type_or_self(like.type)
        candidates += (v for v in inputs if v.is_allocation and v.type.element_type == element)
        for view in candidates:
            is_alike = view is sizes or agree(shapes, [view.subset.shape])
            suits = is_alike and self._suits(view, target, needs_dense)
            if suits and self.is_free(view, self._reads_in_step(view)):
                self.claim(view)
                return self.cast(view, like)
        return self.allocate(like, sizes, Hint.OWNED if needs_dense else target)

    def is_free(self, view: View, ignored: Container[Read | None] = ()) -> bool:
        """Whether the current op may overwrite all of a view."""
        return self._is_open(view, view.subset) and not self._conflicts(view, view.subset, ignored)

    def _destination(self, target: Target | None, depth: int = DEPTH) -> View | None:
        """Where a later write will copy its source to, if that can be named before the op."""
        if not isinstance(target, Write) or (whole := self._prepared(target, depth)) is None:
            return None
        part, source = target.part, target.source
        if part is None or source is None:
            return whole
        if not self.known_slice(whole, part, source):
            ops = self._needed_for((value for group in part.operands for value in group), DEPTH)
            if ops is None:
                return None
            for op in dict.fromkeys(ops):
                self.add(Advance(op, ancestor_in(op.parent_region(), self.op)))
                self._advanced.add(op)
        return self.slice(whole, part, source, target.origin or target.op)

    def claim(self, view: View) -> None:
        self.claimed.append(view)
        view.buffer.is_written = True

    def _holder(self, write: Write) -> Holder:
        return write if write in self.views else write.dest

    def _is_in_place(self, write: Write, dest: View) -> bool:
        """Whether all that a write does is to copy a tensor to where it already is."""
        if write.source is None or (source := self.views[write.source]).buffer is not dest.buffer:
            return False
        dropped = write.part and dropped_dims(as_shape(write.part.sizes), shape_of(write.source))
        if source.subset != dest.subset.sliced(write.box, dropped or ()):
            return False
        self.slice(dest, write.part, write.source, write.origin)  # It checks the bounds.
        return True

    def _copy_source(self, write: Write, view: View) -> View:
        if (source := write.source) is not None:
            part = self.slice(view, write.part, source, write.origin)
            self.add(Copy(self.views[source], part, source not in self.undefined), write.origin)
            self.residents.served.add(write.source_read)
        return view

    def _makes_room(self, write: Write, own: View, target: Target | None) -> bool:
        """Whether a write may be in place, once the tensors that are in its way are evicted.

        That must cost no more than a copy of its destination would.
        """
        if not self._is_open(own, written := own.subset.sliced(write.box)):
            return False
        conflicts = self._conflicts(own, written, {write.read, *self._reads_in_step(own)})
        for value in conflicts:
            if not isinstance(value, SSAValue) or home(value) is not self.block:
                return False
            if value is write.source:
                continue
            view = self.views[value]
            if view.buffer is not own.buffer or not own.subset.contains(view.subset):
                return False
            is_tied = len(conflicts) == 1 and isinstance(target, Write)
            if view.subset.path == own.subset.path and not is_tied:
                return False
        self._evict(conflicts)
        return True

    def _evict(self, holders: Sequence[Holder]) -> None:
        for value in holders:
            assert isinstance(value, SSAValue)
            self.bind(value, self.clone(value, self.views[value], self.liveness.target(value)))

    def _relocate(self, write: Write, own: View, target: Target | None, depth: int = DEPTH) -> View:
        """A copy of the destination of a write, if possible where its result is bound for."""
        view = self._destination(target, depth)
        if view and view.buffer is own.buffer and not view.subset.is_disjoint(own.subset):
            view = None
        if view and self.fits(write.dest, view) and self.is_free(view):
            view = self.cast(view, write.dest)
        else:
            view = self.allocate(write.dest, own, Hint.OWNED if write.needs_dense else target)
        if write.read is not None:
            self.copy(write.dest, own, view)
            self.residents.served.add(write.read)
        return view

    def _prepared(self, write: Write, depth: int) -> View | None:
        """The view in which a later write is likely to be in place.

        If its destination cannot be written, this gives the write its own buffer ahead of time.
        """
        for _ in range(INSERTS):
            earlier = self.liveness.writes.get(write.dest)
            if self._holder(write) in self.views or earlier is None or earlier.source is None:
                break
            write = earlier
        own, shape = self.views.get(self._holder(write)), shape_of(write.dest)
        if own and (write in self.views or own.buffer.writable_in is self.scope.writable):
            return own
        if not depth or write.op.parent is not self.block or write.op is self.op:
            return None
        target = self.liveness.target(write.result)
        if own is not None:
            view = self._relocate(write, own, target, depth - 1)
        elif write.dest in self.liveness.empty and DYNAMIC_INDEX not in shape:
            view = self.allocate(write.dest, lambda _: shape)
        else:
            return None
        self.liveness.uses[write] = [position := self.liveness.start[write.op]]
        if write.read is not None and own is not None and write.dest not in self.undefined:
            write.read = Read(position, update=write)
            self.liveness.reads[write] = [write.read]
        view.buffer.is_written = True
        self.residents.bind(write, view)
        return view

    def _needed_for(self, values: Iterable[SSAValue], depth: int) -> list[Operation] | None:
        """The later ops that would have to run before the current one for it to see these."""
        ops: list[Operation] = []
        for value in values:
            if not isinstance(value, OpResult) or (op := value.op) in self._advanced:
                continue
            if self.liveness.end.get(op, -1) < self.liveness.start[self.op]:
                continue
            if not depth or op.regions or tensor_operands(op):
                return None
            earlier = self._needed_for(op.operands, depth - 1)
            if earlier is None or not (is_movable(op) and is_speculatable(op)):
                return None
            ops += *earlier, op
        return ops

    def _reads_in_step(self, view: View) -> set[Read | None]:
        """The reads by the current op that are done with each element before it writes it."""
        reads = self.liveness.in_step[self.op]
        return {read for value, read in reads if self.views[value].is_same(view)}

    def _suits(self, view: View, target: Target | None, needs_dense: bool) -> bool:
        is_wanted = view.is_allocation or target is not Hint.OWNED
        return is_wanted and (is_dense(view.type) or not needs_dense)

    def _is_open(self, view: View, written: Subset) -> bool:
        """Whether the current op may write there, provided that no one reads what is there."""
        buffer = view.buffer
        return (
            buffer.writable_in is self.scope.writable
            and not self._copy_before_write
            and (buffer.private is None or any(own.contains(written) for own in buffer.private))
            and all(c.buffer is not buffer or c.subset.is_disjoint(written) for c in self.claimed)
            and self.residents.count(buffer, self.op) <= RESIDENTS
        )

    def _conflicts(
        self, view: View, written: Subset, ignored: Container[Read | None]
    ) -> list[Holder]:
        return list(self.residents.conflicts(self.op, view.buffer, written, ignored))
