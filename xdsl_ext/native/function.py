"""A compiled function as a Python callable."""

import ctypes
import struct
from array import array
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from xdsl.dialects.builtin import FunctionType, ModuleOp
from xdsl.dialects.func import FuncOp

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.dtypes import MEMREFS
from xdsl_ext.calling.errors import Fault, Unsupported, UnsupportedError, located
from xdsl_ext.calling.externals import call_external, printed, runner_library, undefined
from xdsl_ext.calling.layouts import has_layout, strided_layout, with_layout
from xdsl_ext.calling.signature import Copies, Signature, entry_function, returned, write_back
from xdsl_ext.native import jit
from xdsl_ext.native.builder import WORD
from xdsl_ext.native.emitter import Arguments, Program, emit_program
from xdsl_ext.native.emitter.core import Check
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


class Binary(NamedTuple):
    """The object code of a function, with its frame and what its failures and requests mean."""

    code: bytes
    type: FunctionType
    has_any_strides: bool
    checks: Sequence[Check]
    """Their ops are those of the program as written."""
    requests: Sequence[Request]
    imports: Mapping[str, Array]

    @classmethod
    def of(cls, lowered: Lowered, is_threaded: bool, arguments: Arguments) -> Self:
        interface = PythonInterface()
        emit_program(program := Program(lowered, interface, is_threaded, arguments))
        return cls(
            jit.object_code(program.llvm),
            lowered.entries[0].function_type,
            program.has_any_strides,
            [check._replace(op=lowered.origin(check.op)) for check in program.checks],
            interface.requests,
            interface.imports,
        )


class Code:
    """A binary that is linked into this process."""

    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        imports = {symbol: address_of(data) for symbol, data in binary.imports.items()}
        self._library = jit.Library(binary.code, [ENTRY], imports | jit.runtime())
        self.run = ctypes.CFUNCTYPE(ctypes.c_uint8, ctypes.c_void_p)(self._library[ENTRY])

        type, any_strides = binary.type, binary.has_any_strides
        ends = offsets([*type.inputs, *type.outputs])[len(type.inputs) :]
        self.packers: list[Any] = [packer(each, any_strides) for each in type.inputs]
        self.unpackers = [
            (unpacker(each, any_strides), Call.WORDS * WORD + start)
            for each, start in zip(type.outputs, ends)
        ]
        self.room_for_results = bytes(ends[-1] - ends[0])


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
        written = entry_function(module, name)
        self._signature_of_views = Signature(written, views=True)
        self._lowered = lowered = Lowered(module, [name], stand_ins)
        self._externals = {**runner_library(), **externals}
        binary = Binary.of(lowered, threads > 1, Arguments.DISTINCT)
        variables = [each for each in lowered.globals.values() if each.flags.writeable]
        self._link(Signature(written), binary, variables, threads, poll)

    def _link(
        self,
        signature: Signature,
        binary: Binary,
        variables: Sequence[Array],
        threads: int,
        poll: Callable[[], None] | None,
    ) -> None:
        self.signature, self.usual = signature, Code(binary)
        self.argument_types = signature.function.function_type.inputs.data
        self._threads, self._poll, self._variables = threads, poll, list(variables)
        self._versions = {Arguments.DISTINCT: self.usual}
        """The others are compiled when a call needs them."""
        types = binary.type.inputs
        self._buffers = [n for n, each in enumerate(types) if isinstance(each, MEMREFS)]
        self._may_overlap = bool(signature.written or variables)
        self._host = jit.runtime()[python_host.name]
        self._release = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(jit.runtime()[release.name])

    def __call__(self, *arguments: Any) -> Any:
        return returned(self.results(*arguments))

    def results(self, *arguments: Any) -> tuple[Any, ...]:
        """Call the function, for a tuple however many results it has."""
        try:
            values, copies = self.signature.bind(arguments)
        except UnsupportedError:
            if (bound := self._bind_in_place(arguments)) is None:
                raise
            (values, copies), code = bound, self._version(Arguments.ANY_STRIDES)
        else:
            code = self._code_for(values) if self._may_overlap else self.usual
        borrowed: dict[int, Array] = {}

        def serve(request: int, frame: int) -> None:
            if request != POLL:
                self._serve(code.binary.requests[request], frame, borrowed)
            elif self._poll:
                self._poll()

        try:
            parts = [pack(value) for pack, value in zip(code.packers, values)]
        except Fault as fault:
            raise located(self.signature.function, fault) from None
        header = _HEADER.pack(self._threads, self._host, id(serve))
        frame = array("B", b"".join([header, *parts, code.room_for_results]))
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
            return handed.get(start) or (values, borrowed, code.binary.imports)

        return tuple([unpack(frame, at, owner) for unpack, at in code.unpackers])

    def mutable_globals(self) -> dict[str, Array]:
        """What each holds now, by name."""
        return self._lowered.variables

    def _bind_in_place(self, arguments: Sequence[Any]) -> tuple[list[Any], Copies] | None:
        """For memrefs that overlap, which a copy into the layout of their types would hide."""
        values, copies = self._signature_of_views.bind(arguments)
        for n in self._buffers:
            if not isinstance(self.argument_types[n], MEMREFS):
                values[n] = values[n].copy()
        return (values, copies) if all(values[n].flags.aligned for n in self._buffers) else None

    def _code_for(self, values: Sequence[Any]) -> Code:
        written = [values[n] for n in self.signature.written] + self._variables
        arrays = [values[n] for n in self._buffers] + self._variables
        # Each array that is written overlaps itself, and so counts once.
        overlaps = sum(np.may_share_memory(a, b) for a in written for b in arrays if a.size)
        distinct = overlaps == sum(bool(a.size) for a in written)
        return self.usual if distinct else self._version(Arguments.OVERLAPPING)

    def _version(self, arguments: Arguments) -> Code:
        if arguments not in self._versions:
            # With any strides, iterations that write different positions may write one element.
            is_threaded = self._threads > 1 and arguments is not Arguments.ANY_STRIDES
            self._versions[arguments] = Code(Binary.of(self._lowered, is_threaded, arguments))
        return self._versions[arguments]

    def _raise(self, code: Code, frame: Any) -> None:
        words = np.frombuffer(frame, np.int64, Call.WORDS).tolist()
        if (status := words[Call.status.word]) == RAISED:
            _restore_exception(*words[Call.exception.word :][:3])
        op, parts, fault = code.binary.checks[status - 1]
        numbers = iter(words[Call.details.word :][:MAX_DETAILS])
        message = "".join(str(next(numbers, "?")) if part is None else part for part in parts)
        raise located(op, fault(message))

    def _serve(self, request: Request, address: int, borrowed: dict[int, Array]) -> None:
        """`borrowed` keeps the memrefs that Python gives, and each tensor until it is copied."""
        op, callee, inputs, outputs = request
        starts = offsets([*inputs, *outputs])
        frame = (ctypes.c_char * starts[-1]).from_address(address)
        views = [
            unpacker(type, any_strides=True)(frame, at, lambda *_: None)
            for type, at in zip(inputs, starts)
        ]
        if callee is None:
            print(printed(op, views), end="")
            return
        declared = self._lowered.declared[callee]
        try:
            results = _call_on_copies(declared, self._externals.get(callee), views)
            for n, (result, type) in enumerate(zip(results, outputs)):
                if isinstance(type, MEMREFS):
                    if not has_layout(result, strided_layout(type)):
                        result = with_layout(result.copy(), type)
                    is_memref = isinstance(declared.function_type.outputs.data[n], MEMREFS)
                    borrowed[id(result) if is_memref else n] = result
                packed, at = packer(type, any_strides=True)(result), starts[len(inputs) + n]
                frame[at : at + len(packed)] = packed
        except Fault as fault:
            raise self._lowered.error(op, fault) from None


def _call_on_copies(
    declaration: FuncOp, python: Callable[..., Any] | None, views: Sequence[Any]
) -> list[Any]:
    """Python may keep an array for longer than its buffer lasts, so it gets copies."""
    if python is None:
        raise undefined(declaration)
    types, copies = declaration.function_type.inputs, [view.copy() for view in views]
    buffers = [(a, b) for a, b, type in zip(views, copies, types) if isinstance(type, MEMREFS)]
    originals = [copy.copy() for _, copy in buffers]
    try:
        results = call_external(declaration, python, copies)
    finally:
        for (view, copy), original in zip(buffers, originals):
            bits = f"u{view.itemsize}"  # Only what changed, since arguments may overlap.
            if (changed := copy.view(bits) != original.view(bits)).any():
                if not view.flags.writeable:
                    raise Fault("writes to a read-only buffer")
                np.copyto(view, copy, where=changed)
    if any(np.may_share_memory(a, b) for a in results for b in copies):
        raise Unsupported("cannot return the memory of an argument on the native engine")
    return results
