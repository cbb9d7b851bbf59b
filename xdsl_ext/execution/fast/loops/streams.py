"""Innermost loops that run in order, with their regular accesses as iterators.

An access whose subscripts are linear in the loop's variable needs its bounds checked only at the
two ends. In between, `itertools` counts its positions, and no Python code runs for it.
"""

from collections.abc import Callable, Iterator
from itertools import count, repeat
from operator import getitem, setitem
from typing import Any

from xdsl.ir import Operation

from xdsl_ext.execution.core.accesses import ACCESSES, Access
from xdsl_ext.execution.core.arrays import Freed
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.staging import Stager
from xdsl_ext.execution.core.steps import Binary, Staged
from xdsl_ext.execution.fast.loops.body import ANY_OPERANDS, Body
from xdsl_ext.execution.fast.loops.linear import Linear
from xdsl_ext.execution.fast.scalar import ScalarStager

_KEEPING_ARRAYS = ANY_OPERANDS | ACCESSES | {"affine.if", "memref.dim", "scf.if", "tensor.dim"}
"""Ops that cannot free a buffer behind the back of a stream."""

_Opener = Callable[[Frame, range], Iterator[Any] | None]


class StreamStager(ScalarStager):
    """Stages the body of one loop. Each stream is in the slot of its op."""

    def __init__(self, outer: Stager, body: Body):
        super().__init__(outer.machine, outer.liveness, outer.slots)
        self._body, ops = body, list(body.loop.body.walk())
        is_plain = all(op.name in _KEEPING_ARRAYS for op in ops) and body.updates_in_place
        accesses = [op for op in body.loop.body.ops if is_plain and op.name in ACCESSES]
        self.streams = {op: opener for op in accesses if (opener := self._opener(Access.of(op)))}

    def op(self, op: Operation) -> Staged:
        return Binary(next, self.slot(op), self.slot(op)) if op in self.streams else super().op(op)

    def open(self, frame: Frame, points: range) -> bool:
        """False if an access would fail, which is for the op's own rule to report."""
        for op, opener in self.streams.items():
            frame[self.slot(op)] = stream = opener(frame, points)
            if stream is None:
                return False
        return True

    def close(self, frame: Frame) -> None:
        for op in self.streams:
            frame.pop(self.slot(op), None)

    def _opener(self, access: Access) -> _Opener | None:
        body = self._body
        forms = [body.linear(subscript) for subscript in access.subscripts]
        strides: list[tuple[int, Linear]] = [f.split(body.loop.variable) for f in forms if f]
        source = body.origin(access.array)
        if source in body.defined or not 0 < len(strides) == len(forms):
            return None
        carried = body.loop.body.args[body.loop.variable.index + 1 :]
        if any(body.defined.union(carried) & rest.values for _, rest in strides):
            return None
        slot, parts = self.slot(source), [(factor, rest.stage(self)) for factor, rest in strides]
        value = None if access.stored is None else self.slot(access.stored)

        def opener(frame: Frame, points: range) -> Iterator[Any] | None:
            if isinstance(array := frame[slot], Freed):
                return None
            subscripts: list[Iterator[int]] = []
            for (factor, rest), extent in zip(parts, array.shape):
                offset = rest(frame)
                first, last = factor * points[0] + offset, factor * points[-1] + offset
                if not (0 <= first < extent and 0 <= last < extent):
                    return None
                subscripts.append(count(first, factor * points.step))
            positions = subscripts[0] if len(subscripts) == 1 else zip(*subscripts)
            if value is None:
                return map(getitem, repeat(array), positions)
            if not array.flags.writeable:
                return None
            values = map(getitem, repeat(frame), repeat(value))
            stores = map(setitem, repeat(array), positions, values)
            # `tensor.insert` gives its array.
            return map({None: array}.get, stores) if access.op.results else stores

        return opener
