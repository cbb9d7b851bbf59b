"""The interpreter's one loop: a list of closures, each of which fills a slot of the frame."""

from collections.abc import Callable, Iterable, Sequence
from operator import methodcaller
from typing import Any, TypeAlias

from xdsl.ir import Operation

from xdsl_ext.execution.errors import FAILURES, located
from xdsl_ext.execution.machine import Frame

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


class Steps:
    def __init__(self, step: Staged = nothing):
        self._steps: list[tuple[int, Staged]] = []
        self._sources: dict[Staged, Operation] = {}
        self.add(step)

    def add(self, step: Staged, slot: int = NOWHERE, source: Operation | None = None) -> None:
        """A failure of the step is reported at `source`."""
        if step is not nothing:
            self._steps.append((slot, step))
        if source is not None:
            self._sources[step] = source

    def release(self, slots: Sequence[int]) -> None:
        for slot in slots:
            self.add(methodcaller("__delitem__", slot))

    def run(self, frame: Frame, variable: int = NOWHERE, points: Iterable[Any] = (None,)) -> Any:
        """Run once, or with each of `points` in the slot `variable`. Give the exit values."""
        steps, step = self._steps, nothing
        try:
            for frame[variable] in points:
                for slot, step in steps:
                    frame[slot] = step(frame)
        except FAILURES as error:
            if step not in self._sources:
                raise
            raise located(self._sources[step], error) from error
        return frame.pop(EXIT, ())
