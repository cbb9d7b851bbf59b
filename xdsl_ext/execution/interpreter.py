"""The backend as `InterpreterFunctions` for xDSL's `Interpreter`."""

import sys
from collections.abc import Generator
from contextlib import contextmanager

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.interpreter import (
    Interpreter,
    InterpreterFunctions,
    PythonValues,
    impl_callable,
    register_impls,
)
from xdsl.ir import Operation

from xdsl_ext.diagnostics import op_error
from xdsl_ext.execution import rules as rules
from xdsl_ext.execution.arguments import passing
from xdsl_ext.execution.buffers import check_alive
from xdsl_ext.execution.calls import MAX_CALL_DEPTH, call
from xdsl_ext.execution.errors import ExecutionError, Fault
from xdsl_ext.execution.machine import Machine, Options

_PYTHON_FRAMES_PER_CALL = 50

_SEEING_LAYOUT = frozenset(
    f"memref.{name}"
    for name in (
        "collapse_shape",
        "extract_strided_metadata",
        "reinterpret_cast",
        "reshape",
        "view",
    )
)


@contextmanager
def _running(op: Operation) -> Generator[None]:
    """Overflow and NaN are defined behaviour, and the call depth has a limit of its own."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, MAX_CALL_DEPTH * _PYTHON_FRAMES_PER_CALL))
    try:
        with np.errstate(all="ignore"):
            yield
    except Fault as fault:
        raise ExecutionError(op_error(op, str(fault))) from fault
    finally:
        sys.setrecursionlimit(limit)


@register_impls
class NumPyFunctions(InterpreterFunctions):
    """Calls functions on NumPy values. Ops that it does not know go back to the interpreter."""

    def __init__(self, interpreter: Interpreter, options: Options):
        self.machine = Machine(interpreter, options)
        self._sees_layout = any(op.name in _SEEING_LAYOUT for op in interpreter.module.walk())

    @impl_callable(FuncOp)
    def call_function(self, _: Interpreter, op: FuncOp, args: PythonValues) -> PythonValues:
        with _running(op), passing(args, op.function_type.inputs.data, self._sees_layout) as values:
            results = tuple(call(self.machine, op, values))
            for result in results:
                check_alive(result)
            return results
