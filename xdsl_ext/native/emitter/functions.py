"""Functions and the calls between them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from llvmlite import ir
from xdsl.dialects import func
from xdsl.dialects.builtin import FunctionType
from xdsl.ir import Attribute, Operation, SSAValue

from xdsl_ext.calling.errors import Fault, Unsupported
from xdsl_ext.calling.layouts import strided_layout
from xdsl_ext.dialects.func import CallIndirectOp, ConstantOp
from xdsl_ext.native.builder import I1, I32, I64, PTR, Builder, Value
from xdsl_ext.native.emitter.control import emit_region
from xdsl_ext.native.emitter.core import Emitter, Program, rule
from xdsl_ext.native.emitter.memory import require_alive
from xdsl_ext.native.emitter.overlap import require_distinct_arguments
from xdsl_ext.native.emitter.values import (
    Memref,
    Native,
    assemble,
    leaf_types,
)
from xdsl_ext.native.runtime.memory import Allocation
from xdsl_ext.native.runtime.state import Thread

MAX_CALL_DEPTH = 1000
_MAX_STACK_BYTES = 2 << 20
_CALL_WORK = 16


def emit_program(program: Program) -> None:
    lowered = program.lowered
    reached = dict.fromkeys([*lowered.entries, *lowered.used])
    functions = [op for op in reached if isinstance(op, func.FuncOp)]
    builders: list[Builder] = []
    for op in functions:
        try:
            _leaf_types(op.function_type.outputs)
            builders.append(program.new_function([PTR, *_leaf_types(op.function_type.inputs)]))
        except Fault as fault:
            raise lowered.error(op, fault) from None
        program.functions[op] = builders[-1].function
    for op, b in zip(functions, builders):
        _emit_function(op, Emitter(program, b, Thread(b.arguments[0]), op))
    for op in lowered.entries:
        _emit_entry(program, op)


def _leaf_types(types: Iterable[Attribute]) -> list[Any]:
    return [leaf for type in types for leaf in leaf_types(type)]


def _results_record(type: FunctionType) -> Any:
    return ir.LiteralStructType(_leaf_types(type.outputs))


def fields(record: Value, type: Any) -> Iterable[tuple[Value, Any]]:
    b = record.builder
    for n, leaf in enumerate(type.elements):
        yield b.wrap(b.ir.gep(record.ll, [I32(0), I32(n)], source_etype=type)), leaf


def _emit_function(op: func.FuncOp, e: Emitter) -> None:
    """It takes the `Thread`, the address for its results, and then its arguments."""
    type, (_, out, *parts) = op.function_type, e.b.arguments
    remaining = iter(parts)
    arguments = [assemble(each, remaining) for each in type.inputs]
    e.is_recursive = _may_recur(e.program, op)
    if op not in e.program.lowered.used and not op.is_declaration:
        arguments = [*map(lambda value, arg: _from_caller(e, value, arg), arguments, op.args)]
    if op in e.program.lowered.used:
        require_distinct_arguments(e, op, arguments)
    if op.is_declaration:
        results = _call_external(op, e, arguments)
    else:
        results = emit_region(e, op.body, arguments, type.outputs)
    for leaf, (address, _) in zip(
        e.flatten(results, type.outputs), fields(out, _results_record(type))
    ):
        address.store(leaf)
    e.finish()


def _call_external(op: func.FuncOp, e: Emitter, arguments: Sequence[Native]) -> list[Native]:
    require_all_alive(e, arguments)
    try:
        return e.program.interface.call_external(op, e, arguments)
    except Fault as fault:
        raise e.program.lowered.error(op, fault) from None


def _emit_entry(program: Program, op: func.FuncOp) -> None:
    try:
        program.interface.emit_entry(program, op)
    except Fault as fault:
        raise program.lowered.error(op, fault) from None


def require_all_alive(e: Emitter, values: Iterable[Native]) -> None:
    for value in values:
        if isinstance(value, Memref):
            require_alive(e, value)


def call_from_outside(e: Emitter, op: func.FuncOp, arguments: Sequence[Native]) -> list[Native]:
    """The `allocation` of each result is the data that the caller now owns, or null.

    The program may free an argument, which only marks it as freed.
    """
    b, given = e.b, list(arguments)
    for n, value in enumerate(given):
        if isinstance(value, Memref):
            given[n] = replace(value, allocation=Allocation.on_stack(b).pointer)
    results = call_function(e, b.address_of(e.program.functions[op]), op.function_type, given)
    require_all_alive(e, results)
    for n, value in enumerate(results):
        if isinstance(value, Memref):
            allocation = Allocation(value.allocation)
            results[n] = replace(value, allocation=allocation.data)
            allocation.data = 0
    return results


def _from_caller(e: Emitter, value: Native, argument: SSAValue) -> Native:
    """What holds of an argument that only the caller outside passes."""
    if not isinstance(value, Memref):
        return value
    offset = value.offset if strided_layout(argument.type) else e.b.index(0)
    alias_class = e.program.outside_class(argument)
    return replace(value, offset=offset, writable=e.b.constant(True, I1), alias_class=alias_class)


def _may_recur(program: Program, function: Operation) -> bool:
    return program.has_indirect_calls or function in program.lowered.symbols.reached_from(function)


def call_function(
    e: Emitter, callee: Value, type: FunctionType, arguments: Sequence[Native]
) -> list[Native]:
    out = e.b.stack(record := _results_record(type))
    e.propagate(e.b.call(callee, I1, e.thread.pointer, out, *e.flatten(arguments, type.inputs)))
    parts = (address.load(leaf) for address, leaf in fields(out, record))
    return [assemble(each, parts) for each in type.outputs]


@rule("func.call", "func.call_indirect")
def call(op: func.CallOp | CallIndirectOp, e: Emitter) -> list[Native]:
    b, program, thread = e.b, e.program, e.thread
    type = FunctionType.from_lists(op.arguments.types, op.result_types)
    if isinstance(op, func.CallOp):
        callee = program.lowered.symbols.lookup(op, op.callee)
        address, recurs = b.address_of(program.functions[callee]), _may_recur(program, callee)
        e.spend(sum(map(program.work.unpaid, callee.regions[0].blocks), _CALL_WORK))
    else:
        address, recurs = e.scalar(op.callee), True
        e.spend(_CALL_WORK)
    if recurs:
        # The `Thread` lies at the bottom of its own stack.
        used = thread.pointer.cast("ptrtoint", I64) - b.call("llvm.stacksave", PTR).cast(
            "ptrtoint", I64
        )
        message = f"is past the limit of {MAX_CALL_DEPTH} nested calls"
        e.require(thread.depth < MAX_CALL_DEPTH - 1, message, fault=Unsupported)
        e.require(abs(used) < _MAX_STACK_BYTES, "is nested too deeply", fault=Unsupported)
        thread.depth += 1
    results = call_function(e, address, type, [e[argument] for argument in op.arguments])
    if recurs:
        thread.depth -= 1
    return results


@rule("func.constant")
def constant(op: ConstantOp, e: Emitter) -> Value:
    return e.b.address_of(e.program.functions[e.program.lowered.symbols.lookup(op, op.value)])


@rule("vector.print")
def print_(op: Operation, e: Emitter) -> None:
    e.program.interface.print(op, e)
