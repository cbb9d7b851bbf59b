"""Staging the body of a loop whose iterations run at once.

A number that varies is then an array with one axis for each such loop. Most rules serve as they
are. Only loads, stores and guards need their own.
"""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from xdsl.dialects import affine
from xdsl.ir import Block, Operation, SSAValue

from xdsl_ext.execution.accesses import Access
from xdsl_ext.execution.arrays import Array, check_indices, gather, progression
from xdsl_ext.execution.dtypes import is_number
from xdsl_ext.execution.formulas import Constraint
from xdsl_ext.execution.loops.independence import ACCESSES, Independence
from xdsl_ext.execution.loops.linear import Linearizer
from xdsl_ext.execution.machine import Frame
from xdsl_ext.execution.staging import Staged, Stager, together

PRIVATE = "private elements"
"""The key of the slot for what each lane has stored in private arrays."""


class LaneStager(Stager):
    """The slot of each loop in `axes` holds the range of its current lanes."""

    def __init__(self, outer: Stager, axes: Sequence[Independence], rank: int):
        self.machine, self.ownership, self._slots = outer.machine, outer.ownership, outer._slots
        self.axes = axes
        self.rank = rank
        """The number of axes of a varying value, with room for every inner loop."""

    def block(self, block: Block) -> Staged:
        """Numbers are arrays here, so they are released too."""
        dead = self.ownership.releases(block)
        if (end := block.last_op) is not None:
            numbers = [r for op in block.ops for r in op.results if is_number(r.type)]
            dead[end] = [*dead.get(end, ()), *numbers]
        return self.steps(block.ops, dead)

    def op(self, op: Operation) -> Staged:
        if op.name == "affine.if":
            return self.spread(op, self._guarded(cast(affine.IfOp, op)))
        if op.name not in ACCESSES:
            return super().op(op)
        access = Access.of(op)
        if access.array in self.axes[0].private:
            return self._private(access)
        return self._store(access, access.stored) if access.stored else self._load(access)

    def _guarded(self, op: affine.IfOp) -> Staged:
        """The lanes have been chosen so that they agree."""
        tests = [each.stage(self) for each in Constraint.each(op.condition.data, op.args)]
        return self.choice(op, lambda frame: all(test(frame).flat[0] for test in tests))

    def _private(self, access: Access) -> Staged:
        """The lanes' values are kept aside. The array itself gets that of the last lane."""
        array, kept, index = self.slot(access.array), self.slot(PRIVATE), access.stage_index(self)
        if access.stored is None:
            return lambda frame: frame[kept][array, index(frame)]
        value, races = self.slot(access.stored), self.machine.races

        def store(frame: Frame) -> None:
            position = index(frame)
            if races:
                races.write(access.op, frame[array], position)
            frame[kept][array, position] = frame[value]
            frame[array][position] = frame[value].flat[-1]

        return store

    def _load(self, access: Access) -> Staged:
        values = {value for subscript in access.subscripts for value in subscript.values}
        if all(axis.varying.isdisjoint(values) for axis in self.axes):
            return super().op(access.op)
        if (view := self._view(access)) is None:
            array, index = self.slot(access.array), self._index(access)
            return lambda frame: gather(frame[array], index(frame))
        if access.array in self.axes[0].written:
            return lambda frame: view(frame).copy("K")
        return view

    def _store(self, access: Access, stored: SSAValue) -> Staged:
        array, value = self.slot(access.array), self.slot(stored)
        view, index = self._view(access), self._index(access)
        races = None if access.op.results else self.machine.races

        def store(frame: Frame) -> Array:
            if view:
                target, position = view(frame), ...
            else:
                target, position = frame[array], index(frame)
                check_indices(target, position)
            if races:
                races.write(access.op, target, position)
            target[position] = frame[value]
            return frame[array] if access.op.results else None

        return store

    def _index(self, access: Access) -> Staged:
        return together([subscript.stage(self) for subscript in access.subscripts])

    def _view(self, access: Access) -> Staged | None:
        """The lanes' elements as a view, if each subscript follows a loop of its own, or none."""
        linear = Linearizer(self.axes[0].loop.op)
        parts: list[Callable[[Frame, int], Any]] = []
        order: list[int] = []
        for form in map(linear, access.subscripts):
            if form is None:
                return None
            moving = [
                n for n, axis in enumerate(self.axes) if not axis.varying.isdisjoint(form.values)
            ]
            if not moving:
                parts.append(_fixed(form.stage(self)))
                continue
            loop = self.axes[moving[0]].loop
            factor, rest = form.split(loop.variable)
            if moving[0] in order or any(not a.varying.isdisjoint(rest.values) for a in self.axes):
                return None
            parts.append(_moving(self.slot(loop), factor, rest.stage(self)))
            order.append(moving[0])
        added = [None] * (self.rank - len(order))
        order += [axis for axis in range(self.rank) if axis not in order]
        permutation = None if order == sorted(order) else np.argsort(order).tolist()
        slot, index = self.slot(access.array), self._index(access)

        def view(frame: Frame) -> Array:
            array = frame[slot]
            try:
                selected = array[(*[part(frame, n) for part, n in zip(parts, array.shape)], *added)]
            except IndexError:
                check_indices(array, index(frame))
                raise
            return selected.transpose(permutation) if permutation else selected

        return view


def _fixed(subscript: Staged) -> Callable[[Frame, int], int]:
    def part(frame: Frame, extent: int) -> int:
        if 0 <= (position := subscript(frame)) < extent:
            return position
        raise IndexError

    return part


def _moving(lanes: int, factor: int, rest: Staged) -> Callable[[Frame, int], slice]:
    def part(frame: Frame, extent: int) -> slice:
        points, offset = frame[lanes], rest(frame)
        first = factor * points.start + offset
        if 0 <= first < extent and 0 <= factor * points[-1] + offset < extent:
            return progression(first, len(points), factor * points.step)
        raise IndexError

    return part
