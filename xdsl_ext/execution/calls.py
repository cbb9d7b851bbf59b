"""Calling a function of the program, or the Python function behind a declaration."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.func import FuncOp
from xdsl.utils.exceptions import InterpretationError

from xdsl_ext.calling.errors import Unsupported
from xdsl_ext.calling.externals import call_external, runner_library, undefined
from xdsl_ext.calling.signature import DistinctArguments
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
    distinct = DistinctArguments.of(function)

    def run(arguments: Sequence[Any]) -> Sequence[Any]:
        if distinct and machine.frames:  # the signature has checked the outermost call
            distinct.check(arguments)
        frame: Frame = {}
        machine.frames.append(frame)
        try:
            return body(frame, arguments)
        finally:
            machine.frames.pop()

    return run


def _external(machine: Machine, function: FuncOp) -> Callable[[Sequence[Any]], Sequence[Any]]:
    name, interpreter = function.sym_name.data, machine.interpreter

    def registered(*arguments: Any) -> tuple[Any, ...]:
        try:
            return interpreter.call_external(name, function, arguments)
        except InterpretationError as error:
            raise undefined(function) from error

    python = {**runner_library(interpreter.file), **machine.options.externals}.get(name, registered)

    def run(arguments: Sequence[Any]) -> Sequence[Any]:
        for argument in arguments:
            check_alive(argument)
        if machine.options.trace:
            machine.options.trace(function, arguments)
        return call_external(function, python, arguments)

    return run
