"""
Finding iterations of a parallel loop that access one element, if at least one of them writes it.

The iterations run in order, and a clock ticks at each. Every element remembers the times at which
it was accessed. Such an access is concurrent with the present if it was made in an earlier
iteration of a parallel loop that is still running.
"""

import weakref
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from xdsl.ir import BlockArgument, Operation

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.errors import RaceError
from xdsl_ext.diagnostics import op_error


class Kind(IntEnum):
    READ = 0
    WRITE = 1
    ATOMIC = 2


_CONFLICTS = {
    Kind.READ: (Kind.WRITE, Kind.ATOMIC),
    Kind.WRITE: (Kind.WRITE, Kind.READ, Kind.ATOMIC),
    Kind.ATOMIC: (Kind.WRITE, Kind.READ),
}
_VERBS = {Kind.READ: "reads", Kind.WRITE: "writes", Kind.ATOMIC: "atomically updates"}
_WORK = 20
"""Of noting one access, in scalar ops."""


@dataclass
class _Loop:
    """One induction variable of a running parallel op."""

    op: Operation
    variable: BlockArgument
    iterations: list[tuple[int, int]]
    """The time at which each began, and its value of the variable."""

    def is_concurrent(self, times: Any) -> Any:
        return (times >= self.iterations[0][0]) & (times < self.iterations[-1][0])

    def iteration_at(self, time: int) -> str:
        """Its place among the op's variables, as in `[_, 3]`."""
        point = next(point for start, point in reversed(self.iterations) if start <= time)
        indices = (a for a in self.variable.block.args if a.type == self.variable.type)
        return f"[{', '.join(str(point) if a is self.variable else '_' for a in indices)}]"


class _History:
    """For each element of one allocation and each kind of access, a time that it was made."""

    def __init__(self, owner: Array):
        self._start, end = byte_bounds(owner)
        self._grain, self._count = owner.itemsize, (end - self._start) // owner.itemsize
        self.times: dict[Kind, Array] = {}

    def of(self, view: Array, kind: Kind) -> Array:
        """The times in the shape of `view`, with one more axis for the parts of a wider element."""
        if kind not in self.times:
            self.times[kind] = np.zeros(self._count, np.int32)
        times, size = self.times[kind], view.itemsize
        steps = view.__array_interface__["data"][0] - self._start, *view.strides, self._grain
        offset, *strides = (n // self._grain * times.itemsize for n in steps)
        parts = max(1, size // self._grain)
        return np.ndarray((*view.shape, parts), times.dtype, times, offset, strides)


def _owner(view: Array) -> Array:
    """The outermost array that holds this memory, which overlapping arguments have in common."""
    base: Any = view
    while (base := getattr(base, "base", None)) is not None:
        if isinstance(base, np.ndarray):
            view = base
    return view


class RaceDetector:
    def __init__(self, spend: Callable[[float], None]):
        self._spend = spend
        self._loops: list[_Loop] = []
        self._histories: dict[int, _History] = {}
        """By the id of an allocation."""
        self._clock = 0

    @property
    def is_watching(self) -> bool:
        return bool(self._loops)

    @contextmanager
    def loop(self, op: Operation, variable: BlockArgument) -> Generator[None]:
        self._loops.append(_Loop(op, variable, []))
        try:
            yield
        finally:
            self._loops.pop()

    def iteration(self, point: int) -> None:
        self._clock += 1
        self._loops[-1].iterations.append((self._clock, point))

    def share(self, tensor: Array) -> None:
        """Watch a tensor that iterations write. No other tensor changes while it can be read."""
        self._history(_owner(tensor))

    def read(self, op: Operation, view: Array, index: Any = ..., *, tensor: bool = False) -> None:
        if self._loops and (not tensor or id(_owner(view)) in self._histories):
            self.access(Kind.READ, op, view, index)

    def write(self, op: Operation, view: Array, index: Any = ...) -> None:
        self.access(Kind.WRITE, op, view, index)

    def access(self, kind: Kind, op: Operation, view: Array, index: Any = ...) -> None:
        """Note that `op` accesses `view[index]`, and raise `RaceError` if that is a race."""
        if not (self._loops and view.size):
            return
        self._spend(_WORK)
        history = self._history(_owner(view))
        for other in _CONFLICTS[kind]:
            if other in history.times:
                earlier = history.of(view, other)[index]
                for loop in self._loops:
                    if (found := loop.is_concurrent(earlier)).any():
                        raise self._race(loop, int(earlier[found][0]), other, kind, op)
        times = history.of(view, kind)
        if kind is Kind.WRITE:
            times[index] = self._clock
        else:  # a concurrent access stays, as whatever conflicts with this one conflicts with it
            earlier = times[index]
            stays = sum(loop.is_concurrent(earlier) for loop in self._loops)
            times[index] = np.where(stays, earlier, self._clock)

    def _history(self, owner: Array) -> _History:
        if id(owner) not in self._histories:
            self._histories[id(owner)] = _History(owner)
            weakref.finalize(owner, self._histories.pop, id(owner))
        return self._histories[id(owner)]

    def _race(self, loop: _Loop, time: int, first: Kind, second: Kind, op: Operation) -> RaceError:
        one, other = loop.iteration_at(time), loop.iteration_at(self._clock)
        if first is second:
            message = f"iterations {one} and {other} write the same element"
        else:
            message = (
                f"iteration {other} {_VERBS[second]} an element "
                f"that iteration {one} {_VERBS[first]}"
            )
        return RaceError(op_error(loop.op, message).note(op, "the second access is here"))
