"""A compiled function as bytes, from which another process calls it without the program.

The bytes are a `.npz` of the object code, the constants, and a description in JSON.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from io import BytesIO
from typing import Any

import numpy as np
from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    ArrayAttr,
    DictionaryAttr,
    FileLineColLoc,
    FunctionType,
    IntAttr,
    LocationAttr,
    StringAttr,
    UnitAttr,
    UnregisteredOp,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from xdsl_ext.calling import errors
from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.signature import NOALIAS, Copies, Signature
from xdsl_ext.compat.exact import ExactParser
from xdsl_ext.diagnostics import Source, location_of, name_of
from xdsl_ext.driver.context import new_context
from xdsl_ext.native.emitter import Arguments
from xdsl_ext.native.emitter.core import Check
from xdsl_ext.native.frames import aligned_copy
from xdsl_ext.native.function import Binary, Code, NativeFunction

_QUOTED = 1000
"""How much of a line is kept past an op, for messages. The rest is most often weights."""


def stored(function: NativeFunction) -> bytes | None:
    """None for a function that has globals to change, or that prints or calls Python."""
    binary, written = function.usual.binary, function.signature.function
    if binary.requests or function.mutable_globals():
        return None
    ends = defaultdict[tuple[Source, int], int](int)

    def place(op: Operation) -> tuple[str, int, int] | None:
        if not isinstance(at := location_of(op), FileLineColLoc):
            return None
        name, line, column = at.filename.data, at.line.data, at.column.data
        if line and isinstance(name, Source):
            ends[name, line] = max(ends[name, line], column + _QUOTED)
        return name, line, column

    description = {
        "name": written.sym_name.data,
        "place": place(written),
        "type": str(written.function_type),
        "noalias": [NOALIAS in marks.data for marks in written.arg_attrs or ()],
        "written": function.signature.written,
        "frame": str(binary.type),
        "checks": [
            (name_of(op), place(op), parts, fault.__name__) for op, parts, fault in binary.checks
        ],
        "lines": [(name, line, name.line(line)[:end]) for (name, line), end in ends.items()],
    }
    parts = {symbol: array.tobytes("A") for symbol, array in binary.imports.items()}
    parts |= {"code": binary.code, "description": json.dumps(description).encode()}
    arrays: Any = {name: np.frombuffer(data, np.uint8) for name, data in parts.items()}
    np.savez(archive := BytesIO(), allow_pickle=False, **arrays)
    return archive.getvalue()


class StoredFunction(NativeFunction):
    """It has the code for the usual call, and compiles again for arrays that overlap."""

    def __init__(self, data: bytes, threads: int, compile: Callable[[], NativeFunction]) -> None:
        self._compile = compile
        with np.load(BytesIO(data), allow_pickle=False) as archive:
            parts: dict[str, Array] = dict(archive)
        code, said = parts.pop("code").tobytes(), json.loads(parts.pop("description").tobytes())
        lines = defaultdict[str, dict[int, str]](dict)
        for name, line, text in said["lines"]:
            lines[name][line] = text
        sources = {name: _source(name, known) for name, known in lines.items()}

        def at(place: Sequence[Any] | None) -> LocationAttr:
            if place is None:
                return UNKNOWN_LOC
            name, line, column = place
            file = sources[name] if line in lines[name] else name
            return FileLineColLoc(StringAttr(file), IntAttr(line), IntAttr(column))

        kinds = {name: UnregisteredOp.with_name(name) for name in {c[0] for c in said["checks"]}}
        checks = [
            Check(kinds[name].create(location=at(place)), message, getattr(errors, fault))
            for name, place, message, fault in said["checks"]
        ]
        marks = (DictionaryAttr({NOALIAS: UnitAttr()} if on else {}) for on in said["noalias"])
        function = FuncOp(said["name"], _type(said["type"]), arg_attrs=ArrayAttr(marks))
        function.location = at(said["place"])
        imports = {symbol: aligned_copy(contents) for symbol, contents in parts.items()}
        binary = Binary(code, _type(said["frame"]), False, checks, (), imports)
        self._link(Signature(function, written=said["written"]), binary, (), threads, None)

    def mutable_globals(self) -> dict[str, Array]:
        return {}

    @cached_property
    def _compiled(self) -> NativeFunction:
        return self._compile()

    def _bind_in_place(self, arguments: Sequence[Any]) -> tuple[list[Any], Copies] | None:
        return self._compiled._bind_in_place(arguments)

    def _version(self, arguments: Arguments) -> Code:
        return self._compiled._version(arguments)


def _source(name: str, lines: dict[int, str]) -> Source:
    """The lines that are not known are empty."""
    return Source.of(name, "\n".join(lines.get(number + 1, "") for number in range(max(lines))))


def _type(text: str) -> FunctionType:
    return ExactParser(new_context(True), text, "<cache>").parse_function_type()
