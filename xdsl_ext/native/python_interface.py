"""The code through which Python calls a program, and the program calls Python."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from llvmlite import ir
from xdsl.dialects import func
from xdsl.dialects.builtin import FunctionType, VectorType
from xdsl.ir import Attribute, Operation

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.dtypes import MEMREFS, TENSORS
from xdsl_ext.calling.errors import Unsupported
from xdsl_ext.native.builder import I1, I8, I64, PTR, WORD, Builder, Value, bits_in
from xdsl_ext.native.emitter.core import Emitter, Interface, Program
from xdsl_ext.native.emitter.functions import call_from_outside, run_call
from xdsl_ext.native.emitter.memory import cloned, permanent
from xdsl_ext.native.emitter.values import (
    Memref,
    Native,
    leaf_types,
    leaves,
    load_numbers,
    stored_type,
    to_memory,
)
from xdsl_ext.native.frames import offsets
from xdsl_ext.native.runtime.state import Call, Thread, ask_host

ENTRY = "entry"
"""`i1 (Call*)`. The frame of the arguments and then the results follows the `Call`."""


class Request(NamedTuple):
    """What Python runs: a print, or a call to an external function."""

    op: Operation
    callee: str | None
    inputs: Sequence[Attribute]
    outputs: Sequence[Attribute]


class PythonInterface(Interface):
    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.imports: dict[str, Array] = {}
        """The memory of each global, by its symbol."""

    def new_global(self, symbol: str, module: Any, contents: Array) -> Any:
        self.imports[symbol] = contents
        return ir.GlobalVariable(module, ir.ArrayType(I8, 0), symbol)

    def emit_entry(self, program: Program, op: func.FuncOp) -> None:
        b, type = program.new_function([PTR]), _passable(op)
        e, frame = Emitter(program, b, Thread(b.arguments[0]), op), b.arguments[1]
        results = call_from_outside(e, op, _read_frame(e, frame, type.inputs.data))
        _write_frame(frame.offset(offsets(type.inputs)[-1]), results, type.outputs.data)
        e.finish()

        outer = Builder(program.llvm, ENTRY, I1, [PTR])
        (call,) = outer.arguments
        outer.leave(run_call(e, Call(call), call.offset(Call.WORDS, I64)))

    def call_external(
        self, op: func.FuncOp, e: Emitter, arguments: Sequence[Native]
    ) -> list[Native]:
        type, written = _passable(op), e.program.lowered.declared[op.sym_name.data].function_type
        request = Request(e.op, op.sym_name.data, type.inputs.data, type.outputs.data)
        results = self._ask(e, request, arguments)
        for n, (value, kind) in enumerate(zip(results, written.outputs)):
            if isinstance(value, Memref):
                value = replace(value, allocation=permanent(e))
                # What was a tensor is the program's to write and to free.
                results[n] = cloned(e, value, value.element) if isinstance(kind, TENSORS) else value
        return results

    def print(self, op: Operation, e: Emitter) -> None:
        self._ask(
            e, Request(op, None, op.operand_types, ()), [e[operand] for operand in op.operands]
        )

    def _ask(self, e: Emitter, request: Request, values: Sequence[Native]) -> list[Native]:
        """Python reads the values from a frame, and writes its results after them."""
        self.requests.append(request)
        ends = offsets([*request.inputs, *request.outputs])
        frame = e.b.stack(I64, ends[-1] // WORD + 1)
        _write_frame(frame, values, request.inputs)
        e.propagate(ask_host(e.b, e.thread.pointer, len(self.requests) - 1, frame))
        return _read_frame(e, frame.offset(ends[len(request.inputs)]), request.outputs)


def _passable(op: func.FuncOp) -> FunctionType:
    type = op.function_type
    if any(isinstance(each, FunctionType) for each in (*type.inputs, *type.outputs)):
        raise Unsupported("cannot pass a function to or from Python")
    return type


def _write_frame(frame: Value, values: Sequence[Native], types: Sequence[Attribute]) -> None:
    for value, type, offset in zip(values, types, offsets(types)):
        for leaf in leaves(value):
            if isinstance(type, MEMREFS):
                leaf = leaf if leaf.type == PTR else leaf.resize(I64, signed=False)
            else:
                leaf = to_memory(leaf, type)
            frame.offset(offset).store(leaf, align=1)
            offset += max(leaf.lanes, 1) * bits_in(leaf.element) // 8


def _read_frame(e: Emitter, frame: Value, types: Sequence[Attribute]) -> list[Native]:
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
        values.append(e.assemble(type, read))
    return values
