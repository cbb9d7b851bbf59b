"""A compiled function as a Python callable."""

import ctypes
import struct
from array import array
from collections.abc import Callable, Mapping, Sequence
from operator import call
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.dtypes import MEMREFS
from xdsl_ext.calling.errors import Fault, Unsupported
from xdsl_ext.calling.externals import call_external, printed, runner_library, undefined
from xdsl_ext.calling.layouts import has_layout, strided_layout, with_layout
from xdsl_ext.calling.signature import Signature, entry_function, write_back
from xdsl_ext.native import jit
from xdsl_ext.native.builder import WORD
from xdsl_ext.native.emitter import Program, emit_program
from xdsl_ext.native.frames import address_of, offsets, packer, unpacker
from xdsl_ext.native.lowering import Lowered
from xdsl_ext.native.python_interface import ENTRY, PythonInterface, Request
from xdsl_ext.native.runtime.memory import release
from xdsl_ext.native.runtime.python import python_host
from xdsl_ext.native.runtime.state import MAX_DETAILS, POLL, RAISED, Call

_HEADER = struct.Struct(f"3q{(Call.WORDS - 3) * WORD}x")
_restore_exception = ctypes.PYFUNCTYPE(None, *[ctypes.c_void_p] * 3)(
    ("PyErr_Restore", ctypes.pythonapi)
)


class _Code:
    """The machine code of a function, with what its failures and requests mean."""

    def __init__(self, lowered: Lowered, is_threaded: bool, has_distinct_arguments: bool) -> None:
        interface = PythonInterface()
        emit_program(program := Program(lowered, interface, is_threaded, has_distinct_arguments))
        self.checks, self.requests = program.checks, interface.requests
        imports = {symbol: address_of(data) for symbol, data in interface.imports.items()}
        self._library = jit.Library(program.llvm, [ENTRY], imports | jit.runtime())
        self.run = ctypes.CFUNCTYPE(ctypes.c_uint8, ctypes.c_void_p)(self._library[ENTRY])


class _Handed:
    """Memory that a call has handed over, which goes back to the runtime with its last array."""

    __slots__ = ("_address", "_release")

    def __init__(self, address: int, release: Callable[[int], None]) -> None:
        self._address, self._release = address, release

    def __del__(self) -> None:
        self._release(self._address)


class NativeFunction:
    """Runs the module as it was when this was made. Globals last from one call to the next."""

    def __init__(
        self,
        module: ModuleOp,
        name: str,
        threads: int,
        externals: Mapping[str, Callable[..., Any]],
        stand_ins: bool,
        poll: Callable[[], None] | None,
    ) -> None:
        """`poll` is called about ten times a second. It may raise to stop the program."""
        self._signature = Signature(written := entry_function(module, name))
        self.argument_types = written.function_type.inputs.data
        self._lowered = lowered = Lowered(module, [name], stand_ins)
        self._threads, self._poll = threads, poll
        self._externals = {**runner_library(), **externals}
        self._versions = {True: _Code(lowered, threads > 1, has_distinct_arguments=True)}
        """By whether the arguments are distinct. The other is compiled when a call needs it."""
        type = lowered.entries[0].function_type
        self._packers = [*map(packer, type.inputs)]
        starts = [Call.WORDS * WORD + at for at in offsets([*type.inputs, *type.outputs])]
        self._unpackers = [*zip(map(unpacker, type.outputs), starts[len(type.inputs) :])]
        self._room = bytes(starts[-1] - starts[len(type.inputs)])
        self._buffers = [n for n, each in enumerate(type.inputs) if isinstance(each, MEMREFS)]
        self._variables = list(lowered.variables.values())
        self._may_overlap = bool(self._signature.written or self._variables)
        self._host = jit.runtime()[python_host.name]
        self._release = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(jit.runtime()[release.name])

    def __call__(self, *arguments: Any) -> Any:
        results = self.results(*arguments)
        return None if not results else results[0] if len(results) == 1 else results

    def results(self, *arguments: Any) -> tuple[Any, ...]:
        """Call the function, for a tuple however many results it has."""
        values, copies = self._signature.bind(arguments)
        code = self._code_for(values) if self._may_overlap else self._versions[True]
        borrowed: list[Array] = []

        def serve(request: int, frame: int) -> None:
            if request != POLL:
                self._serve(code.requests[request], frame, borrowed)
            elif self._poll:
                self._poll()

        try:
            parts = [*map(call, self._packers, values)]
        except Fault as fault:
            raise self._lowered.error(self._lowered.entries[0], fault) from None
        header = _HEADER.pack(self._threads, self._host, id(serve))
        frame = array("B", b"".join([header, *parts, self._room]))
        try:
            if not code.run(frame.buffer_info()[0]) & 1:
                self._raise(code, frame)
        finally:
            if copies:
                write_back(copies)
        handed: dict[int, _Handed] = {}

        def owner(start: int, address: int) -> object:
            if address:
                handed[start] = _Handed(address, self._release)
            return handed.get(start) or (values, borrowed, self._lowered.globals)

        return tuple([unpack(frame, at, owner) for unpack, at in self._unpackers])

    def mutable_globals(self) -> dict[str, Array]:
        """What each holds now, by name."""
        return self._lowered.variables

    def _code_for(self, values: Sequence[Any]) -> _Code:
        written = [values[n] for n in self._signature.written] + self._variables
        arrays = [values[n] for n in self._buffers] + self._variables
        # Each array that is written overlaps itself, and so counts once.
        overlaps = sum(np.may_share_memory(a, b) for a in written for b in arrays if a.size)
        distinct = overlaps == sum(bool(a.size) for a in written)
        if distinct not in self._versions:
            self._versions[distinct] = _Code(self._lowered, self._threads > 1, distinct)
        return self._versions[distinct]

    def _raise(self, code: _Code, frame: Any) -> None:
        words = np.frombuffer(frame, np.int64, Call.WORDS).tolist()
        if (status := words[Call.status.word]) == RAISED:
            _restore_exception(*words[Call.exception.word :][:3])
        op, parts, fault = code.checks[status - 1]
        numbers = iter(words[Call.details.word :][:MAX_DETAILS])
        message = "".join(str(next(numbers, "?")) if part is None else part for part in parts)
        raise self._lowered.error(op, fault(message))

    def _serve(self, request: Request, address: int, borrowed: list[Array]) -> None:
        """Python may keep an array for longer than its buffer lasts, so it gets copies."""
        op, inputs, outputs = request
        starts = offsets([*inputs, *outputs])
        frame = (ctypes.c_char * starts[-1]).from_address(address)
        views = [unpacker(type)(frame, at, lambda *_: None) for type, at in zip(inputs, starts)]
        if not isinstance(op, FuncOp):
            print(printed(op, views), end="")
            return
        declared = self._lowered.declared[op.sym_name.data]
        copies = [view.copy() for view in views]
        try:
            if (python := self._externals.get(op.sym_name.data)) is None:
                raise undefined(declared)
            results = call_external(declared, python, copies)
            if any(np.may_share_memory(a, b) for a in results for b in copies):
                raise Unsupported("cannot return the memory of an argument on the native engine")
        except Fault as fault:
            raise self._lowered.error(op, fault) from None
        finally:
            for view, copy, type in zip(views, copies, declared.function_type.inputs):
                if isinstance(type, MEMREFS) and view.flags.writeable:
                    bits = f"u{view.itemsize}"  # Only what changed, since arguments may overlap.
                    np.copyto(view, copy, where=view.view(bits) != copy.view(bits))
        for result, type, at in zip(results, outputs, starts[len(inputs) :]):
            if isinstance(type, MEMREFS):
                if not has_layout(result, strided_layout(type)):
                    result = with_layout(result.copy(), type)
                borrowed.append(result)
            packed = packer(type)(result)
            frame[at : at + len(packed)] = packed
