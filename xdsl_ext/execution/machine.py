"""The state that all the functions of a running program share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import IO, Any, TypeAlias

import numpy as np
from xdsl.interpreter import Interpreter
from xdsl.ir import Operation

from xdsl_ext.calling.arrays import Array, check_allocation
from xdsl_ext.calling.layouts import allocation
from xdsl_ext.execution.buffers import Freed
from xdsl_ext.execution.races import RaceDetector

Frame: TypeAlias = dict[int, Any]
"""The values of one call of a function, by slot."""

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Options:
    externals: Mapping[str, Callable[..., Any]] = field(default_factory=dict[str, Any])
    """A Python function for each declaration that the program calls."""
    stand_ins: bool = False
    """Let seeded values stand in for elided constants, which otherwise cannot be run."""
    fill: int = 0
    """The byte that uninitialised memory holds. For an i1, only its lowest bit counts."""
    detect_races: bool = False
    """Raise `RaceError` if two iterations of an `scf.forall` write the same element."""
    output: IO[str] | None = None
    """Where the program prints, if not to standard output."""
    poll: Callable[[], None] | None = None
    """Called about ten times a second, from any thread. It may raise to stop the program."""
    array_loops: bool = True
    """Run loops as array operations or with streams where possible. That changes no result."""


class Machine:
    def __init__(self, interpreter: Interpreter, options: Options):
        self.interpreter = interpreter
        self.options = options
        self.races = RaceDetector() if options.detect_races else None
        self.functions: dict[Operation, Callable[[Sequence[Any]], Sequence[Any]]] = {}
        """Each function that has been called, staged."""
        self.globals: dict[Operation, Array] = {}
        """Each global that has been used."""
        self.frames: list[Frame] = []
        self._next_poll = 0.0

    def poll(self, _: Frame | None = None) -> None:
        if self.options.poll and (now := monotonic()) >= self._next_poll:
            self._next_poll = now + POLL_SECONDS
            self.options.poll()

    def free(self, dealloc: Operation, buffer: Array, current: Frame) -> None:
        """Make every view of a buffer, in every running function, fail at its next use."""
        owner = allocation(buffer)
        for frame in (*self.frames, current):
            for slot, value in frame.items():
                if isinstance(value, np.ndarray) and allocation(value) is owner:
                    frame[slot] = Freed(dealloc, value)

    def garbage(self, dtype: np.dtype[Any]) -> np.generic:
        """What an uninitialised element holds."""
        byte = self.options.fill & 1 if dtype == np.bool_ else self.options.fill
        return np.frombuffer(bytes([byte]) * dtype.itemsize, dtype)[0]

    def uninitialised(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        check_allocation(shape, dtype)
        if self.options.fill:
            return np.full(shape, self.garbage(dtype), dtype)
        return np.zeros(shape, dtype)
