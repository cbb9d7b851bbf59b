"""The interpreter's inner loop: a list of closures, each of which fills a slot of the frame."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

from xdsl.ir import Operation

from xdsl_ext.calling.dtypes import MEMREFS
from xdsl_ext.calling.errors import FAILURES, Fault, located
from xdsl_ext.execution.core.machine import Frame

Staged: TypeAlias = Callable[[Frame], Any]
"""Computes something from the values of a running function."""

NOWHERE, EXIT = -1, -2
"""The slots for what is returned by an op without a result, and by a terminator."""


def nothing(_: Frame) -> tuple[()]:
    """The step that need not run."""
    return ()


def after(slot: int, first: Staged, then: Staged) -> Staged:
    """Run `then` with what `first` gives in `slot`."""

    def run(frame: Frame) -> Any:
        frame[slot] = first(frame)
        return then(frame)

    return run


@dataclass(frozen=True, slots=True)
class Binary:
    """A function of two slots. `Steps` calls it directly, which saves a third of an op's time."""

    function: Callable[[Any, Any], Any]
    left: int
    right: int

    def __call__(self, frame: Frame) -> Any:
        return self.function(frame[self.left], frame[self.right])


class Steps:
    def __init__(self, step: Staged = nothing):
        self._rows: list[tuple[int, Callable[..., Any], int | None, int]] = []
        self._sources: dict[tuple[int, Callable[..., Any]], Operation] = {}
        self.add(step)

    def __bool__(self) -> bool:
        return bool(self._rows)

    def add(self, step: Staged, slot: int = NOWHERE, source: Operation | None = None) -> None:
        """A failure of the step is reported at `source`."""
        if step is nothing:
            return
        if isinstance(step, Binary):
            self._rows.append((slot, step.function, step.left, step.right))
        else:
            self._rows.append((slot, step, None, NOWHERE))
        if source is not None:
            self._sources[self._rows[-1][:2]] = source

    def extend(self, others: "Steps") -> None:
        self._rows += others._rows
        self._sources |= others._sources

    def release(self, slots: Iterable[int]) -> None:
        for slot in slots:
            self.add(lambda _: None, slot)

    def run(self, frame: Frame) -> Any:
        """Run once, for what the terminator gives."""
        for slot, step, a, b in self._rows:
            try:
                frame[slot] = step(frame) if a is None else step(frame[a], frame[b])
            except Exception as error:
                self._fail(slot, step, error)
        return frame.pop(EXIT, ())

    def repeat(self, frame: Frame, variable: int, points: Iterable[Any]) -> None:
        """Run with each of `points` in the slot `variable`, without a call of `run` for each."""
        rows = self._rows
        for frame[variable] in points:
            for slot, step, a, b in rows:
                try:
                    frame[slot] = step(frame) if a is None else step(frame[a], frame[b])
                except Exception as error:
                    self._fail(slot, step, error)

    def _fail(self, slot: int, step: Callable[..., Any], error: Exception) -> NoReturn:
        if source := self._sources.get((slot, step)):
            if isinstance(error, FAILURES):
                raise located(source, error) from error
            if _is_refused_write(source, error):
                raise located(source, Fault("writes to a read-only buffer")) from error
        raise error


def _is_refused_write(op: Operation, error: Exception) -> bool:
    """NumPy checks each write to a constant global or a read-only argument, at no cost to us."""
    has_buffer = any(isinstance(type, MEMREFS) for each in op.walk() for type in each.operand_types)
    return has_buffer and isinstance(error, ValueError) and str(error).endswith("is read-only")
