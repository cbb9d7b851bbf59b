"""Calling a function of the program, or the Python function behind a declaration."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.builtin import VectorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute
from xdsl.utils.exceptions import InterpretationError

from xdsl_ext.calling.dtypes import TENSORS
from xdsl_ext.calling.errors import Fault, Unsupported
from xdsl_ext.calling.values import as_value
from xdsl_ext.execution.buffers import check_alive
from xdsl_ext.execution.machine import Frame, Machine
from xdsl_ext.execution.staging import Stager

MAX_CALL_DEPTH = 1000


def call(machine: Machine, function: FuncOp, arguments: Sequence[Any]) -> Sequence[Any]:
    """The callee may overwrite writeable tensors, and returns tensors that nothing else sees."""
    if len(machine.frames) >= MAX_CALL_DEPTH:
        raise Unsupported(f"is past the limit of {MAX_CALL_DEPTH} nested calls")
    if function not in machine.functions:
        stage = _external if function.is_declaration else _defined
        machine.functions[function] = stage(machine, function)
    return machine.functions[function](arguments)


def _defined(machine: Machine, function: FuncOp) -> Callable[[Sequence[Any]], Sequence[Any]]:
    body = Stager.of(function, machine).region(function.body)

    def run(arguments: Sequence[Any]) -> Sequence[Any]:
        frame: Frame = {}
        machine.frames.append(frame)
        try:
            return body(frame, arguments)
        finally:
            machine.frames.pop()

    return run


def _external(machine: Machine, function: FuncOp) -> Callable[[Sequence[Any]], Sequence[Any]]:
    name, types = function.sym_name.data, function.function_type.outputs.data
    python = machine.options.externals.get(name)

    def run(arguments: Sequence[Any]) -> Sequence[Any]:
        for argument in arguments:
            check_alive(argument)
        if python is None:
            try:
                results = machine.interpreter.call_external(name, function, tuple(arguments))
            except InterpretationError as error:
                message = f"needs an external function for @{name}, which has no body"
                raise Unsupported(message) from error
        else:
            returned = python(*_detached(arguments, function.function_type.inputs.data))
            results = (
                returned if isinstance(returned, tuple) else () if returned is None else (returned,)
            )
        if len(results) != len(types):
            raise Fault(f"expects {len(types)} results from @{name}, got {len(results)}")
        values = [
            as_value(result, type, f"result {n} of @{name}")
            for n, (result, type) in enumerate(zip(results, types, strict=True))
        ]
        return _detached(values, types)

    return run


def _detached(values: Sequence[Any], types: Sequence[Attribute]) -> list[Any]:
    """Python may keep or change an array, so tensors and vectors cross as copies."""
    pairs = zip(values, types, strict=True)
    return [v.copy() if isinstance(t, TENSORS | VectorType) else v for v, t in pairs]
