"""Scheduling, compiling, timing and checking candidates. This runs in the worker's process."""

from collections.abc import Callable, Sequence
from hashlib import sha256
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.analysis.verification import verify
from xdsl_ext.autoschedule import auto_schedule
from xdsl_ext.driver.pickling import PortableModule
from xdsl_ext.driver.pipeline import collector_paused
from xdsl_ext.equivalence.functions import Entry, functions
from xdsl_ext.equivalence.observation import Outputs, outputs_of
from xdsl_ext.equivalence.trial import Expectation
from xdsl_ext.native.frames import aligned_copy
from xdsl_ext.native.function import NativeFunction
from xdsl_ext.native.storage import StoredFunction, stored
from xdsl_ext.schedule.eager import Schedule, read_writer
from xdsl_ext.tuning.measurement import take_turns

_T = TypeVar("_T")

_HOPELESS = 10
"""A candidate whose first call takes this many times as long as the reference's is not timed."""
_MALLOC_ALIGNMENT = 16


class Job(NamedTuple):
    module: PortableModule
    fingerprint: str
    """Of the module, whatever file it is in."""
    entry: str
    arguments: Sequence[Any]
    threads: int
    stand_ins: bool
    schedule: str | None
    """The Python file whose choices are searched, if not the automatic scheduler's."""

    @classmethod
    def of(cls, module: ModuleOp, entry: Entry, *rest: Any) -> Self:
        name = next(name for name, each in functions(module).items() if each == entry)
        return cls(PortableModule.of(module), sha256(str(module).encode()).hexdigest(), name, *rest)


class Reference(NamedTuple):
    """What the automatic schedule gives."""

    script: str
    code: bytes | None
    """Saves the next worker from compiling it again."""
    first_call: float
    """In seconds."""


class Candidates:
    """Has one candidate at a time: at first the reference, and then the last that was scheduled."""

    def __init__(self, job: Job, choose: Callable[[str, int], int]) -> None:
        self._job, self._choose, self._module = job, choose, job.module.load()
        self._arguments = [*map(_as_allocated, job.arguments)]
        self._write = auto_schedule if job.schedule is None else read_writer(job.schedule)
        self._expectation = Expectation(functions(self._module)[job.entry], job.arguments)

    def start(self, reference: Reference | None) -> Reference:
        if reference is None or reference.code is None:
            script, self._fast = self._automatic()
            reference = Reference(script, stored(self._fast), self._call(self._fast))
        else:
            threads = self._job.threads
            self._fast = StoredFunction(reference.code, threads, lambda: self._automatic()[1])
        self._reference = reference
        return reference

    def schedule(self) -> tuple[str, dict[str, str]]:
        """The script of the next candidate, and each choice that is not the first option."""
        changed: dict[str, str] = {}

        def choose(name: str, options: Sequence[_T], /) -> _T:
            if position := self._choose(name, len(options)):
                changed[name] = str(options[position])
            return options[position]

        with collector_paused():
            self._write(schedule := Schedule(self._module.clone(), choose=choose))
        self._payload = schedule.payload
        return schedule.script(), changed

    def try_out(self, seconds: float) -> float:
        """Compile it, and give its time over the reference's."""
        self._function = self._compile(self._payload)
        if (ratio := self._call(self._function) / self._reference.first_call) > _HOPELESS:
            return ratio
        return self.ratio(seconds, 1)

    def ratio(self, seconds: float, rounds: int) -> float:
        """Its best time over the reference's, or the median of that by rounds if it is higher.

        On a busy machine, one lucky call may have the best time of all.
        """
        both = self._function, self._fast
        best = [[*map(min, take_turns(both, self._arguments, seconds))] for _ in range(rounds)]
        ours, theirs = map(min, zip(*best))
        return max(ours / theirs, median(a / b for a, b in best))

    def disagreement(self) -> str | None:
        return self._expectation.disagreement(self._outputs)

    def _automatic(self) -> tuple[str, NativeFunction]:
        with collector_paused():
            auto_schedule(schedule := Schedule(self._module.clone()))
        return schedule.script(), self._compile(schedule.payload)

    def _compile(self, payload: ModuleOp) -> NativeFunction:
        verify(payload)
        job, (module, op) = self._job, functions(payload)[self._job.entry]
        return NativeFunction(module, op.sym_name.data, job.threads, {}, job.stand_ins, None)

    def _call(self, function: NativeFunction) -> float:
        """For the first time, when its globals are as the program gives them."""
        start, self._function = perf_counter(), function
        self._outputs: Outputs = outputs_of(function, self._job.arguments)
        return perf_counter() - start


def _as_allocated(argument: Any) -> Any:
    """NumPy's arrays seldom start on a cache line, so no candidate may win because one does."""
    is_array = isinstance(argument, np.ndarray)
    return aligned_copy(argument, _MALLOC_ALIGNMENT) if is_array else argument
