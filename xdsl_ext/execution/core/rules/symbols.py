"""Calls, and the globals of `memref` and `ml_program`, which last from call to call."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from xdsl.dialects import func
from xdsl.dialects.builtin import SymbolRefAttr, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.traits import SymbolTable
from xdsl.utils.exceptions import InterpretationError

from xdsl_ext.calling.arrays import Array, read_only
from xdsl_ext.calling.constants import is_mutable_global
from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.calling.errors import Fault, Unsupported
from xdsl_ext.calling.externals import call_external, runner_library, undefined
from xdsl_ext.calling.layouts import with_layout
from xdsl_ext.calling.signature import DistinctArguments
from xdsl_ext.dialects.func import CallIndirectOp, ConstantOp
from xdsl_ext.execution.core.arrays import check_alive, overwrite
from xdsl_ext.execution.core.machine import Frame, Machine
from xdsl_ext.execution.core.shapes import shape_of
from xdsl_ext.execution.core.staging import Stager, rule
from xdsl_ext.execution.core.steps import Staged

MAX_CALL_DEPTH = 1000
_Op = TypeVar("_Op", bound=Operation)


def lookup(user: Operation, name: SymbolRefAttr, kind: type[_Op]) -> _Op:
    if not isinstance(found := SymbolTable.lookup_symbol(user, name), kind):
        raise Fault(f"refers to {name}, which is not defined")
    return found


@rule("func.call", variadic=True)
def direct_call(op: func.CallOp, stager: Stager) -> Staged:
    machine, arguments = stager.machine, stager.read_only_if_live(op, op.arguments)
    callee = lookup(op, op.callee, func.FuncOp)
    return lambda frame: call(machine, callee, arguments(frame))


@rule("func.constant")
def constant(op: ConstantOp, stager: Stager) -> Staged:
    function = lookup(op, op.value, func.FuncOp)
    return lambda _: function


@rule("func.call_indirect", variadic=True)
def indirect_call(op: CallIndirectOp, stager: Stager) -> Staged:
    callee, arguments = stager.read(op.callee), stager.read_only_if_live(op, op.arguments)
    return lambda frame: call(stager.machine, callee(frame), arguments(frame))


def call(machine: Machine, function: FuncOp, arguments: Sequence[Any]) -> Sequence[Any]:
    """The callee may overwrite writeable tensors, and returns tensors that nothing else sees."""
    if len(machine.thread.frames) >= MAX_CALL_DEPTH:
        raise Unsupported(f"is past the limit of {MAX_CALL_DEPTH} nested calls")
    if function not in machine.functions:
        stage = _external if function.is_declaration else _defined
        machine.functions[function] = stage(machine, function)
    return machine.functions[function](arguments)


def _defined(machine: Machine, function: FuncOp) -> Callable[[Sequence[Any]], Sequence[Any]]:
    body = machine.stager.of(function, machine).region(function.body)
    distinct = DistinctArguments.of(function)

    def run(arguments: Sequence[Any]) -> Sequence[Any]:
        if distinct and machine.thread.frames:  # the signature has checked the outermost call
            distinct.check(arguments)
        frame: Frame = {}
        machine.thread.frames.append(frame)
        try:
            return body(frame, arguments)
        finally:
            machine.thread.frames.pop()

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


def contents(machine: Machine, op: Operation) -> Array:
    """The array of a global, which is made at its first use."""
    if op not in machine.globals:
        type = op.properties["type"]
        initial = op.properties.get("initial_value") or op.properties.get("value")
        if initial is None or isinstance(initial, UnitAttr):
            array = machine.uninitialised(shape_of(type), dtype_of(type))
        else:
            array = machine.constant(initial).copy()
        array = with_layout(array, type)
        machine.globals.setdefault(op, array if is_mutable_global(op) else read_only(array))
    return machine.globals[op]


def _contents(op: Operation, stager: Stager) -> Array:
    (name,) = (each for each in op.properties.values() if isinstance(each, SymbolRefAttr))
    return contents(stager.machine, lookup(op, name, Operation))


@rule("memref.get_global", "ml_program.global_load_const")
def get_global(op: Operation, stager: Stager) -> Staged:
    array = _contents(op, stager)
    return lambda _: array


@rule("ml_program.global_load")
def global_load(op: Operation, stager: Stager) -> Staged:
    array = _contents(op, stager)
    races = stager.machine.races

    def run(_: Frame) -> Array:
        if races:
            races.read(op, array)
        return array.copy()

    return run


@rule("ml_program.global_store")
def global_store(op: Operation, stager: Stager) -> Staged:
    array, races = _contents(op, stager), stager.machine.races

    def run(value: Array) -> None:
        if races:
            races.write(op, array)
        overwrite(array, value)

    return stager.apply(run, *op.operands)
