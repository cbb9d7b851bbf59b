"""The buffers of one function, sorted so that an alias query does not visit them all."""

from collections.abc import Iterator
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis import aliasing
from xdsl_ext.analysis.aliasing import Origin
from xdsl_ext.analysis.calls import Calls
from xdsl_ext.analysis.effects import ALLOC, Effect, effects

T = TypeVar("T")


class Touch(NamedTuple):
    """A way to use a buffer. None is the outside world, as in an `Effect`."""

    buffer: SSAValue | None
    writes: bool


class Memory:
    """Effects and aliasing within a function, given what is known of its callers and callees."""

    def __init__(self, calls: Calls, distinct_arguments: bool) -> None:
        self._calls = calls
        self._distinct_arguments = distinct_arguments
        self._globals: dict[object, SSAValue] = {}
        self._kinds: dict[SSAValue | None, object] = {None: None}
        self._temporary: dict[SSAValue, bool] = {}

    def effects(self, op: Operation) -> list[Effect]:
        """The effects in `op` whose order can matter."""
        return [
            effect
            for effect in effects(op)
            if effect.kind is not ALLOC
            and (effect.target is not None or not self._calls.is_contained(effect.op))
        ]

    def base(self, buffer: SSAValue | None) -> SSAValue | None:
        """One value for all the views of a buffer, and for all the mentions of a global."""
        if buffer is None:
            return None
        buffer = aliasing.base(buffer)
        if aliasing.origin(buffer) is Origin.GLOBAL:
            return self._globals.setdefault(aliasing.global_name(buffer), buffer)
        return buffer

    def may_alias(self, a: SSAValue | None, b: SSAValue | None) -> bool:
        return aliasing.may_alias(a, b, distinct_arguments=self._distinct_arguments)

    def kind(self, base: SSAValue | None) -> object:
        """All that `may_alias` asks about two different bases."""
        if base not in self._kinds and base is not None:
            exposed = aliasing.is_exposed(base, self._distinct_arguments)
            self._kinds[base] = aliasing.origin(base), exposed
        return self._kinds[base]

    def is_temporary(self, buffer: SSAValue) -> bool:
        """Whether the function allocates `buffer`, and all the ops that touch it can be seen."""
        base = aliasing.base(buffer)
        if base not in self._temporary:
            is_allocation = aliasing.origin(base) is Origin.ALLOCATION
            self._temporary[base] = is_allocation and not any(aliasing.leaks(base))
        return self._temporary[base]


class TouchTable(Generic[T]):
    """A value for each touch, which can be looked up by the buffers that may overlap."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._kinds: dict[object, dict[SSAValue | None, dict[Touch, T]]] = {}

    def of_base(self, buffer: SSAValue | None) -> dict[Touch, T]:
        """The entries for the views of the same buffer."""
        base = self._memory.base(buffer)
        return self._kinds.get(self._memory.kind(base), {}).get(base, {})

    def __setitem__(self, touch: Touch, value: T) -> None:
        base = self._memory.base(touch.buffer)
        self._kinds.setdefault(self._memory.kind(base), {}).setdefault(base, {})[touch] = value

    def overlapping(self, buffer: SSAValue | None) -> Iterator[tuple[Touch, T]]:
        """The entries whose buffer may share memory with `buffer`."""
        base = self._memory.base(buffer)
        yield from self.of_base(base).items()
        for bases in self._kinds.values():
            samples = islice((other for other in bases if other is not base), 1)
            if any(self._memory.may_alias(base, sample) for sample in samples):
                for other, entries in bases.items():
                    if other is not base:
                        yield from entries.items()

    def conflicts(self, touch: Touch) -> Iterator[tuple[Touch, T]]:
        """The entries that must keep their order with `touch`."""
        entries = self.overlapping(touch.buffer)
        return ((other, value) for other, value in entries if touch.writes or other.writes)
