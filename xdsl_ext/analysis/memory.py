"""
Alias analysis for a rewrite that may rely on the arguments of a function being distinct.

It may do so only where every call in the module is shown to pass distinct buffers, and it must then
mark the arguments `llvm.noalias`, so that the engines refuse any other call.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import BlockArgument, Operation, SSAValue

from xdsl_ext.analysis import aliasing
from xdsl_ext.analysis.aliasing import Origin, are_disjoint_views, base, is_noalias, origin
from xdsl_ext.analysis.calls import CallGraph
from xdsl_ext.analysis.effects import READ, Effect, declared_effects
from xdsl_ext.analysis.layouts import is_injective, layout_source
from xdsl_ext.dialects.func import CallIndirectOp
from xdsl_ext.dialects.interfaces import is_buffer

T = TypeVar("T")

_Marks: TypeAlias = list[SSAValue] | None
"""The arguments that must be `llvm.noalias` for something to hold; None if that cannot help."""


class ModRef(NamedTuple):
    """A buffer that is written or only read. None is the outside world, as in an `Effect`."""

    buffer: SSAValue | None
    writes: bool

    @staticmethod
    def of(effect: Effect) -> "ModRef":
        return ModRef(effect.target, effect.kind is not READ)


class MemoryAnalysis:
    """Effects and aliasing in the module around an op.

    A `may_` method says what could be ruled out. An `assume_` method, or `conflict`, rules it out,
    and adds what that takes to `assumed`, which the rewrite passes to `mark_noalias`.
    """

    def __init__(self, op: Operation, may_assume: bool = True) -> None:
        self.assumed: set[SSAValue] = set()
        self._calls, self._may_assume = CallGraph(op), may_assume
        self._globals: dict[object, SSAValue] = {}
        self._classes: dict[SSAValue | None, object] = {None: None}
        self._temporary: dict[SSAValue, bool] = {}
        self._is_written = cache(_may_be_written)
        self._closures: dict[SSAValue, _Marks] = {}

    def effects(self, op: Operation) -> list[Effect]:
        """The effects in `op`, and in the functions that it calls, whose order can matter."""
        return self._calls.effects(op)

    def body_effects(self, op: Operation) -> list[Effect]:
        """Those of the ops inside `op`, but for the effects on buffers that they allocate."""
        return [
            effect
            for effect in self.effects(op)
            if effect.op is not op
            and not (
                effect.target
                and origin(effect.target) is Origin.ALLOCATION
                and op.is_ancestor(base(effect.target).owner)
            )
        ]

    def may_alias(self, a: SSAValue | None, b: SSAValue | None) -> bool:
        return self._separate(a, b) is None

    def may_overlap_itself(self, buffer: SSAValue) -> bool:
        """Whether two elements of a buffer may have one address."""
        return self._close(_injectivity(buffer)) is None

    def assume_distinct(self, a: SSAValue | None, b: SSAValue | None) -> bool:
        """Whether the rewrite may rely on two buffers sharing no memory."""
        return self._assume(self._separate(a, b))

    def assume_disjoint(self, a: SSAValue | None, b: SSAValue | None) -> bool:
        """The same, but two subviews may also lie apart, as `are_disjoint_views` says."""
        return bool(a and b and are_disjoint_views(a, b)) or self.assume_distinct(a, b)

    def assume_injective(self, buffer: SSAValue) -> bool:
        """Whether the rewrite may rely on each element of a buffer having its own address."""
        return self._assume(self._close(_injectivity(buffer)))

    def conflict(
        self, first: Iterable[Effect], second: Iterable[Effect]
    ) -> tuple[Effect, Effect] | None:
        """A pair of effects whose order matters. If there is none, the rewrite may rely on that."""
        pairs = list(aliasing.conflicts(first, second))
        for a, b in pairs:
            if self.may_alias(a.target, b.target):
                return a, b
        for a, b in pairs:
            self.assume_distinct(a.target, b.target)
        return None

    def assume_noalias(self, argument: SSAValue) -> bool:
        """Whether an argument of a function, marked or not, is distinct at each of its calls."""
        return self._assume(self._close(self._at_calls(argument)))

    def _assume(self, marks: _Marks) -> bool:
        self.assumed.update(marks or ())
        return marks is not None

    def _separate(self, a: SSAValue | None, b: SSAValue | None) -> _Marks:
        for choice in self._separations(a, b):
            if (marks := self._close(choice)) is not None:
                return marks
        return None

    def _separations(self, a: SSAValue | None, b: SSAValue | None) -> list[list[SSAValue]]:
        """The ways to keep two buffers apart within their function, the best first."""
        if not aliasing.may_alias(a, b):
            return [[]]
        a, b = a and base(a), b and base(b)
        arguments = [x for x in (a, b) if x and origin(x) is Origin.ARGUMENT]
        if not arguments or a is b:
            return []
        if len(arguments) == 2:
            # A mark on the one that is written leaves the inputs free to overlap each other.
            arguments.sort(key=lambda x: (x not in self.assumed, not self._is_written(x)))
            return [[argument] for argument in arguments]
        argument, other = arguments[0], b if a is arguments[0] else a
        if other is None:
            return [] if self._reaches_from_outside(argument) else [[argument]]
        if origin(other) is Origin.UNKNOWN or self._leaves_module(other):
            return []
        return [[]] if self._is_unshared(other) else [[argument]]

    def _close(self, marks: _Marks) -> _Marks:
        """Those of these marks that are missing, with the marks that they need in the callers."""
        if marks is None:
            return None
        closed: list[SSAValue] = []
        for argument in marks:
            if argument not in self._closures:
                self._closures[argument] = self._closure(argument)
            if (closure := self._closures[argument]) is None:
                return None
            closed += closure
        return closed

    def _closure(self, first: SSAValue) -> _Marks:
        arguments = [] if is_noalias(first) else [first]
        for argument in arguments:
            if not self._may_assume or (needed := self._at_calls(argument)) is None:
                return None
            arguments += (x for x in needed if x not in arguments and not is_noalias(x))
        return arguments

    def _at_calls(self, argument: SSAValue) -> _Marks:
        """What the callers of its function must have marked for `argument` to be `llvm.noalias`."""
        function = _function_of(argument)
        assert isinstance(argument, BlockArgument)
        reached = dict.fromkeys(effect.target for effect in self._calls.summary(function))
        if any(self._leaves_module(buffer) for buffer in reached if buffer):
            return None  # Whoever got hold of that global could pass it in, and no engine can tell.
        needed: list[SSAValue] = []
        for call in self._calls.users(function):
            if (marks := self._at_call(call, argument, reached)) is None:
                return None
            needed += marks
        return needed

    def _at_call(
        self, call: Operation, argument: BlockArgument, reached: Iterable[SSAValue | None]
    ) -> _Marks:
        """`reached` are the buffers that the callee touches besides its arguments."""
        if not isinstance(call, func.CallOp):
            return None
        passed, is_written = call.operands[argument.index], _may_be_written(argument)
        if (needed := _injectivity(passed) if is_written else []) is None:
            return None
        others = [
            other
            for other, parameter in zip(call.operands, argument.block.args)
            if is_buffer(other) and parameter is not argument
            if is_written or _may_be_written(parameter)
        ]
        for other in (*others, *reached):
            if other is None and origin(passed) is Origin.ALLOCATION:
                choices = [] if self._calls.leaves_module(passed) else [[]]
            elif other is None and origin(passed) is Origin.ARGUMENT:
                choices = [[base(passed)]]
            elif other and are_disjoint_views(passed, other):
                continue
            else:
                choices = self._separations(passed, other)
            if not choices:
                return None
            needed += choices[0]
        return needed

    def obstructing_call(self, buffer: SSAValue | None) -> Operation | None:
        """A call, at any remove, that keeps an argument from being taken as distinct."""
        is_argument = buffer and self._may_assume and origin(buffer) is Origin.ARGUMENT
        arguments = [base(buffer)] if buffer and is_argument else []
        for argument in arguments:
            assert isinstance(argument, BlockArgument)
            function = _function_of(argument)
            reached = dict.fromkeys(effect.target for effect in self._calls.summary(function))
            for call in () if is_noalias(argument) else self._calls.users(function):
                if (marks := self._at_call(call, argument, reached)) is None:
                    return call
                arguments += (each for each in marks if each not in arguments)
        return None

    def _reaches_from_outside(self, argument: SSAValue) -> bool:
        """Whether an effect on the outside world may be one on `argument`, even if it is marked.

        An external function may hold the caller's array, and no engine can tell.
        """
        summary = self._calls.summary(_function_of(argument))
        calls = func.CallOp, CallIndirectOp
        return any(isinstance(e.op, calls) and e.target is None for e in summary) or any(
            not isinstance(use.operation, func.ReturnOp) for use in aliasing.escapes(argument)
        )

    def _references(self, buffer: SSAValue) -> tuple[memref.GlobalOp | None, list[SSAValue]]:
        """The definition of a global, and each value that stands for it."""
        assert isinstance(buffer.owner, Operation)
        if not isinstance(symbol := self._calls.symbol(buffer.owner), memref.GlobalOp):
            return None, [buffer]
        return symbol, [value for user in self._calls.users(symbol) for value in user.results]

    def _leaves_module(self, buffer: SSAValue) -> bool:
        """Whether a caller from outside may get hold of a global that can be written."""
        symbol, values = self._references(buffer)
        return not (symbol and symbol.constant) and any(map(self._calls.leaves_module, values))

    def _is_unshared(self, buffer: SSAValue) -> bool:
        """Whether a global is constant, or no argument can be it."""
        symbol, values = self._references(buffer)
        if symbol is None or symbol.constant:
            return symbol is not None
        is_private = symbol.sym_visibility == StringAttr("private")
        return is_private and not any(any(aliasing.escapes(value)) for value in values)

    def base(self, buffer: SSAValue | None) -> SSAValue | None:
        """One value for all the views of a buffer, and for all the references to a global."""
        if buffer is None:
            return None
        buffer = base(buffer)
        if origin(buffer) is Origin.GLOBAL:
            return self._globals.setdefault(aliasing.global_name(buffer), buffer)
        return buffer

    def alias_class(self, base: SSAValue | None) -> object:
        """All that `may_alias` asks about two different bases."""
        if base not in self._classes and base is not None:
            match kind := origin(base):
                case Origin.ARGUMENT:
                    facts = self._close([base]) is None, self._reaches_from_outside(base)
                case Origin.GLOBAL:
                    facts = self._leaves_module(base), self._is_unshared(base)
                case _:
                    facts = aliasing.is_exposed(base)
            self._classes[base] = kind, facts
        return self._classes[base]

    def is_temporary(self, buffer: SSAValue) -> bool:
        """Whether the function allocates `buffer`, and all the ops that touch it can be seen."""
        buffer = base(buffer)
        if buffer not in self._temporary:
            is_allocation = origin(buffer) is Origin.ALLOCATION
            self._temporary[buffer] = is_allocation and not any(aliasing.escapes(buffer))
        return self._temporary[buffer]


def _function_of(argument: SSAValue) -> func.FuncOp:
    function = argument.owner.parent_op()
    assert isinstance(function, func.FuncOp)
    return function


def _may_be_written(argument: SSAValue) -> bool:
    return any(aliasing.escapes(argument)) or any(
        effect.kind is not READ and effect.target is use.operation.operands[use.index]
        for use in aliasing.uses(argument)
        for effect in declared_effects(use.operation) or ()
    )


def _injectivity(buffer: SSAValue) -> _Marks:
    source = layout_source(buffer)
    if (known := is_injective(source)) is not None:
        return [] if known else None
    return [source] if source is base(source) and origin(source) is Origin.ARGUMENT else None


class ModRefTable(Generic[T]):
    """A value for each `ModRef`, which can be looked up by the buffers that may overlap."""

    def __init__(self, memory: MemoryAnalysis) -> None:
        self._memory = memory
        self._classes: dict[object, dict[SSAValue | None, dict[ModRef, T]]] = {}

    def of_base(self, buffer: SSAValue | None) -> dict[ModRef, T]:
        """The entries for the views of the same buffer."""
        base = self._memory.base(buffer)
        return self._classes.get(self._memory.alias_class(base), {}).get(base, {})

    def __setitem__(self, modref: ModRef, value: T) -> None:
        base = self._memory.base(modref.buffer)
        self._classes.setdefault(self._memory.alias_class(base), {}).setdefault(base, {})[
            modref
        ] = value

    def overlapping(self, buffer: SSAValue | None) -> Iterator[tuple[ModRef, T]]:
        """The entries whose buffer may share memory with `buffer`."""
        base = self._memory.base(buffer)
        yield from self.of_base(base).items()
        for bases in self._classes.values():
            samples = islice((other for other in bases if other is not base), 1)
            if any(self._memory.may_alias(base, sample) for sample in samples):
                for other, entries in bases.items():
                    if other is not base:
                        yield from entries.items()

    def conflicts(self, modref: ModRef) -> Iterator[tuple[ModRef, T]]:
        """The entries that must keep their order with `modref`."""
        entries = self.overlapping(modref.buffer)
        return ((other, value) for other, value in entries if modref.writes or other.writes)
