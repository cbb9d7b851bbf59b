"""The interpreter, for a schedule that is written while it runs and can be taken back."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from xdsl.context import Context
from xdsl.ir import Operation, Region, SSAValue

from xdsl_ext.compat.journal import Journal
from xdsl_ext.diagnostics import Diagnostic, error
from xdsl_ext.schedule.failures import SilenceableFailure
from xdsl_ext.schedule.handles import Handle, Payload
from xdsl_ext.schedule.library import Library
from xdsl_ext.schedule.state import State
from xdsl_ext.schedule.tracking import TrackingRewriter
from xdsl_ext.schedule.undo_log import UndoLog


class Mark(NamedTuple):
    """A point in a `History`."""

    payload: int
    handles: int


class History(UndoLog):
    """A log that is always open. Its journal covers the whole payload, so it takes no snapshot."""

    def __init__(self, payload: Operation) -> None:
        super().__init__()
        self.journal = Journal(payload)

    @property
    def is_open(self) -> bool:
        return True

    def covers(self, op: Operation) -> bool:
        return True

    def mark(self) -> Mark:
        return Mark(self.journal.mark(), len(self._undo))

    def rewind(self, mark: Mark) -> None:
        if not self.journal.is_complete:
            return
        while len(self._undo) > mark.handles:
            self._undo.pop()()
        self.journal.rewind(mark.payload)

    @contextmanager
    def transaction(self) -> Generator[None]:
        mark = self.mark()
        try:
            yield
        except BaseException:
            self.rewind(mark)
            raise


class _Rewriter(TrackingRewriter):
    """The ops that will use a handle are not written yet, so it is they that fail if it is lost."""

    def check_none_lost(self, transform: Operation) -> None:
        super().check_none_lost(transform)
        for replaced, holders in self.lost:
            for handle in holders:
                if handle.value and not handle.invalidated:
                    stale = partial(_lost, transform, replaced)
                    self._undo_log.record(handle.invalidate(transform, stale))


def _lost(transform: Operation, replaced: Operation, user: Operation) -> Diagnostic:
    found = error(user, "op uses a handle whose op was replaced by one of another kind")
    return found.note(transform, "replaced by this transform op").note(replaced, "replaced op")


class EagerState(State):
    """Runs the ops of an entry point one at a time, as they are added to it."""

    def __init__(self, context: Context, payload: Operation, root: SSAValue, library: Library):
        super().__init__(context, payload, [], library)
        self.undo_log = self.history = History(payload)
        self.rewriter = _Rewriter(self.index, self.history)
        self.writers: dict[Region, Callable[[], None]] = {}
        """For a region that is still empty, what adds its ops and runs them."""
        self._bind([root], [[payload]])

    def handle(self, value: SSAValue) -> Handle | None:
        """What a value is bound to; None once it is undone or out of scope."""
        return self._handles.get(value)

    def is_usable(self, handle: Handle) -> bool:
        """Whether the next op may name the handle."""
        in_scope = handle.value is not None and handle.isolation_depth == self._isolation_depth
        return in_scope and handle.invalidated is None

    def run(
        self,
        body: Region,
        arguments: Sequence[Payload],
        on_failure: Callable[[SilenceableFailure], object] | None = None,
    ) -> list[Payload]:
        if (write := self.writers.pop(body, None)) is None:
            return super().run(body, arguments, on_failure)
        with self.entered(body, arguments):
            write()
        return []

    def _bind(self, values: Sequence[SSAValue], payloads: Sequence[Payload]) -> None:
        self.history.record(partial(self._unbind, values))
        super()._bind(values, payloads)

    def _unbind(self, values: Sequence[SSAValue]) -> None:
        for value in values:
            if handle := self._handles.pop(value, None):
                self.index.release(handle)
