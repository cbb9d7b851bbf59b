"""Staging the body of a loop whose iterations run at once.

A number that varies is then an array with one axis for each such loop. Most rules serve as they
are. Only loads, stores and guards need their own.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any, cast

import numpy as np
from xdsl.dialects import affine
from xdsl.ir import Block, Operation, SSAValue

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.dtypes import is_number
from xdsl_ext.execution.core.accesses import ACCESSES, LOADS, STORES, Access
from xdsl_ext.execution.core.arrays import check_indices, progression
from xdsl_ext.execution.core.indices import Constraint
from xdsl_ext.execution.core.liveness import is_tensor
from xdsl_ext.execution.core.machine import ELEMENTS_PER_OP, Frame
from xdsl_ext.execution.core.scalars.table import MEANINGS, scalar_function
from xdsl_ext.execution.core.staging import Stager, tupled
from xdsl_ext.execution.core.steps import Staged
from xdsl_ext.execution.fast.loops.body import Body
from xdsl_ext.execution.fast.loops.expansion import Expansion
from xdsl_ext.execution.fast.loops.linear import Linear, Linearizer
from xdsl_ext.execution.fast.scalar import ScalarStager, with_shifts
from xdsl_ext.execution.fast.ufuncs import as_ufunc

_OVERHEAD = 4
"""The work of an op on a few lanes, in scalar ops."""


@dataclass(frozen=True)
class Axis:
    """A loop that runs as lanes. The slot of the loop holds the range of the current ones."""

    body: Body
    expansions: Mapping[SSAValue, Expansion]


class LaneStager(ScalarStager):
    is_vectorized = True

    def __init__(self, outer: Stager, axes: Sequence[Axis], rank: int):
        super().__init__(outer.machine, outer.liveness, outer.slots)
        self.axes = axes
        self.rank = rank
        """The number of axes of a varying value, with room for every inner loop."""

    def releases(self, block: Block) -> dict[Operation, list[SSAValue]]:
        """Numbers are arrays here, so they are released too."""
        dead = super().releases(block)
        if (end := block.last_op) is not None:
            numbers = [r for op in block.ops for r in op.results if is_number(r.type)]
            dead[end] = [*dead.get(end, ()), *numbers]
        return dead

    def op(self, op: Operation) -> Staged:
        if op.name == "affine.if":
            return self.unpack(op, self._guarded(cast(affine.IfOp, op)))
        if op.name in ACCESSES:
            return self._watched(op, self._load(op)) if op.name in LOADS else self._store(op)
        return (lambda _: None) if self._left_to_store(op) else super().op(op)

    def spending(self, ops: Sequence[Operation], spend: Callable[[float], None]) -> Staged:
        slots, count = [self.slot(axis.body.loop) for axis in self.axes], len(ops) + 1
        return lambda frame: spend(
            count * (_OVERHEAD + prod(len(frame[slot]) for slot in slots) / ELEMENTS_PER_OP)
        )

    def _varies(self, values: set[SSAValue]) -> bool:
        return any(axis.body.varying & values for axis in self.axes)

    def _guarded(self, op: affine.IfOp) -> Staged:
        """The lanes have been chosen so that they agree."""
        tests = [each.stage(self) for each in Constraint.each(op.condition.data, op.args)]
        return self.choice(op, lambda frame: all(test(frame).flat[0] for test in tests))

    def _access(self, op: Operation) -> Access:
        access = original = with_shifts(op, self)
        for axis in self.axes:
            if expansion := axis.expansions.get(original.array):
                access = expansion.redirect(access)
        return access

    def _load(self, op: Operation) -> Staged:
        access, outermost = self._access(op), self.axes[0].body
        if not any(self._varies(subscript.values) for subscript in access.subscripts):
            return super().op(op)
        if (view := self._view(access)) is None:
            array, index = self.slot(access.array), self._index(access)
            return lambda frame: frame[array][index(frame)]
        if outermost.origin(op.operands[0]) in outermost.written and _outlives_a_store(op):
            return lambda frame: view(frame).copy("K")
        return view

    def _watched(self, op: Operation, load: Staged) -> Staged:
        """A load as the race detector of an outer loop must see it."""
        if (races := self.machine.races) is None:
            return load
        access = self._access(op)
        array, index, tensor = self.slot(access.array), self._index(access), is_tensor(access.array)

        def run(frame: Frame) -> Any:
            if races.is_watching:
                races.read(op, frame[array], index(frame), tensor=tensor)
            return load(frame)

        return run

    def _store(self, op: Operation) -> Staged:
        access = self._access(op)
        array, value = self.slot(access.array), self.slot(op.operands[0])
        view, index = self._view(access), self._index(access)
        ufunc = self._left_to_store(op.prev_op)
        operands = self.read_all(op.prev_op.operands if op.prev_op else ())
        gives_array = bool(op.results)
        races = None if gives_array else self.machine.races

        def store(frame: Frame) -> Array | None:
            target, position = (view(frame), ...) if view else (frame[array], index(frame))
            if races:
                races.write(op, target, position)
            if ufunc:
                ufunc(*operands(frame), out=target)
            else:
                target[position] = frame[value]
            return frame[array] if gives_array else None

        return store

    def _left_to_store(self, op: Operation | None) -> np.ufunc | None:
        """The ufunc of an op whose result is only for the next op to store: it can write there."""
        if op is None or len(op.results) != 1 or (store := op.next_op) is None:
            return None
        uses = [(use.operation, use.index) for use in op.results[0].uses]
        if store.name not in STORES or uses != [(store, 0)] or not self._view(self._access(store)):
            return None
        ufunc = (function := scalar_function(op)) and as_ufunc(function)
        return ufunc if isinstance(ufunc, np.ufunc) else None

    def _index(self, access: Access) -> Staged:
        """The lanes' subscripts as arrays. Their bounds are checked as the program wrote them."""
        written = with_shifts(access.op, self)
        array = self.slot(written.array)
        original, actual = (
            tupled([s.stage(self) for s in a.subscripts]) for a in (written, access)
        )
        is_expanded = access.array is not written.array

        def index(frame: Frame) -> Any:
            check_indices(frame[array], position := original(frame))
            return actual(frame) if is_expanded else position

        return index

    def _stride(self, form: Linear | None) -> tuple[int | None, int, Linear] | None:
        """The axis that a subscript follows, if any, the factor of its variable, and the rest."""
        if form is None:
            return None
        for n, axis in enumerate(self.axes):
            factor, rest = form.split(axis.body.loop.variable)
            if factor:
                return None if self._varies(rest.values) else (n, factor, rest)
        return None if self._varies(form.values) else (None, 0, form)

    def _view(self, access: Access) -> Staged | None:
        """The lanes' elements as a view, if each subscript follows a loop of its own, or none."""
        linear = Linearizer(self.axes[0].body.loop.op)
        strides = [stride for s in access.subscripts if (stride := self._stride(linear(s)))]
        order = [axis for axis, _, _ in strides if axis is not None]
        if len(strides) < len(access.subscripts) or len(set(order)) < len(order):
            return None
        parts = [
            (None if n is None else self.slot(self.axes[n].body.loop), factor, rest.stage(self))
            for n, factor, rest in strides
        ]
        added = [None] * (self.rank - len(order))
        order += [axis for axis in range(self.rank) if axis not in order]
        permutation = None if order == sorted(order) else np.argsort(order).tolist()
        array, checked = self.slot(access.array), self._index(access)

        def view(frame: Frame) -> Array:
            index = [
                _positions(None if lanes is None else frame[lanes], factor, rest(frame), extent)
                for (lanes, factor, rest), extent in zip(parts, frame[array].shape)
            ]
            if None in index:
                checked(frame)  # for its message
            selected = frame[array][(*index, *added)]
            return selected.transpose(permutation) if permutation else selected

        return view


@lru_cache(256)
def _positions(lanes: range | None, factor: int, offset: int, extent: int) -> slice | int | None:
    """`factor * lanes + offset` as an index; None if it is out of bounds."""
    if lanes is None:
        return offset if 0 <= offset < extent else None
    first, last = factor * lanes[0] + offset, factor * lanes[-1] + offset
    if 0 <= first < extent and 0 <= last < extent:
        return progression(first, len(lanes), factor * lanes.step)
    return None


def _outlives_a_store(load: Operation) -> bool:
    """Whether memory may change while the loaded value is in use, so that a view will not do."""
    users, op = {use.operation for use in load.results[0].uses}, load
    while users and (op := op.next_op) is not None:
        is_store = op.name in ACCESSES and op.name not in LOADS
        if is_store or op.name in MEANINGS:
            users.discard(op)
        if is_store or op.regions:
            break
    return bool(users)
