"""Running a function and collecting all that can be seen of it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from io import StringIO
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import byte_bounds
from xdsl.dialects.builtin import ShapedType, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from xdsl_ext.calling.arrays import Array, spell_shape
from xdsl_ext.calling.dtypes import MEMREFS, is_number
from xdsl_ext.calling.errors import Unsupported, located
from xdsl_ext.calling.externals import runner_library
from xdsl_ext.calling.layouts import overlap, overlaps_itself
from xdsl_ext.engines import Executable
from xdsl_ext.equivalence.comparison import is_float
from xdsl_ext.equivalence.distributions import POSITIVE, Request
from xdsl_ext.equivalence.functions import Entry, functions
from xdsl_ext.equivalence.rounding import Perturbation
from xdsl_ext.equivalence.survey import Survey
from xdsl_ext.execution import Function, Options
from xdsl_ext.execution.core.machine import ELEMENTS_PER_OP

Outputs: TypeAlias = dict[str, Array]
"""By label: `result 0`, `argument 1` or `global @name`."""

_EVENT_WORK = 100
_CLOCK = "rtclock"
_PRINTS = runner_library().keys() - {_CLOCK}


def outputs_of(function: Executable, arguments: Sequence[Any]) -> Outputs:
    """The results, then the memref arguments and mutable globals as the call leaves them."""
    positions = [n for n, type in enumerate(function.argument_types) if isinstance(type, MEMREFS)]
    given = {n: argument for n, argument in enumerate(arguments) if n in positions}
    buffers = dict(zip(given, copied(list(given.values()))))
    results = function.results(*(buffers.get(n, argument) for n, argument in enumerate(arguments)))
    return {
        **{f"result {n}": np.array(result) for n, result in enumerate(results)},
        **{f"argument {n}": buffer for n, buffer in buffers.items()},
        **{f"global @{name}": held.copy() for name, held in function.mutable_globals().items()},
    }


def copied(arguments: Sequence[Any]) -> list[Any]:
    """Copies that a call may write. Arrays that overlap go on doing so."""
    copies = list(arguments)
    groups: list[list[int]] = []
    for n, array in enumerate(arguments):
        if isinstance(array, np.ndarray):
            joined = [g for g in groups if any(overlap(array, arguments[m]) for m in g)]
            groups = [g for g in groups if g not in joined] + [[n, *(m for g in joined for m in g)]]
    for group in groups:
        arrays = [arguments[n] for n in group]
        is_alone = len(arrays) == 1 and not overlaps_itself(arrays[0])
        for n, copy in zip(group, [arrays[0].copy("K")] if is_alone else _in_one_buffer(arrays)):
            copies[n] = copy
    return copies


def _in_one_buffer(arrays: Sequence[Array]) -> list[Array]:
    starts, ends = zip(*map(byte_bounds, arrays))
    memory = np.zeros(max(ends) - min(starts), np.uint8)
    views = [
        np.ndarray(a.shape, a.dtype, memory, a.ctypes.data - min(starts), a.strides) for a in arrays
    ]
    for view, array in zip(views, arrays):
        view[...] = array
    return views


@dataclass(frozen=True)
class Case:
    """What a function is called with."""

    arguments: Sequence[Any]
    globals: Mapping[str, Array] = field(default_factory=dict[str, Array])
    """What mutable globals hold in place of their first values."""


@dataclass
class Observation:
    outputs: Outputs = field(default_factory=dict[str, Array])
    """With the numbers that were printed, or passed to external functions."""
    initial: Outputs = field(default_factory=dict[str, Array])
    """What the memref arguments and the globals held before the call."""
    events: list[str] = field(default_factory=list[str])
    """The prints and external calls, in order."""
    in_parallel: set[str] = field(default_factory=set[str])
    """The events that happened inside a parallel loop, and so in no fixed order."""


class Version:
    """One version of a function, staged once to be run many times."""

    engine = "NumPy"

    def __init__(self, entry: Entry, options: Options, original: "Version | None" = None):
        """An external function that the `original` lacks may be its way to compute something."""
        self.entry, self.survey = entry, Survey(entry.module)
        declared = [op for op in self.survey.ops if isinstance(op, FuncOp) and op.is_declaration]
        self._observed: set[str] = {
            op.sym_name.data
            for op in declared
            if not original
            or op.sym_name.data in original._observed
            or not op.function_type.outputs
        }
        stand_ins = {
            op.sym_name.data: self._stand_in(op)
            for op in declared
            if op.sym_name.data in self._observed and all(map(_is_static, op.function_type.outputs))
        }
        self.options = options
        self.guessed: FuncOp | None = None
        """A declaration that was called with no Python function to give its results."""
        self._options = replace(
            options,
            externals={**stand_ins, **options.externals},
            detect_races=self.survey.has_parallel_loop,
            trace=self._trace,
        )
        self._functions: dict[int, tuple[Executable, Outputs]] = {}
        self._running: Executable | None = None
        self._observation = Observation()
        self._passed = defaultdict[str, list[Array]](list)

    def run(self, case: Case, fill: int) -> Observation:
        """`fill` is the byte in uninitialised memory. Raises `ExecutionError` if the call fails."""
        if fill not in self._functions:
            function = self._load(replace(self._options, fill=fill, output=_Discarded()))
            first = {name: held.copy() for name, held in function.mutable_globals().items()}
            self._functions[fill] = function, first
        self._running, first = self._functions[fill]
        self._observation = seen = Observation()
        self._passed.clear()
        seen.initial = {f"argument {n}": np.asarray(a) for n, a in enumerate(case.arguments)}
        for name, held in self._running.mutable_globals().items():
            seeded = case.globals.get(name, first[name])
            fits = (seeded.shape, seeded.dtype) == (held.shape, held.dtype)
            held[...] = seen.initial[f"global @{name}"] = seeded if fits else first[name]
        seen.outputs = outputs_of(self._running, case.arguments)
        if any(output.dtype == object for output in seen.outputs.values()):
            raise located(self.entry.op, Unsupported("has a result that is not made of numbers"))
        seen.outputs |= {label: np.concatenate(parts) for label, parts in self._passed.items()}
        return seen

    def _load(self, options: Options) -> Executable:
        return Function(self.entry.module, self.entry.op.sym_name.data, options, clone=False)

    def rounds_floats(self) -> bool:
        return bool(self._perturbed[1])

    def run_perturbed(self, case: Case, fill: int, seed: int) -> Observation:
        """With errors larger than those of rounding, which differ from seed to seed."""
        version, perturbation = self._perturbed
        perturbation.reseed(seed)
        return version.run(case, fill)

    @cached_property
    def _perturbed(self) -> tuple["Version", Perturbation]:
        module = self.entry.module.clone()
        entry = functions(module)[self.entry.op.sym_name.data]
        perturbation = Perturbation(Survey(module).ops)
        return Version(entry, self.options), perturbation

    def _trace(self, op: Operation, values: Sequence[Any]) -> None:
        """Numbers count as printed whichever op prints them, and whatever stands between them."""
        name = op.sym_name.data if isinstance(op, FuncOp) else None
        arrays = [np.array(value) for value in values]
        if self.options.spend:
            self.options.spend(_EVENT_WORK + sum(a.size for a in arrays) / ELEMENTS_PER_OP)
        events: list[str] = []
        if name is None or name in _PRINTS:
            if isinstance(text := op.properties.get("stringLiteral"), StringAttr):
                events.append(f"prints {text}")
            for array in arrays:
                kind, dtype = ("float", np.float64) if is_float(array) else ("integer", np.int64)
                self._passed[f"printed {kind}s"].append(array.astype(dtype).ravel())
                events += [f"prints {'a' if is_float(array) else 'an'} {kind}"] * array.size
        elif name != _CLOCK and name in self._observed:
            shapes = (
                f"{spell_shape(a.shape)}x{a.dtype}" if a.ndim else str(a.dtype) for a in arrays
            )
            events.append(f"calls @{name}({', '.join(shapes)})")
            for n, array in enumerate(arrays):
                self._passed[f"argument {n} of the calls to @{name}"].append(array.ravel())
        self._observation.events += events
        if isinstance(self._running, Function) and self._running.is_in_parallel_loop:
            self._observation.in_parallel.update(events)

    def _stand_in(self, declaration: FuncOp) -> Callable[..., tuple[Any, ...]]:
        """The results depend only on how many events came before. So does the time."""
        type, name = declaration.function_type, declaration.sym_name.data
        only_listens = not type.outputs and not any(isinstance(t, MEMREFS) for t in type.inputs)

        def call(*_: Any) -> tuple[Any, ...]:
            if not (only_listens or name in _PRINTS or name == _CLOCK):
                self.guessed = self.guessed or declaration
            rng = np.random.default_rng(len(self._observation.events))
            shapes = [t.get_shape() if isinstance(t, ShapedType) else () for t in type.outputs]
            return tuple(POSITIVE.draw(Request(t, s, rng)) for t, s in zip(type.outputs, shapes))

        return call


def _is_static(type: Any) -> bool:
    return type.has_static_shape() if isinstance(type, ShapedType) else is_number(type)


class _Discarded(StringIO):
    def write(self, text: str, /) -> int:
        return len(text)
