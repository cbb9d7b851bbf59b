"""The emitter's state, its one loop over the ops of a block, and its table of rules."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

from llvmlite import ir
from xdsl.dialects.builtin import ModuleOp, VectorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.traits import IsTerminator

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.errors import Fault, Unsupported
from xdsl_ext.dialects.func import CallIndirectOp
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.native.analysis.lifetimes import Lifetimes
from xdsl_ext.native.analysis.proofs import Proofs
from xdsl_ext.native.analysis.streams import Element
from xdsl_ext.native.analysis.work import Work
from xdsl_ext.native.builder import I1, I64, PTR, Builder, Type, Value, Variable
from xdsl_ext.native.emitter.values import (
    Memref,
    Native,
    Vector,
    assemble,
    leaf_types,
    leaves,
    refined,
)
from xdsl_ext.native.lowering import Lowered
from xdsl_ext.native.runtime import state
from xdsl_ext.native.runtime.state import MAX_DETAILS, Thread

if TYPE_CHECKING:
    from xdsl_ext.native.emitter.bounds import Hoisted

Rule: TypeAlias = Callable[[Any, "Emitter"], Native | Sequence[Native] | None]
"""Emits an op, and gives its results."""
_Rule = TypeVar("_Rule", bound=Rule)
_RULES: dict[str, Rule] = {}

Detail: TypeAlias = str | int | Value | Sequence[Value]
"""A part of a message. A sequence is spelled as a shape, or in brackets as a position."""


def rule(*names: str) -> Callable[[_Rule], _Rule]:
    def register(function: _Rule) -> _Rule:
        _RULES.update(dict.fromkeys(names, function))
        return function

    return register


class Check(NamedTuple):
    """What it means when a check fails. No text of the IR goes into LLVM."""

    op: Operation
    parts: Sequence[str | None]
    """The message, with None for each number that the run reports."""
    fault: type[Fault]


class Interface(ABC):
    """How the code meets what calls it."""

    @abstractmethod
    def emit_entry(self, program: Program, op: FuncOp) -> None: ...

    @abstractmethod
    def call_external(
        self, op: FuncOp, e: Emitter, arguments: Sequence[Native]
    ) -> list[Native]: ...

    @abstractmethod
    def print(self, op: Operation, e: Emitter) -> None: ...

    @abstractmethod
    def new_global(self, symbol: str, module: Any, contents: Array) -> Any: ...


class Arguments(Enum):
    """What the caller sees to, of the memrefs that it passes and the globals."""

    DISTINCT = auto()
    """Each has the strides of its type, and none that may be written overlaps another."""
    OVERLAPPING = auto()
    """Each has the strides of its type."""
    ANY_STRIDES = auto()
    """Nothing, so no type tells the strides of a memref."""


@dataclass
class Program:
    """An LLVM module under construction, with the tables that its caller needs."""

    lowered: Lowered
    interface: Interface
    is_threaded: bool
    arguments: Arguments
    llvm: Any = field(default_factory=ir.Module)
    checks: list[Check] = field(default_factory=list[Check])
    """A status is a position in this list, counted from 1."""
    globals: dict[Operation, Any] = field(default_factory=dict[Operation, Any])
    functions: dict[Operation, Any] = field(default_factory=dict[Operation, Any])
    stack_bytes: int = 0
    uses_threads: bool = False
    """Whether any loop may run on several threads."""

    def __post_init__(self) -> None:
        self.lifetimes, self.proofs, self.work = Lifetimes(self.module), Proofs(), Work()
        self.prefetches: dict[Operation, list[Element]] = {}
        self._tags: dict[Hashable, Any] = {}
        root = self.llvm.add_metadata(["root"])
        self._data, other = (
            self.llvm.add_metadata([name, root, I64(0)]) for name in ("data", "other")
        )
        self.bookkeeping = self.llvm.add_metadata([other, other, I64(0)])
        """The tag of memory that is no element of a buffer."""
        self.has_indirect_calls = any(isinstance(op, CallIndirectOp) for op in self.module.walk())
        types = (type for op in self.module.walk() for type in op.result_types)
        self.lanes = sum(prod(type.get_shape()) for type in types if isinstance(type, VectorType))
        """Of all the program's vectors together."""

    def outside_class(self, buffer: Hashable) -> Hashable:
        """The alias class of an argument or a global."""
        return buffer if self.arguments is Arguments.DISTINCT else Program

    @property
    def has_any_strides(self) -> bool:
        return self.arguments is Arguments.ANY_STRIDES

    @property
    def module(self) -> ModuleOp:
        return self.lowered.module

    def tag(self, alias_class: Hashable) -> Any:
        """The type-based alias analysis' name for a class. That of None is above all the others."""
        if alias_class not in self._tags:
            node = self._data
            if alias_class is not None:
                node = self.llvm.add_metadata([f"class {len(self._tags)}", node, I64(0)])
            self._tags[alias_class] = self.llvm.add_metadata([node, node, I64(0)])
        return self._tags[alias_class]

    def new_function(self, parameters: Sequence[Type]) -> Builder:
        """It takes the `Thread` before these parameters, and returns whether it succeeded."""
        b = Builder(self.llvm, f"f{len(self.llvm.globals)}", I1, [PTR, *parameters])
        b.function.linkage = "internal"
        return b


class Emitter:
    """Emits one LLVM function. Failing is returning false: the call frees what is left."""

    def __init__(self, program: Program, b: Builder, thread: Thread, op: Operation) -> None:
        self.program, self.b, self.thread = program, b, thread
        self.op = op
        """The op that a failure is blamed on."""
        self.values: dict[SSAValue, Native] = {}
        self.loop_depth = 0
        self.is_parallel = False
        """Whether this runs inside a loop that is spread over threads."""
        self.is_recursive = False
        self.hoisted: Hoisted | None = None
        """The checks to make before the innermost loop, if that holds no other."""
        self.at_end = defaultdict[Block | Region, list[Callable[[], object]]](list)
        self.at_exit: list[Callable[[], object]] = []
        self._prologue, self._body = b.ir.block, b.block()
        b.move_to(self._body)

    def __getitem__(self, value: SSAValue) -> Native:
        return self.values[value]

    def scalar(self, value: Mixed) -> Value:
        native = self.b.index(value) if isinstance(value, int) else self[value]
        assert isinstance(native, Value)
        return native

    def scalars(self, values: Iterable[Mixed]) -> list[Value]:
        return [*map(self.scalar, values)]

    def vector(self, value: SSAValue) -> Vector:
        native = self[value]
        assert isinstance(native, Vector)
        return native

    def memref(self, value: SSAValue) -> Memref:
        native = self[value]
        assert isinstance(native, Memref)
        return native

    def block(self, block: Block, arguments: Sequence[Native] = ()) -> list[Native]:
        """Emit all but the terminator, and give that one's operands."""
        self.values.update(zip(block.args, arguments, strict=True))
        around = self.op
        results: list[Native] = []
        for self.op in block.ops:
            if self.op.next_op is None and self.op.has_trait(IsTerminator):
                results = [self[operand] for operand in self.op.operands]
            else:
                self._emit(self.op)
        self.close(block)
        self.op = around
        return results

    def close(self, scope: Block | Region) -> None:
        for action in self.at_end.pop(scope, ()):
            action()

    def _emit(self, op: Operation) -> None:
        try:
            if (emit := _RULES.get(op.name)) is None:
                raise Unsupported("is not supported by the native engine")
            for result in op.results:
                leaf_types(result.type)
            results = emit(op, self)
        except Fault as fault:
            raise self.program.lowered.error(op, fault) from None
        results = [results] if isinstance(results, Native) else results or ()
        self.values.update(zip(op.results, results, strict=True))

    @contextmanager
    def in_prologue(self) -> Generator[None]:
        """Emit what runs once, before the function's body."""
        current = self.b.ir.block
        self.b.move_to(self._prologue)
        yield
        self._prologue = self.b.ir.block
        self.b.move_to(current)

    def finish(self) -> None:
        for action in self.at_exit:
            action()
        self.b.leave(self.b.constant(True, I1))
        self.b.move_to(self._prologue)
        self.b.jump(self._body)

    def require(
        self, holds: Value, message: str, *details: Detail, fault: type[Fault] = Fault
    ) -> None:
        """Fail unless a condition holds. The message has a `{}` for each detail."""
        if holds.constant:
            return
        b, parts = self.b, _message(message, details)
        numbers = [part for part in parts if isinstance(part, Value)][:MAX_DETAILS]
        texts = [None if isinstance(part, Value) else part for part in parts]
        self.program.checks.append(Check(self.op, texts, fault))
        with b.when(~holds, rare=True):
            words = b.stack(I64, len(numbers) + 1)
            for position, number in enumerate(numbers):
                words.offset(position, I64).store(number.resize(I64))
            state.fail(b, self.thread.pointer, len(self.program.checks), words, len(numbers))
            b.leave(b.constant(False, I1))

    def propagate(self, succeeded: Value) -> None:
        """Fail if a call did, which has recorded the reason."""
        with self.b.when(~succeeded, rare=True):
            self.b.leave(self.b.constant(False, I1))

    def spend(self, work: int | Value) -> None:
        """Account for ops, and poll when the thread's fuel runs out."""
        self.thread.fuel = left = self.thread.fuel - work
        with self.b.when(left < 0, rare=True):
            self.propagate(state.poll(self.b, self.thread.pointer))

    def refined(self, memref: Memref, type: Attribute) -> Memref:
        return refined(memref, type, any_strides=self.program.has_any_strides)

    def assemble(self, type: Attribute, parts: Iterator[Value]) -> Native:
        """The inverse of `flatten`, for one value. It takes as many parts as it needs."""
        value = assemble(type, parts)
        return self.refined(value, type) if isinstance(value, Memref) else value

    def conform(self, value: Native, type: Attribute) -> Native:
        """A value that is about to be known by its type alone. A memref must be as that says."""
        if not isinstance(value, Memref):
            return value
        b, claimed = self.b, self.refined(value, type)
        sizes = b.all(map(Value.eq, value.sizes, claimed.sizes))
        message = "has the shape {}, which does not fit {}"
        self.require(
            value.rank.eq(claimed.rank), "has the rank {}, unlike {}", value.rank, str(type)
        )
        self.require(sizes, message, value.sizes[: len(claimed.sizes)], str(type))
        axes = zip(claimed.sizes, value.strides, claimed.strides)
        strides = b.all(own.eq(wanted) | size.eq(1) for size, own, wanted in axes)
        if not strides.constant:
            strides |= b.any(size.eq(0) for size in claimed.sizes)
        self.require(strides, "has the strides [{}], unlike {}", value.strides, str(type))
        return claimed

    def flatten(self, values: Iterable[Native], types: Iterable[Attribute]) -> list[Value]:
        pairs = zip(values, types, strict=True)
        return [leaf for value, type in pairs for leaf in leaves(self.conform(value, type))]


def _message(template: str, details: Sequence[Detail]) -> list[str | Value]:
    texts = template.split("{}")
    parts: list[str | Value] = [texts[0]]
    for before, detail, after in zip(texts, details, texts[1:]):
        if isinstance(detail, str | int):
            parts.append(str(detail))
        else:
            separator = ", " if before.endswith("[") else "x"
            for n, number in enumerate([detail] if isinstance(detail, Value) else detail):
                parts += [
                    separator * (n > 0),
                    number if number.constant is None else str(number.constant),
                ]
        parts.append(after)
    return parts


class Slots:
    """Holds values across a join in the control flow, where LLVM will put phi nodes."""

    def __init__(self, e: Emitter, types: Iterable[Attribute]) -> None:
        self._e, self._types = e, list(types)
        self._slots = [_slot(e.b, leaf) for type in self._types for leaf in leaf_types(type)]

    def set(self, values: Iterable[Native]) -> None:
        for slot, leaf in zip(self._slots, self._e.flatten(values, self._types)):
            slot.set(leaf)

    def get(self) -> list[Native]:
        parts = (slot.get() for slot in self._slots)
        return [self._e.assemble(type, parts) for type in self._types]


class _SplitVariable:
    """LLVM passes a vector between blocks lane by lane, unless its length is a power of two."""

    def __init__(self, b: Builder, element: Type, lanes: int) -> None:
        self._lanes, self._head = lanes, 1 << lanes.bit_length() - 1
        lengths = self._head, 1 << (lanes - self._head - 1).bit_length()
        self._parts = [_slot(b, ir.VectorType(element, length)) for length in lengths]
        self._tail = [min(self._head + lane, lanes - 1) for lane in range(lengths[1])]

    def set(self, value: Value) -> None:
        for part, lanes in zip(self._parts, (range(self._head), self._tail)):
            piece = value.shuffle(lanes)
            # The fence keeps LLVM from joining the pieces again before the end of a loop.
            part.set(piece.intrinsic("arithmetic.fence") if piece.is_float else piece)

    def get(self) -> Value:
        head, tail = (part.get() for part in self._parts)
        return head.shuffle(
            range(self._lanes), tail.shuffle([n % tail.lanes for n in range(self._head)])
        )


def _slot(b: Builder, type: Type) -> Variable | _SplitVariable:
    if isinstance(type, ir.VectorType) and type.count.bit_count() > 1:
        return _SplitVariable(b, type.element, type.count)
    return Variable(b.stack(type), type)
