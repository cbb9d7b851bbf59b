"""Compiling a program into files that a C program links, with no Python at run time."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.builtin import DYNAMIC_INDEX, UNKNOWN_LOC, MemRefType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.diagnostics import DiagnosticError, error
from xdsl_ext.native import jit
from xdsl_ext.native.c_interface import LAST_ERROR, CInterface, returns_by_value, symbol_of
from xdsl_ext.native.emitter import Arguments, Program, emit_program
from xdsl_ext.native.lowering import Lowered

FORMATS: dict[str, Callable[[Any, Any], bytes]] = {
    ".o": lambda module, machine: machine.emit_object(module),
    ".s": lambda module, machine: machine.emit_assembly(module).encode(),
    ".ll": lambda module, machine: str(module).encode(),
}
_C_TYPES = {"bool": "bool", "float32": "float", "float64": "double"}
_PROBE = """
import sys, llvmlite.binding as llvm
llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(sys.argv[1])
machine.emit_object(llvm.parse_assembly("define void @f() { ret void }"))
"""


def compile_to(
    suffix: str,
    module: ModuleOp,
    names: Sequence[str],
    cpu: str | None,
    threads: int | None,
    stand_ins: bool,
) -> tuple[bytes, str]:
    """The code of these functions in one of the `FORMATS`, and a header that declares them."""
    if cpu is not None:
        _check_cpu(cpu)
    interface = CInterface(threads)
    lowered = Lowered(module, names, stand_ins)
    emit_program(program := Program(lowered, interface, threads != 1, Arguments.OVERLAPPING))
    interface.finish(program)
    with jit.optimised(program.llvm, machine := jit.target_machine(cpu)) as optimised:
        return FORMATS[suffix](optimised, machine), _header(lowered)


def _check_cpu(cpu: str) -> None:
    """In another process, since LLVM ends the one in which it meets an unknown processor."""
    probe = subprocess.run([sys.executable, "-c", _PROBE, cpu], capture_output=True)
    if probe.returncode or probe.stderr:
        raise DiagnosticError(
            error(UNKNOWN_LOC, f"LLVM knows no processor '{cpu}' for this system")
        )


def _header(lowered: Lowered) -> str:
    externals = [op for op in lowered.used if isinstance(op, FuncOp) and op.is_declaration]
    types = [
        t
        for op in (*lowered.entries, *externals)
        for t in (*op.function_type.inputs, *op.function_type.outputs)
    ]
    descriptors = dict.fromkeys(_descriptor(type) for type in types if isinstance(type, MemRefType))
    sections = [
        "#pragma once\n\n#include <stdbool.h>\n#include <stdint.h>",
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        "/* Why this thread's last call failed, or NULL. A call that fails gives zeros. */\n"
        f"const char *{LAST_ERROR}(void);",
        *descriptors,
        "/* Call free() on `allocated` in each memref that a function gives. */",
        *map(_declaration, lowered.entries),
        *["/* Your program defines these. */"] * bool(externals),
        *map(_declaration, externals),
        "#ifdef __cplusplus\n}\n#endif",
    ]
    return "\n\n".join(sections) + "\n"


def _c_type(type: Attribute) -> str:
    """A float of 16 bits is held as its bits."""
    name = dtype_of(type).name
    if isinstance(type, MemRefType):
        return f"xdsl_ext_memref_{type.get_num_dims()}d_{name}"
    return "uint16_t" if "float16" in name else _C_TYPES.get(name, f"{name}_t")


def _descriptor(type: MemRefType) -> str:
    name, element, rank = _c_type(type), _c_type(type.element_type), type.get_num_dims()
    layout = f", sizes[{rank}], strides[{rank}]" * bool(rank)
    fields = f"  {element} *allocated, *aligned;\n  int64_t offset{layout};\n"
    guard = f"#ifndef {name.upper()}\n#define {name.upper()}"
    return f"{guard}\ntypedef struct {{\n{fields}}} {name};\n#endif"


def _declaration(op: FuncOp) -> str:
    type, symbol = op.function_type, symbol_of(op)
    parameters = [
        _variable(each, f"argument{n}", pointer=True) for n, each in enumerate(type.inputs)
    ]
    result, preamble = "void", ""
    if returns_by_value(type):
        result = _c_type(type.outputs.data[0])
    elif len(type.outputs) == 1:
        parameters.insert(0, _variable(type.outputs.data[0], "result", pointer=True))
    elif type.outputs:
        fields = "".join(
            f"  {_variable(each, f'result{n}')};\n" for n, each in enumerate(type.outputs)
        )
        preamble = f"typedef struct {{\n{fields}}} {symbol}_results;\n"
        parameters.insert(0, f"{symbol}_results *results")
    listed = ",".join(f"\n    {parameter}" for parameter in parameters) or "void"
    return f"{preamble}{result} {symbol}({listed});"


def _variable(type: Attribute, name: str, pointer: bool = False) -> str:
    if not isinstance(type, MemRefType):
        return f"{_c_type(type)} {name}"
    shape = "x".join("?" if size == DYNAMIC_INDEX else str(size) for size in type.get_shape())
    return f"{_c_type(type)} {'*' * pointer}{name}" + f" /* {shape} */" * bool(shape)
