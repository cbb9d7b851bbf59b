"""The backend as `InterpreterFunctions` for xDSL's `Interpreter`."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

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

from xdsl_ext.calling.arrays import Array, read_only
from xdsl_ext.calling.constants import is_mutable_global, number_elided
from xdsl_ext.calling.dtypes import MEMREFS
from xdsl_ext.calling.errors import FAILURES, located
from xdsl_ext.calling.signature import Signature, entry_function, write_back
from xdsl_ext.execution.core.arrays import as_allocation, check_alive
from xdsl_ext.execution.core.machine import Machine, Options
from xdsl_ext.execution.core.rules import RULES
from xdsl_ext.execution.core.rules.symbols import MAX_CALL_DEPTH, call, contents
from xdsl_ext.execution.core.scalars.table import MEANINGS
from xdsl_ext.execution.core.staging import Jump, Stager
from xdsl_ext.execution.fast import FastStager

_PYTHON_FRAMES_PER_CALL = 50

_UFUNC_BUFFER = 1024
"""NumPy copies the rows of a view that are shorter than its buffer, which is 8 times this."""


def register(interpreter: Interpreter, options: Options) -> Machine:
    """Let an interpreter run the ops of its module on NumPy scalars and arrays.

    `call_op` runs a whole function in staged form, and `run_op` a single op. An op that has no
    rule here goes back to the interpreter, to whatever else has been registered with it.
    """
    # The interpreter dispatches by class, and rules go by name.
    ops = interpreter.module.walk()
    kinds = {type(op) for op in ops if op.name in RULES or op.name in MEANINGS}
    namespace = {f"method_{n}": _method(kind) for n, kind in enumerate(kinds)}
    functions = register_impls(type("NumPyFunctions", (_Functions,), namespace))
    machine = Machine(interpreter, options, FastStager if options.fast_paths else Stager)
    interpreter.register_implementations(functions(machine), override=True)
    return machine


class _Functions(InterpreterFunctions):
    def __init__(self, machine: Machine):
        self._machine = machine
        self._signature = cache(lambda op: Signature(op, views=True))
        self._staged = cache(lambda op: machine.stager.of(op, machine).alone(op))

    @impl_callable(FuncOp)
    def call_function(self, _: Interpreter, op: FuncOp, args: PythonValues) -> PythonValues:
        with _running(op):
            values, copies = self._signature(op).bind(args)
            try:
                results = tuple(
                    call(self._machine, op, list(map(_entering, values, op.function_type.inputs)))
                )
            finally:
                write_back(copies)
            for result in results:
                check_alive(result)
            return results

    def run_op(self, interpreter: Interpreter, op: Operation, args: PythonValues) -> PythonValues:
        with _running(op):
            reads, run = self._staged(op)
            return run(*args, *interpreter.get_values(reads[len(args) :]))

    def run_terminator(
        self, interpreter: Interpreter, op: Operation, args: PythonValues
    ) -> tuple[TerminatorValue, PythonValues]:
        outcome = self.run_op(interpreter, op, args)
        if isinstance(outcome, Jump):
            return Successor(outcome.block, tuple(outcome.arguments)), ()
        return ReturnedValues(outcome), ()


def _entering(value: Any, type: Attribute) -> Any:
    """A tensor is made read-only, which keeps the program from updating it in place."""
    if isinstance(type, MEMREFS):
        return as_allocation(value, type)
    return read_only(value) if isinstance(value, np.ndarray) else value


def _method(kind: type[Operation]) -> Callable[..., Any]:
    if kind.has_trait(IsTerminator):
        return impl_terminator(kind)(_Functions.run_terminator)
    return impl(kind)(_Functions.run_op)


@contextmanager
def _running(op: Operation) -> Generator[None]:
    """Overflow and NaN are defined behaviour, and the call depth has a limit of its own."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, MAX_CALL_DEPTH * _PYTHON_FRAMES_PER_CALL))
    try:
        with np.errstate(all="ignore"):
            np.setbufsize(_UFUNC_BUFFER)
            yield
    except FAILURES as failure:
        raise located(op, failure) from failure
    finally:
        sys.setrecursionlimit(limit)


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
        self._machine = register(self._interpreter, options)
        self.argument_types: tuple[Attribute, ...] = op.function_type.inputs.data
        self.result_types: tuple[Attribute, ...] = op.function_type.outputs.data

    def results(self, *arguments: Any) -> tuple[Any, ...]:
        """Call the function, for a tuple however many results it has."""
        return self._interpreter.call_op(self._op, arguments)

    def __call__(self, *arguments: Any) -> Any:
        results = self.results(*arguments)
        return None if not results else results[0] if len(results) == 1 else results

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
