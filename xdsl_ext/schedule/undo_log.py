"""Taking back what a failed part of a schedule did to the payload and to the handles."""

from collections.abc import Callable, Generator
from contextlib import contextmanager

from xdsl.ir import Operation
from xdsl.traits import IsolatedFromAbove

from xdsl_ext.compat.snapshot import Snapshot
from xdsl_ext.dialects.transform.regions import ancestors


def isolated_around(op: Operation) -> Operation:
    """The nearest op that is isolated from above and is or holds `op`."""
    while not op.has_trait(IsolatedFromAbove, value_if_unregistered=False):
        if (parent := op.parent_op()) is None:
            break
        op = parent
    return op


class UndoLog:
    """Nested transactions. The payload is saved piecemeal, just before a part of it may change."""

    def __init__(self) -> None:
        self._undo: list[Callable[[], object]] = []
        self._saved: list[set[Operation]] = []

    @property
    def is_open(self) -> bool:
        return bool(self._saved)

    @contextmanager
    def transaction(self) -> Generator[None]:
        """Undo what is recorded in the block if it raises."""
        start = len(self._undo)
        self._saved.append(set())
        try:
            yield
        except BaseException:
            while len(self._undo) > start:
                self._undo.pop()()
            raise
        finally:
            self._saved.pop()
            if not self.is_open:
                self._undo.clear()

    def record(self, undo: Callable[[], object]) -> None:
        if self.is_open:
            self._undo.append(undo)

    def covers(self, op: Operation) -> bool:
        """Whether the innermost transaction has saved `op` and its contents."""
        return not self._saved[-1].isdisjoint([op, *ancestors(op)])

    def save(self, op: Operation) -> None:
        """Save a part of the payload that includes `op`."""
        if not self.covers(op):
            scope = isolated_around(op)
            self._saved[-1].add(scope)
            self.record(Snapshot(scope).restore)
