"""The Python functions behind declarations, and those of MLIR's runner library."""

import time
from collections.abc import Callable, Sequence
from typing import IO, Any

import numpy as np
from xdsl.dialects.builtin import StringAttr, VectorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.dtypes import TENSORS
from xdsl_ext.calling.errors import Fault, Unsupported
from xdsl_ext.calling.values import as_value
from xdsl_ext.dialects.vector import PunctuationAttr

_PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}
_ELEMENTS = ("I8", "I16", "I32", "I64", "Ind", "F16", "BF16", "F32", "F64")


def call_external(
    declaration: FuncOp, python: Callable[..., Any], arguments: Sequence[Any]
) -> list[Any]:
    """The results of a Python function, checked against the types of the declaration."""
    name, type = declaration.sym_name.data, declaration.function_type
    returned = python(*map(_detached, arguments, type.inputs))
    results = returned if isinstance(returned, tuple) else () if returned is None else (returned,)
    if len(results) != len(type.outputs):
        raise Fault(f"expects {len(type.outputs)} results from @{name}, got {len(results)}")
    return [
        _detached(as_value(result, output, f"result {n} of @{name}"), output)
        for n, (result, output) in enumerate(zip(results, type.outputs))
    ]


def _detached(value: Any, type: Attribute) -> Any:
    """Python may keep or change an array, so tensors and vectors cross as copies."""
    return value.copy() if isinstance(type, TENSORS | VectorType) else value


def undefined(declaration: FuncOp) -> Unsupported:
    name = declaration.sym_name.data
    return Unsupported(f"needs an external function for @{name}, which has no body")


def runner_library(output: IO[str] | None = None) -> dict[str, Callable[..., Any]]:
    """The functions that exported models call, which print to `output` or the standard output."""

    def printing(text: Callable[..., str]) -> Callable[..., None]:
        return lambda *values: print(text(*values), end="", file=output)

    return {
        "rtclock": time.time,
        "printNewline": printing(lambda: "\n"),
        **{f"print{name}": printing(spell) for name in ("I64", "F32", "F64")},
        **{f"printMemref{name}": printing(_spell_memref) for name in _ELEMENTS},
    }


def printed(op: Operation, values: Sequence[Any]) -> str:
    """The text of a `vector.print`."""
    text, mark = op.properties.get("stringLiteral"), op.properties.get("punctuation")
    end = _PUNCTUATION[mark.data if isinstance(mark, PunctuationAttr) else "newline"]
    return "".join(map(spell, values)) + (text.data if isinstance(text, StringAttr) else end)


def spell(value: Any) -> str:
    """A number or a vector as MLIR's compiled code prints it."""
    if value.ndim:
        return f"( {', '.join(map(spell, value))} )"
    return str(int(value)) if value.dtype.kind in "biu" else f"{float(value):g}"


def _spell_memref(array: Array) -> str:
    data = np.array2string(array, separator=", ", formatter={"all": spell})
    return f"Memref rank = {array.ndim} sizes = {list(array.shape)} data =\n{data}\n"
