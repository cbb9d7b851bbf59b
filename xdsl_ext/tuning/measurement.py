"""Timing what pipelines make of a function, beside the function as written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from time import perf_counter
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.calling.dtypes import MEMREFS
from xdsl_ext.diagnostics import DiagnosticError
from xdsl_ext.driver.pipeline import Pipeline, run_passes
from xdsl_ext.engines import Executable
from xdsl_ext.equivalence.functions import Entry
from xdsl_ext.equivalence.observation import Outputs, copied, outputs_of
from xdsl_ext.equivalence.trial import Expectation

AS_WRITTEN = "as written"
_MIN_RUNS, _MAX_RUNS, _ROUNDS = 3, 10_000, 10


@dataclass
class Measurement:
    """Times are in seconds."""

    name: str
    compile_time: float = 0.0
    """Of the pipeline and of the engine."""
    runs: list[float] = field(default_factory=list[float])
    difference: str | None = None
    """How the outputs differ from those of the function as written, by more than rounding."""
    error: DiagnosticError | None = None

    @property
    def best(self) -> float:
        return min(self.runs)

    @property
    def median(self) -> float:
        return median(self.runs)


def measure(
    entry: Entry,
    variants: Mapping[str, Pipeline],
    arguments: Sequence[Any],
    load: Callable[[ModuleOp, str], Executable],
    seconds: float,
    progress: Callable[[str], None],
) -> list[Measurement]:
    """Each variant runs for about `seconds`."""
    measurements: list[Measurement] = []
    ready: list[tuple[Measurement, Executable]] = []
    expected: Outputs = {}
    expectation = Expectation(entry, arguments)
    for name, pipeline in [(AS_WRITTEN, ()), *variants.items()]:
        progress(f"compiling {name}")
        measurements.append(measurement := Measurement(name))
        module, start = entry.module.clone(), perf_counter()
        try:
            run_passes(module, pipeline)
            function = load(module, entry.op.sym_name.data)
            measurement.compile_time = perf_counter() - start
            outputs = outputs_of(function, arguments)
        except DiagnosticError as failure:
            if not ready:
                raise
            measurement.error = failure
            continue
        expected = expected if ready else outputs
        measurement.difference = expectation.disagreement(outputs, expected)
        ready.append((measurement, function))
    functions = [function for _, function in ready]
    runs = take_turns(
        functions, arguments, seconds, lambda n: progress(f"timing {ready[n][0].name}")
    )
    for (measurement, _), times in zip(ready, runs):
        measurement.runs = times
    return measurements


def take_turns(
    functions: Sequence[Executable],
    arguments: Sequence[Any],
    seconds: float,
    starting: Callable[[int], None] = lambda position: None,
) -> list[list[float]]:
    """The times of each function's runs in about `seconds`. Noise hits them all alike."""
    runs: list[list[float]] = [[] for _ in functions]
    for round in range(1, _ROUNDS + 1):
        for position, function in enumerate(functions):
            starting(position)
            _run_until(runs[position], function, arguments, round / _ROUNDS, seconds)
    return runs


def _run_until(
    runs: list[float], function: Executable, arguments: Sequence[Any], share: float, seconds: float
) -> None:
    """Add runs, each on new copies of the memrefs, until they make up this share of the whole."""
    buffers = [n for n, type in enumerate(function.argument_types) if isinstance(type, MEMREFS)]
    spent, fresh = sum(runs), list(arguments)
    while len(runs) < share * _MIN_RUNS or (
        spent < share * seconds and len(runs) < share * _MAX_RUNS
    ):
        for n, copy in zip(buffers, copied([arguments[n] for n in buffers])):
            fresh[n] = copy
        start = perf_counter()
        function(*fresh)
        runs.append(perf_counter() - start)
        spent += runs[-1]
