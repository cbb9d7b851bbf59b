"""Functions and the calls between them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from llvmlite import ir
from xdsl.dialects import func
from xdsl.dialects.builtin import FunctionType
from xdsl.ir import Attribute, Operation, SSAValue

from xdsl_ext.calling.errors import Fault, Unsupported
from xdsl_ext.calling.layouts import strided_layout
from xdsl_ext.calling.uses import may_be_written
from xdsl_ext.dialects.func import CallIndirectOp, ConstantOp
from xdsl_ext.native.builder import I1, I32, I64, PTR, WORD, Builder, Type, Value
from xdsl_ext.native.emitter.control import emit_region
from xdsl_ext.native.emitter.core import Emitter, Program, rule
from xdsl_ext.native.emitter.memory import require_alive, require_countable
from xdsl_ext.native.emitter.overlap import require_distinct_arguments
from xdsl_ext.native.emitter.values import (
    Memref,
    Native,
    leaf_types,
)
from xdsl_ext.native.runtime.memory import Allocation, free_all
from xdsl_ext.native.runtime.state import Call, Thread, new_thread

MAX_CALL_DEPTH = 1000
_STACK_MARGIN = 1 << 15
"""The bytes of stack for scalars, the C library and the host."""
_MAX_SPILLS = 1 << 18
"""The bytes of stack for vectors that do not fit in registers."""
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


def _leaf_types(types: Iterable[Attribute]) -> list[Type]:
    return [leaf for type in types for leaf in leaf_types(type)]


def _results_record(type: FunctionType) -> Type:
    return ir.LiteralStructType(_leaf_types(type.outputs))


def fields(record: Value, type: Type) -> Iterable[tuple[Value, Type]]:
    b = record.builder
    for n, leaf in enumerate(type.elements):
        yield b.wrap(b.ir.gep(record.ll, [I32(0), I32(n)], source_etype=type)), leaf


def _emit_function(op: func.FuncOp, e: Emitter) -> None:
    """It takes the `Thread`, the address for its results, and then its arguments."""
    type, (_, out, *parts) = op.function_type, e.b.arguments
    remaining = iter(parts)
    arguments = [e.assemble(each, remaining) for each in type.inputs]
    e.is_recursive = _may_recur(e.program, op)
    if op not in e.program.lowered.used and not op.is_declaration:
        arguments = [*map(lambda value, arg: _from_caller(e, value, arg), arguments, op.args)]
    if op in e.program.lowered.used:
        require_distinct_arguments(e, op, arguments)
    if op.is_declaration:
        results = _call_external(op, e, arguments)
    else:
        results = emit_region(e, op.body, arguments, type.outputs)
    addresses = (address for address, _ in fields(out, _results_record(type)))
    for address, leaf in zip(addresses, e.flatten(results, type.outputs)):
        address.store(leaf)
    e.finish()


def _call_external(op: func.FuncOp, e: Emitter, arguments: Sequence[Native]) -> list[Native]:
    require_all_alive(e, arguments)
    try:
        results = e.program.interface.call_external(op, e, arguments)
    except Fault as fault:
        raise e.program.lowered.error(e.op, fault) from None
    for value in results:
        if isinstance(value, Memref):
            require_countable(e, value.sizes)
    return results


def _emit_entry(program: Program, op: func.FuncOp) -> None:
    try:
        program.interface.emit_entry(program, op)
    except Fault as fault:
        raise program.lowered.error(op, fault) from None


def require_all_alive(e: Emitter, values: Iterable[Native]) -> None:
    for value in values:
        if isinstance(value, Memref):
            require_alive(e, value)


def run_call(body: Emitter, call: Call, *arguments: Value) -> Value:
    """Run a finished function if the stack has room for it, and free what it leaves."""
    program, outer = body.program, call.pointer.builder
    body.b.function.attributes.add("noinline")  # Its frame must come after the check.
    b = program.new_function([argument.type for argument in arguments])
    e = Emitter(program, b, Thread(b.arguments[0]), body.op)
    _require_stack(e, "needs more stack than its thread has left")
    e.propagate(b.call(b.address_of(body.b.function), I1, *b.arguments))
    e.finish()

    call.stack_needed = _STACK_MARGIN + program.stack_bytes + min(program.lanes * WORD, _MAX_SPILLS)
    thread = new_thread(outer, call.pointer, is_caller=True)
    succeeded = outer.call(outer.address_of(b.function), I1, thread.pointer, *arguments)
    free_all(outer, call.pointer)
    return succeeded


def _require_stack(e: Emitter, message: str) -> None:
    left = e.b.call("llvm.stacksave", PTR).cast("ptrtoint", I64) - e.thread.stack_end
    e.require(left.compare("ugt", Call(e.thread.call).stack_needed), message, fault=Unsupported)


def call_from_outside(e: Emitter, op: func.FuncOp, arguments: Sequence[Native]) -> list[Native]:
    """The `allocation` of each result is the data that the caller now owns, or null.

    The program may free an argument, which only marks it as freed.
    """
    b, given = e.b, list(arguments)
    for n, value in enumerate(given):
        if isinstance(value, Memref):
            require_countable(e, value.sizes)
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
    if not (strided_layout(argument.type) or e.program.has_any_strides):
        value = replace(value, offset=e.b.index(0))
    if may_be_written(argument):
        value = replace(value, writable=e.b.constant(True, I1))
    return replace(value, alias_class=e.program.outside_class(argument))


def _may_recur(program: Program, function: Operation) -> bool:
    return program.has_indirect_calls or function in program.lowered.symbols.reached_from(function)


def call_function(
    e: Emitter, callee: Value, type: FunctionType, arguments: Sequence[Native]
) -> list[Native]:
    out = e.b.stack(record := _results_record(type))
    e.propagate(e.b.call(callee, I1, e.thread.pointer, out, *e.flatten(arguments, type.inputs)))
    parts = (address.load(leaf) for address, leaf in fields(out, record))
    return [e.assemble(each, parts) for each in type.outputs]


@rule("func.call", "func.call_indirect")
def call(op: func.CallOp | CallIndirectOp, e: Emitter) -> list[Native]:
    b, program, thread = e.b, e.program, e.thread
    type = FunctionType.from_lists(op.arguments.types, op.result_types)
    arguments = [e[argument] for argument in op.arguments]
    if isinstance(op, func.CallOp):
        callee = program.lowered.symbols.lookup(op, op.callee)
        if isinstance(callee, func.FuncOp) and callee.is_declaration:
            return _call_external(callee, e, [*map(e.conform, arguments, type.inputs)])
        address, recurs = b.address_of(program.functions[callee]), _may_recur(program, callee)
        e.spend(sum(map(program.work.unpaid, callee.regions[0].blocks), _CALL_WORK))
    else:
        address, recurs = e.scalar(op.callee), True
        e.spend(_CALL_WORK)
    if recurs:
        message = f"is past the limit of {MAX_CALL_DEPTH} nested calls"
        e.require(thread.depth < MAX_CALL_DEPTH - 1, message, fault=Unsupported)
        _require_stack(e, "is nested too deeply")
        thread.depth += 1
    results = call_function(e, address, type, arguments)
    if recurs:
        thread.depth -= 1
    return results


@rule("func.constant")
def constant(op: ConstantOp, e: Emitter) -> Value:
    return e.b.address_of(e.program.functions[e.program.lowered.symbols.lookup(op, op.value)])


@rule("vector.print")
def print_(op: Operation, e: Emitter) -> None:
    e.program.interface.print(op, e)
