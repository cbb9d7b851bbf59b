"""The state that all the functions of a running program share."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod
from threading import local
from time import monotonic
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import numpy as np
from xdsl.interpreter import Interpreter
from xdsl.ir import Attribute, Operation

from xdsl_ext.calling.arrays import Array, check_allocation
from xdsl_ext.calling.constants import literal
from xdsl_ext.calling.layouts import allocation
from xdsl_ext.compat.resources import is_elided
from xdsl_ext.execution.core.arrays import Freed
from xdsl_ext.execution.core.races import RaceDetector

if TYPE_CHECKING:
    from xdsl_ext.execution.core.staging import Stager

Frame: TypeAlias = dict[int, Any]
"""The values of one call of a function, by slot."""

POLL_SECONDS = 0.1

ELEMENTS_PER_OP = 500
"""An array operation on this many elements is as much work as one scalar op."""


@dataclass(frozen=True)
class Options:
    externals: Mapping[str, Callable[..., Any]] = field(default_factory=dict[str, Any])
    """A Python function for each declaration that the program calls."""
    stand_ins: bool = False
    """Let seeded values stand in for elided constants, which otherwise cannot be run."""
    constants: Mapping[Attribute, Array] = field(default_factory=dict[Attribute, Array])
    """Values for elided constants, in place of the seeded ones."""
    fill: int = 0
    """The byte that uninitialised memory holds. For an i1, only its lowest bit counts."""
    detect_races: bool = False
    """Raise `RaceError` if an iteration of a parallel loop writes what another one accesses."""
    abridge_loops: bool = False
    """Run only a few iterations of each loop, to find races sooner. The results mean nothing."""
    trace: Callable[[Operation, Sequence[Any]], None] | None = None
    """Told of each print and each call of a declaration: that op, and the values that it gets."""
    spend: Callable[[float], None] | None = None
    """Told of work, in units of about one scalar op. Each run counts the same. It may raise."""
    output: IO[str] | None = None
    """Where the program prints, if not to standard output."""
    poll: Callable[[], None] | None = None
    """Called about ten times a second, from any thread. It may raise to stop the program."""
    fast_paths: bool = True
    """Without them, the core runs alone."""


class _Thread(local):
    """What each calling thread has for itself."""

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self.caller_is_outside = False
        """Whether the `InterpreterFunctions` of another package are running."""


class Machine:
    def __init__(self, interpreter: Interpreter, options: Options, stager: "type[Stager]"):
        self.stager = stager
        self.interpreter = interpreter
        self.options = options
        self.races = RaceDetector(self.spend) if options.detect_races else None
        self.functions: dict[Operation, Callable[[Sequence[Any]], Sequence[Any]]] = {}
        """Each function that has been called, staged."""
        self.globals: dict[Operation, Array] = {}
        """Each global that has been used."""
        self.thread = _Thread()
        self._next_poll = 0.0

    @contextmanager
    def called_from(self, *, outside: bool) -> Generator[None]:
        previous, self.thread.caller_is_outside = self.thread.caller_is_outside, outside
        try:
            yield
        finally:
            self.thread.caller_is_outside = previous

    def poll(self, _: Frame | None = None) -> None:
        if self.options.poll and (now := monotonic()) >= self._next_poll:
            self._next_poll = now + POLL_SECONDS
            self.options.poll()

    def spend(self, work: float) -> None:
        if self.options.spend:
            self.options.spend(work)

    def constant(self, attribute: Attribute) -> Any:
        if is_elided(attribute) and attribute in self.options.constants:
            return self.options.constants[attribute]
        return literal(attribute, self.options.stand_ins)

    def free(self, dealloc: Operation, buffer: Array, current: Frame) -> None:
        """Make every view of a buffer, in every running function, fail at its next use."""
        owner = allocation(buffer)
        for frame in (*self.thread.frames, current):
            for slot, value in frame.items():
                if isinstance(value, np.ndarray) and allocation(value) is owner:
                    frame[slot] = Freed(dealloc, value)

    def garbage(self, dtype: np.dtype[Any]) -> np.generic:
        """What an uninitialised element holds."""
        byte = self.options.fill & 1 if dtype == np.bool_ else self.options.fill
        return np.frombuffer(bytes([byte]) * dtype.itemsize, dtype)[0]

    def uninitialised(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        check_allocation(shape, dtype)
        self.spend(prod(map(int, shape)) / ELEMENTS_PER_OP)
        if self.options.fill:
            return np.full(shape, self.garbage(dtype), dtype)
        return np.zeros(shape, dtype)
