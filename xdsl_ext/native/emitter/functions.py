"""Functions, calls between them and to the host, and the entry point."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from llvmlite import ir
from xdsl.dialects import func
from xdsl.dialects.builtin import FunctionType, VectorType
from xdsl.ir import Attribute, Operation, SSAValue

from xdsl_ext.calling.dtypes import MEMREFS, TENSORS
from xdsl_ext.calling.errors import Fault, Unsupported
from xdsl_ext.calling.layouts import strided_layout
from xdsl_ext.dialects.func import CallIndirectOp, ConstantOp
from xdsl_ext.native.builder import I1, I32, I64, PTR, WORD, Builder, Value, bits_in
from xdsl_ext.native.emitter.control import emit_region
from xdsl_ext.native.emitter.core import Emitter, Program, Request, rule
from xdsl_ext.native.emitter.memory import cloned, permanent, require_alive
from xdsl_ext.native.emitter.values import (
    Memref,
    Native,
    assemble,
    leaf_types,
    leaves,
    load_numbers,
    stored_type,
    to_memory,
)
from xdsl_ext.native.frames import offsets
from xdsl_ext.native.runtime.memory import Allocation, free_all
from xdsl_ext.native.runtime.state import Call, Thread, ask_host, new_thread

ENTRY = "entry"
"""`i1 (Call*)`. The frame of the arguments and then the results follows the `Call`."""
MAX_CALL_DEPTH = 1000
_MAX_STACK_BYTES = 2 << 20
_CALL_WORK = 16


def emit_program(program: Program) -> None:
    lowered = program.lowered
    reached = dict.fromkeys([lowered.entry, *lowered.symbols.reached_from(lowered.entry)])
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
    _emit_entry(program)


def _leaf_types(types: Iterable[Attribute]) -> list[Any]:
    return [leaf for type in types for leaf in leaf_types(type)]


def _results_record(type: FunctionType) -> Any:
    return ir.LiteralStructType(_leaf_types(type.outputs))


def _fields(record: Value, type: Any) -> Iterable[tuple[Value, Any]]:
    b = record.builder
    for n, leaf in enumerate(type.elements):
        yield b.wrap(b.ir.gep(record.ll, [I32(0), I32(n)], source_etype=type)), leaf


def _emit_function(op: func.FuncOp, e: Emitter) -> None:
    """It takes the `Thread`, the address for its results, and then its arguments."""
    type, (_, out, *parts) = op.function_type, e.b.arguments
    remaining = iter(parts)
    arguments = [assemble(each, remaining) for each in type.inputs]
    e.is_recursive = _may_recur(e.program, op)
    if op is e.program.lowered.entry and not e.is_recursive and not op.is_declaration:
        arguments = [*map(lambda value, arg: _from_caller(e, value, arg), arguments, op.args)]
    if op.is_declaration:
        results = _call_external(op, e, arguments)
    else:
        results = emit_region(e, op.body, arguments, type.outputs)
    for leaf, (address, _) in zip(
        e.flatten(results, type.outputs), _fields(out, _results_record(type))
    ):
        address.store(leaf)
    e.finish()


def _from_caller(e: Emitter, value: Native, argument: SSAValue) -> Native:
    """What holds of an argument that only the caller outside passes."""
    if not isinstance(value, Memref):
        return value
    offset = value.offset if strided_layout(argument.type) else e.b.index(0)
    alias_class = e.program.outside_class(argument)
    return replace(value, offset=offset, writable=e.b.constant(True, I1), alias_class=alias_class)


def _may_recur(program: Program, function: Operation) -> bool:
    return program.has_indirect_calls or function in program.lowered.symbols.reached_from(function)


def _call(
    e: Emitter, callee: Value, type: FunctionType, arguments: Sequence[Native]
) -> list[Native]:
    out = e.b.stack(record := _results_record(type))
    e.propagate(e.b.call(callee, I1, e.thread.pointer, out, *e.flatten(arguments, type.inputs)))
    parts = (address.load(leaf) for address, leaf in _fields(out, record))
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
    results = _call(e, address, type, [e[argument] for argument in op.arguments])
    if recurs:
        thread.depth -= 1
    return results


@rule("func.constant")
def constant(op: ConstantOp, e: Emitter) -> Value:
    return e.b.address_of(e.program.functions[e.program.lowered.symbols.lookup(op, op.value)])


def _write_frame(frame: Value, values: Sequence[Native], types: Sequence[Attribute]) -> None:
    for value, type, offset in zip(values, types, offsets(types)):
        for leaf in leaves(value):
            if isinstance(type, MEMREFS):
                leaf = leaf if leaf.type == PTR else leaf.resize(I64, signed=False)
            else:
                leaf = to_memory(leaf, type)
            frame.offset(offset).store(leaf, align=1)
            offset += max(leaf.lanes, 1) * bits_in(leaf.element) // 8


def _read_frame(frame: Value, types: Sequence[Attribute]) -> list[Native]:
    values: list[Native] = []
    for type, offset in zip(types, offsets(types)):
        parts, start = leaf_types(type), frame.offset(offset)
        if isinstance(type, MEMREFS):
            words = (
                start.offset(n, I64).load(I64 if leaf == I1 else leaf)
                for n, leaf in enumerate(parts)
            )
            read = (word.resize(I1) if leaf == I1 else word for word, leaf in zip(words, parts))
        else:
            lanes = parts[0].count if isinstance(type, VectorType) else 0
            rows = (start.offset(n * lanes, stored_type(type)) for n in range(len(parts)))
            read = (load_numbers(row, type, lanes) for row in rows)
        values.append(assemble(type, read))
    return values


def _ask_host(
    e: Emitter,
    op: Operation,
    values: Sequence[Native],
    inputs: Sequence[Attribute],
    outputs: Sequence[Attribute],
) -> list[Native]:
    """The host reads the values from a frame, and writes its results after them."""
    e.program.requests.append(Request(op, inputs, outputs))
    ends = offsets([*inputs, *outputs])
    frame = e.b.stack(I64, ends[-1] // WORD + 1)
    _write_frame(frame, values, inputs)
    e.propagate(ask_host(e.b, e.thread.pointer, len(e.program.requests) - 1, frame))
    return _read_frame(frame.offset(ends[len(inputs)]), outputs)


@rule("vector.print")
def print_(op: Operation, e: Emitter) -> None:
    _ask_host(e, op, [e[operand] for operand in op.operands], op.operand_types, ())


def _call_external(op: func.FuncOp, e: Emitter, arguments: Sequence[Native]) -> list[Native]:
    type, written = op.function_type, e.program.lowered.declared[op.sym_name.data].function_type
    if any(isinstance(each, FunctionType) for each in (*type.inputs, *type.outputs)):
        raise e.program.lowered.error(op, Unsupported("cannot pass a function to or from Python"))
    for value in arguments:
        if isinstance(value, Memref):
            require_alive(e, value)
    results = _ask_host(e, op, arguments, type.inputs.data, type.outputs.data)
    for n, (value, kind) in enumerate(zip(results, written.outputs)):
        if isinstance(value, Memref):
            value = replace(value, allocation=permanent(e))
            # What was a tensor is the caller's to free.
            results[n] = cloned(e, value, value.element) if isinstance(kind, TENSORS) else value
    return results


def _emit_entry(program: Program) -> None:
    """The frame gives a memref no `allocation`. It gets back the memory that the caller now owns."""
    op, b = program.lowered.entry, program.new_function([PTR])
    e, type, frame = (
        Emitter(program, b, Thread(b.arguments[0]), op),
        op.function_type,
        b.arguments[1],
    )
    if any(isinstance(each, FunctionType) for each in (*type.inputs, *type.outputs)):
        raise program.lowered.error(op, Unsupported("cannot pass a function to or from Python"))
    arguments = [
        replace(value, allocation=Allocation.on_stack(b).pointer)
        if isinstance(value, Memref)
        else value
        for value in _read_frame(frame, type.inputs.data)
    ]
    results = _call(e, b.address_of(program.functions[op]), type, arguments)
    for value in results:
        if isinstance(value, Memref):
            require_alive(e, value)
    for n, value in enumerate(results):
        if isinstance(value, Memref):
            allocation = Allocation(value.allocation)
            results[n] = replace(value, allocation=allocation.data)
            allocation.data = 0
    _write_frame(frame.offset(offsets(type.inputs.data)[-1]), results, type.outputs.data)
    e.finish()

    outer = Builder(program.llvm, ENTRY, I1, [PTR])
    (call,) = outer.arguments
    thread = new_thread(outer, call, is_caller=True)
    succeeded = outer.call(
        outer.address_of(b.function), I1, thread.pointer, call.offset(Call.WORDS, I64)
    )
    free_all(outer, call)
    outer.leave(succeeded)
