"""The engine as `InterpreterFunctions` for xDSL's `Interpreter`, and as a Python callable."""

import os
import sys
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from threading import RLock
from typing import Any, Self, TypeVar, cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.interpreter import (
    Interpreter,
    InterpreterFunctions,
    PythonValues,
    ReturnedValues,
    Successor,
    TerminatorValue,
    impl,
    impl_callable,
    impl_terminator,
    register_impls,
)
from xdsl.ir import Attribute, Operation
from xdsl.traits import IsTerminator
from xdsl.universe import Universe

from xdsl_ext.calling.arrays import Array, read_only
from xdsl_ext.calling.constants import is_mutable_global, number_elided
from xdsl_ext.calling.dtypes import MEMREFS
from xdsl_ext.calling.errors import FAILURES, located
from xdsl_ext.calling.signature import Signature, entry_function, returned, write_back
from xdsl_ext.dialects import load_extensions
from xdsl_ext.dialects.extension import INTERPRETER_FUNCTIONS, NUMPY_RULES
from xdsl_ext.execution.core.arrays import as_allocation, check_alive
from xdsl_ext.execution.core.machine import Machine, Options
from xdsl_ext.execution.core.rules import RULES
from xdsl_ext.execution.core.rules.outside import from_xdsl, to_xdsl
from xdsl_ext.execution.core.rules.symbols import MAX_CALL_DEPTH, call, contents
from xdsl_ext.execution.core.staging import Jump, Stager
from xdsl_ext.execution.fast import FastStager
from xdsl_ext.execution.listening import ListeningStager

_F = TypeVar("_F", bound="_Functions")

_PYTHON_FRAMES_PER_CALL = 50

_UFUNC_BUFFER = 1024
"""NumPy copies the rows of a view that are shorter than its buffer, which is 8 times this."""


class _Functions(InterpreterFunctions):
    """xDSL's interpreter finds a method by the class of an op; `_implementing` adds those."""

    def __init__(self, options: Options):
        self._options = options
        self._signature = cache(lambda op: Signature(op, views=True))
        self._staged = cache(lambda op, machine, stager: stager.of(op, machine).alone(op))

    def machine(self, interpreter: Interpreter) -> Machine:
        plain = FastStager if self._options.fast_paths else Stager
        stager = ListeningStager if interpreter.listeners else plain
        machine: Machine = interpreter.get_data(
            type(self), "machine", lambda: Machine(interpreter, self._options, stager)
        )
        if machine.stager is not stager:
            machine.stager = stager
            machine.functions.clear()
        return machine

    @impl_callable(FuncOp)
    def call_function(
        self, interpreter: Interpreter, op: FuncOp, args: PythonValues
    ) -> PythonValues:
        machine, type = self.machine(interpreter), op.function_type
        if machine.thread.caller_is_outside:
            args = tuple(map(from_xdsl, args, type.inputs))
        with _running(op, machine):
            values, copies = self._signature(op).bind(args)
            try:
                results = tuple(call(machine, op, list(map(_entering, values, type.inputs))))
            finally:
                write_back(copies)
            for result in results:
                check_alive(result)
        return _for_caller(results, type.outputs, machine)

    def run_op(self, interpreter: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        results = self._run(interpreter, op, args)
        return _for_caller(results, op.result_types, self.machine(interpreter))

    def run_terminator(
        self, interpreter: Interpreter, op: Operation, args: PythonValues
    ) -> tuple[TerminatorValue, PythonValues]:
        outcome, machine = self._run(interpreter, op, args), self.machine(interpreter)
        if isinstance(outcome, Jump):
            block, values = outcome
            return Successor(block, _for_caller(values, block.arg_types, machine)), ()
        return ReturnedValues(_for_caller(outcome, op.operand_types, machine)), ()

    def _run(self, interpreter: Interpreter, op: Operation, args: PythonValues) -> Any:
        with _running(op, machine := self.machine(interpreter)):
            reads, run = self._staged(op, machine, machine.stager)
            values = *args, *interpreter.get_values(reads[len(args) :])
            return run(*(from_xdsl(value, read.type) for value, read in zip(values, reads)))


class NumPyFunctions(_Functions):
    """The NumPy engine, for `Interpreter.register_implementations`.

    `call_op` runs a function and `run_op` a single op, on NumPy scalars and arrays. An op without a
    rule goes to whatever else is registered. Without `fast_paths`, and while the interpreter has
    listeners, every loop and structured op runs one iteration after another.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        load_extensions()
        loaders = Universe.get_multiverse().all_dialects
        names = {name.partition(".")[0] for name in RULES} & loaders.keys()
        op_types = {op_type for name in names for op_type in loaders[name]().operations}
        return super().__new__(_implementing(cls, op_types | NUMPY_RULES.keys()))

    def __init__(
        self,
        *,
        externals: Mapping[str, Callable[..., Any]] | None = None,
        fast_paths: bool = True,
    ):
        super().__init__(Options(externals or {}, fast_paths=fast_paths))


def _implementing(base: type[_F], op_types: Iterable[type[Operation]]) -> type[_F]:
    """A subclass with a method for each of these classes of op that has a rule."""
    known = (kind for kind in op_types if kind.name in RULES or kind in NUMPY_RULES)
    methods = {f"method_{n}": _method(kind) for n, kind in enumerate(known)}
    return register_impls(cast(type[_F], type(base.__name__, (base,), methods)))


def _for_caller(
    values: Sequence[Any], types: Iterable[Attribute], machine: Machine
) -> PythonValues:
    """An op of another package that runs its regions gets values of xDSL's kinds."""
    return tuple(map(to_xdsl, values, types) if machine.thread.caller_is_outside else values)


def _entering(value: Any, type: Attribute) -> Any:
    """A tensor is made read-only, which keeps the program from updating it in place."""
    if isinstance(type, MEMREFS):
        return as_allocation(value, type)
    return read_only(value) if isinstance(value, np.ndarray) else value


def _method(kind: type[Operation]) -> Callable[..., Any]:
    if kind.has_trait(IsTerminator):
        return impl_terminator(kind)(_Functions.run_terminator)
    return impl(kind)(_Functions.run_op)


class _RaisedLimit:
    """Python's recursion limit is shared by all threads, and it aborts one that is far past it.

    So the first to enter raises it, and the last to leave puts it back.
    """

    def __init__(self, limit: int):
        self._limit, self._usual, self._inside, self._lock = limit, 0, 0, RLock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: setattr(self, "_lock", RLock()))

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._usual = sys.getrecursionlimit()
                sys.setrecursionlimit(max(self._usual, self._limit))
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                sys.setrecursionlimit(self._usual)


_DEEP_RECURSION = _RaisedLimit(MAX_CALL_DEPTH * _PYTHON_FRAMES_PER_CALL)


@contextmanager
def _running(op: Operation, machine: Machine) -> Generator[None]:
    """Overflow and NaN are defined behaviour, and the call depth has a limit of its own."""
    try:
        with _DEEP_RECURSION, np.errstate(all="ignore"), machine.called_from(outside=False):
            np.setbufsize(_UFUNC_BUFFER)
            yield
    except FAILURES as failure:
        raise located(op, failure) from failure


class Function:
    """Runs the module as it was when this was made. Globals last from one call to the next.

    Without `clone` it runs the module itself, which must then stay as it is.
    """

    def __init__(self, module: ModuleOp, name: str, options: Options, *, clone: bool = True):
        if clone:
            module = module.clone()
            number_elided(module)
        self._interpreter = Interpreter(module, file=options.output)
        self._op = op = entry_function(self._interpreter.module, name)
        load_extensions()
        ours = _implementing(_Functions, set(map(type, module.walk())))(options)
        for functions in (*INTERPRETER_FUNCTIONS, ours):
            self._interpreter.register_implementations(functions, override=True)
        self._machine = ours.machine(self._interpreter)
        self.argument_types: tuple[Attribute, ...] = op.function_type.inputs.data
        self.result_types: tuple[Attribute, ...] = op.function_type.outputs.data

    def results(self, *arguments: Any) -> tuple[Any, ...]:
        """Call the function, for a tuple however many results it has."""
        return self._interpreter.call_op(self._op, arguments)

    def __call__(self, *arguments: Any) -> Any:
        return returned(self.results(*arguments))

    @property
    def is_in_parallel_loop(self) -> bool:
        """Whether the running op is inside one. That is known only if races are detected."""
        return self._machine.races is not None and self._machine.races.is_watching

    def mutable_globals(self) -> dict[str, Array]:
        """What each holds now, by name."""
        return {
            cast(StringAttr, op.properties["sym_name"]).data: contents(self._machine, op)
            for op in self._interpreter.module.ops
            if is_mutable_global(op)
        }
