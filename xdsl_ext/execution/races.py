"""Finding `scf.forall` iterations that write the same element."""

import weakref
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from xdsl.ir import Operation

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.errors import RaceError
from xdsl_ext.calling.layouts import allocation, byte_offset
from xdsl_ext.diagnostics import op_error


@dataclass
class _Loop:
    op: Operation
    points: list[tuple[int, ...]] = field(default_factory=list[tuple[int, ...]])
    """The iterations so far."""
    writers: dict[int, Array] = field(default_factory=dict[int, Array])
    """By the id of an allocation: for each element, the number of the iteration that wrote it."""

    def writers_of(self, view: Array) -> Array:
        owner, size = allocation(view), view.itemsize
        if id(owner) not in self.writers:
            low, high = np.lib.array_utils.byte_bounds(owner)
            self.writers[id(owner)] = np.zeros((high - low) // size + 1, np.int32)
            weakref.finalize(owner, self.writers.pop, id(owner), None)
        writers = self.writers[id(owner)]
        offset, *strides = (
            n // size * writers.itemsize for n in (byte_offset(view), *view.strides)
        )
        return np.ndarray(view.shape, writers.dtype, writers, offset, strides)


class RaceDetector:
    def __init__(self) -> None:
        self._loops: list[_Loop] = []

    @property
    def is_watching(self) -> bool:
        return bool(self._loops)

    @contextmanager
    def loop(self, op: Operation) -> Generator[None]:
        self._loops.append(_Loop(op))
        try:
            yield
        finally:
            self._loops.pop().writers.clear()

    def iteration(self, point: tuple[int, ...]) -> None:
        self._loops[-1].points.append(point)

    def write(self, op: Operation, view: Array, index: Any = ..., *, shared: bool = True) -> None:
        """Note a write to `view[index]`. Unless `shared`, only the innermost loop can see it."""
        for loop in self._loops if shared else self._loops[-1:]:
            if not view.size:
                return
            writers, current = loop.writers_of(view), len(loop.points)
            earlier = np.asarray(writers[index])
            if (others := earlier[(earlier != 0) & (earlier != current)]).size:
                first, second = (list(loop.points[n - 1]) for n in (others[0], current))
                error = op_error(loop.op, f"iterations {first} and {second} write the same element")
                raise RaceError(error.note(op, "the second write is here"))
            writers[index] = current
