"""The code through which C calls a program, and the program calls C, by MLIR's conventions.

`_mlir_ciface_NAME` takes numbers by value, and each memref as the address of its descriptor. It
returns a lone number. Any other results go into a structure whose address comes first.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from xdsl.dialects.builtin import FunctionType, IndexType, IntegerType, MemRefType, VectorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.dtypes import TENSORS
from xdsl_ext.calling.errors import Unsupported
from xdsl_ext.calling.externals import printed
from xdsl_ext.calling.layouts import strided_layout
from xdsl_ext.calling.uses import may_be_written
from xdsl_ext.dialects.interfaces import is_buffer
from xdsl_ext.native.builder import (
    F64,
    I1,
    I8,
    I32,
    I64,
    PTR,
    VOID,
    Builder,
    Type,
    Value,
    define_bytes,
    define_global,
)
from xdsl_ext.native.emitter.arithmetic import widen
from xdsl_ext.native.emitter.core import Emitter, Interface, Program
from xdsl_ext.native.emitter.functions import call_from_outside, fields, run_call
from xdsl_ext.native.emitter.memory import cloned, permanent
from xdsl_ext.native.emitter.overlap import require_apart, require_distinct_arguments
from xdsl_ext.native.emitter.values import Memref, Native, leaves, number_type, reach, to_memory
from xdsl_ext.native.runtime.memory import ALIGNMENT, recover_cache
from xdsl_ext.native.runtime.state import MAX_DETAILS, ROUTINES, Call, Thread
from xdsl_ext.native.runtime.threads import forget_workers

LAST_ERROR = "xdsl_ext_last_error"
_MESSAGE, _MESSAGE_BYTES = "xdsl_ext_message", 1024


def symbol_of(op: FuncOp) -> str:
    if not re.fullmatch(r"\w+", op.sym_name.data, re.ASCII):
        raise Unsupported("has a name that is no identifier in C")
    return f"_mlir_ciface_{op.sym_name.data}"


def returns_by_value(type: FunctionType) -> bool:
    return len(type.outputs) == 1 and not isinstance(type.outputs.data[0], MemRefType)


def _c_types(type: Attribute) -> list[Type]:
    """Of a number, or of the fields of a descriptor."""
    if isinstance(type, MemRefType):
        return [PTR, PTR, *[I64] * (1 + 2 * type.get_num_dims())]
    is_integer = isinstance(type, IntegerType) and type.bitwidth in (1, 8, 16, 32, 64)
    if is_integer or isinstance(type, IndexType) or type.name in ("f32", "f64"):
        return [number_type(type)]
    raise Unsupported(f"cannot pass the type {type} to or from C")


def _record(types: Sequence[Attribute]) -> Any:
    return ir.LiteralStructType([part for type in types for part in _c_types(type)])


def _prototype(type: FunctionType) -> tuple[Type, list[Type]]:
    parameters = [
        PTR if isinstance(each, MemRefType) else _c_types(each)[0] for each in type.inputs
    ]
    if returns_by_value(type):
        return _c_types(type.outputs.data[0])[0], parameters
    return VOID, [PTR] * bool(type.outputs) + parameters


def _extend_narrow_integers(function: Any) -> None:
    for value in (function.return_value, *function.args):
        if isinstance(value.type, ir.IntType) and value.type.width < 32:
            value.add_attribute("zeroext" if value.type == I1 else "signext")


def _read(e: Emitter, record: Value, types: Sequence[Attribute]) -> list[tuple[Native, Value]]:
    """Each value, with the pointer to free if it is a memref."""
    b, values = e.b, list[tuple[Native, Value]]()
    words = (address.load(part) for address, part in fields(record, _record(types)))
    for type in types:
        first = next(words)
        if not isinstance(type, MemRefType):
            values.append((first, first))
            continue
        base, offset, rank = next(words), next(words), type.get_num_dims()
        sizes, strides = ([next(words) for _ in range(rank)] for _ in range(2))
        e.require(b.all(size >= 0 for size in sizes), "has a negative size in the shape {}", sizes)
        zero, always = b.index(0), b.all(())
        view = Memref(
            type.element_type,
            base,
            offset,
            low=zero,
            high=zero,
            writable=always,
            allocation=permanent(e),
            generation=zero,
            rank=b.index(rank),
            sizes=sizes,
            strides=strides,
        )
        if not strided_layout(type):
            view = replace(view, base=base.offset(offset * view.itemsize), offset=zero)
        least, most = reach(sizes, strides, view.offset)
        is_empty = b.any(size.eq(0) for size in sizes)
        low, high = (is_empty.select(0, end * view.itemsize) for end in (least.min(0), most + 1))
        values.append((e.conform(replace(view, low=low, high=high), type), first))
    return values


def _write(record: Value, values: Sequence[Native], types: Sequence[Attribute]) -> None:
    """A memref's `allocation` is the pointer to free."""
    parts: list[Value] = []
    for value, type in zip(values, types):
        if not isinstance(value, Memref):
            parts += (to_memory(leaf, type) for leaf in leaves(value))
            continue
        # MLIR's code takes the offset from the type wherever that has one.
        layout = strided_layout(type)
        static = layout.get_offset() if layout else 0
        offset = value.offset if static is None else record.builder.index(static)
        base = value.base.offset((value.offset - offset) * value.itemsize)
        parts += [value.allocation, base, offset, *value.sizes, *value.strides]
    for part, (address, _) in zip(parts, fields(record, _record(types)), strict=True):
        address.store(part)


def _require_tensors_apart(e: Emitter, op: FuncOp, arguments: Sequence[Native]) -> None:
    """A tensor does not change, so it must not overlap a memref that is written."""
    types = e.program.lowered.declared[op.sym_name.data].function_type.inputs
    tensors = [n for n, type in enumerate(types) if isinstance(type, TENSORS)]
    buffers = (arg for arg in op.args if is_buffer(arg) and arg.index not in tensors)
    pairs = product(tensors, [arg.index for arg in buffers if may_be_written(arg)])
    require_apart(e, arguments, pairs, "has the tensor {} in the memory of argument {}")


def _emit_body(program: Program, op: FuncOp, parameters: Sequence[Type]) -> Emitter:
    """A function that takes the address for its results, and then the arguments as C gives them."""
    b, type = program.new_function([PTR, *parameters]), op.function_type
    e, (_, out, *passed) = Emitter(program, b, Thread(b.arguments[0]), op), b.arguments
    arguments = [
        _read(e, value, [each])[0][0] if isinstance(each, MemRefType) else value
        for value, each in zip(passed, type.inputs)
    ]
    require_distinct_arguments(e, op, arguments)
    _require_tensors_apart(e, op, arguments)
    results = call_from_outside(e, op, arguments)
    for n, value in enumerate(results):
        if isinstance(value, Memref):
            data = value.allocation
            results[n] = replace(value, allocation=data.eq(0).select(data, data.offset(-ALIGNMENT)))
    _write(out, results, type.outputs.data)
    e.finish()
    return e


class CInterface(Interface):
    def __init__(self, threads: int | None) -> None:
        """`threads` is None for as many as the machine that runs the code has cores."""
        self._threads = threads

    def new_global(self, symbol: str, module: Any, contents: Array) -> Any:
        variable = define_bytes(module, symbol, contents.tobytes())
        variable.align = ALIGNMENT
        return variable

    def emit_entry(self, program: Program, op: FuncOp) -> None:
        type, (result, parameters) = op.function_type, _prototype(op.function_type)
        b = Builder(program.llvm, symbol_of(op), result, parameters)
        _extend_narrow_integers(b.function)
        arguments = b.arguments[len(parameters) - len(type.inputs) :]
        # The caller may want a result in the descriptor of an argument, so it is stored last.
        record, call = _record(type.outputs.data), Call.on_stack(b)
        (out := b.stack(record)).store(b.wrap(ir.Constant(record, None)))
        cores = b.constant(os.sysconf_names["SC_NPROCESSORS_ONLN"], I32)
        call.threads = self._threads or (
            b.call("sysconf", I64, cores) if program.uses_threads else 1
        )
        run_call(_emit_body(program, op, [each.type for each in arguments]), call, out, *arguments)
        b.call("report", VOID, call.pointer)
        if len(parameters) > len(arguments):
            b.arguments[0].store(out.load(record))
        b.leave(None if result == VOID else out.load(result))

    def call_external(self, op: FuncOp, e: Emitter, arguments: Sequence[Native]) -> list[Native]:
        b, type, passed = e.b, op.function_type, list[Value]()
        for value, each in zip(arguments, type.inputs):
            if isinstance(value, Memref):
                descriptor = b.stack(_record([each]))
                _write(descriptor, [replace(value, allocation=b.constant(0, PTR))], [each])
                value = descriptor
            passed += leaves(value)
        result, parameters = _prototype(type)
        out = b.stack(_record(type.outputs.data))
        if len(parameters) > len(passed):
            passed.insert(0, out)
        returned = b.call(symbol_of(op), result, *passed)
        _extend_narrow_integers(returned.ll.callee)
        if result != VOID:
            return [returned]
        results: list[Native] = []
        written = e.program.lowered.declared[op.sym_name.data].function_type.outputs
        for (value, allocated), kind in zip(_read(e, out, type.outputs.data), written):
            if isinstance(value, Memref) and isinstance(kind, TENSORS):
                value = cloned(e, value, value.element)
                b.call("free", VOID, allocated)
            results.append(value)
        return results

    def print(self, op: Operation, e: Emitter) -> None:
        numbers: list[Value] = []
        for operand in op.operands:
            for row in leaves(e[operand]):
                row = to_memory(widen(row, operand.type), operand.type)
                row = row.cast("fpext", F64) if row.is_float else row.resize(I64)
                numbers += [row.lane(n) for n in range(row.lanes)] or [row]
        blanks = [
            np.zeros(t.get_shape() if isinstance(t, VectorType) else ()) for t in op.operand_types
        ]
        end, conversion = printed(op, []), "%g" if numbers and numbers[0].is_float else "%lld"
        text = printed(op, blanks).removesuffix(end).replace("0", conversion) + end.replace(
            "%", "%%"
        )
        e.b.call_variadic("printf", [e.b.string(text)], numbers)

    def finish(self, program: Program) -> None:
        """Add the runtime, and the messages of the checks. Objects share only the last error."""
        module = program.llvm
        for routine in ROUTINES:
            routine.define(module, "internal")
        _on_fork(module)
        buffer = define_bytes(module, _MESSAGE, bytes(_MESSAGE_BYTES))
        buffer.linkage, buffer.storage_class = "weak_odr", "thread_local"

        b = Builder(module, LAST_ERROR, PTR, [])
        b.function.linkage, message = "weak_odr", b.address_of(buffer)
        b.leave(message.load(I8).eq(0).select(b.constant(0, PTR), message))

        b = Builder(module, "report", VOID, [PTR])
        b.function.linkage, message, call = "internal", b.address_of(buffer), Call(b.arguments[0])
        message.store(b.constant(0, I8))
        for status, (op, parts, fault) in enumerate(program.checks, 1):
            heading = str(program.lowered.error(op, fault(""))).splitlines()[0]
            text = "".join(
                "%lld" if part is None else part.replace("%", "%%") for part in (heading, *parts)
            )
            with b.when(call.status.eq(status), rare=True):
                details = call.address(Call.details)
                numbers = [
                    details.offset(n % MAX_DETAILS, I64).load(I64) for n in range(parts.count(None))
                ]
                b.call_variadic(
                    "snprintf", [message, b.index(_MESSAGE_BYTES), b.string(text)], numbers
                )
        b.leave()


def _on_fork(module: Any) -> None:
    b = Builder(module, "prepare_for_fork", VOID, [])
    b.function.linkage, null = "internal", b.constant(0, PTR)
    for repair in (recover_cache, forget_workers):
        b.call("pthread_atfork", I32, null, null, repair.address(b))
    b.leave()
    entry = ir.Constant.literal_struct([I32(65535), b.address_of(b.function).ll, null.ll])
    define_global(module, "llvm.global_ctors", ir.Constant.literal_array([entry]), "appending")
