"""The transform interpreter: binds handles, checks their use, and runs the rule of each op."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, cast

from xdsl.context import Context
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.traits import IsolatedFromAbove

from xdsl_ext.diagnostics import Diagnostic, error
from xdsl_ext.dialects.transform.base import ChangesPayload, KeepsHandles, TransformOp, consumes
from xdsl_ext.dialects.transform.regions import RootedOp, YieldOp, terminator_of
from xdsl_ext.dialects.transform.types import Kind, kind_of, misfit
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure, refused, unsupported
from xdsl_ext.schedule.handles import Entry, Handle, HandleIndex, Payload
from xdsl_ext.schedule.invalidation import Consumption
from xdsl_ext.schedule.library import Library
from xdsl_ext.schedule.registry import RULES, check_result_count
from xdsl_ext.schedule.tracking import TrackingRewriter
from xdsl_ext.schedule.undo_log import UndoLog

MAX_DEPTH = 64
"""How deeply sequences may nest and call one another."""

MAX_HANDLE_SIZE = 1_000_000

_ENTRIES: dict[Kind, tuple[type, str]] = {
    Kind.OP: (Operation, "payload op"),
    Kind.VALUE: (SSAValue, "payload value"),
    Kind.PARAM: (Attribute, "parameter"),
}


class Observer(NamedTuple):
    changed: Callable[[Operation], None]
    refused: Callable[[Diagnostic], None]


_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)
observer = _observer.get


@contextmanager
def observing(
    changed: Callable[[Operation], None] | None,
    refused: Callable[[Diagnostic], None] = lambda _: None,
) -> Generator[None]:
    """Call back with each innermost transform op that changed the payload, just after it ran.

    Changes that could still be rolled back are reported once they are final, with the outermost
    `alternatives` or `as_scope` that made them. `refused` hears why such an op failed silenceably.
    """
    token = _observer.set(changed and Observer(changed, refused))
    try:
        yield
    finally:
        _observer.reset(token)


class State:
    """One run of a schedule: what a rule reads its operands from and changes the payload with."""

    def __init__(
        self, context: Context, root: Operation, extra: Sequence[Payload], library: Library
    ):
        self.context = context
        self.root = root
        self.arguments: Sequence[Payload] = [[root], *extra]
        """What an outermost sequence without operands runs on."""
        self.library = library
        self.index = HandleIndex()
        self.undo_log = UndoLog()
        self.rewriter = TrackingRewriter(self.index, self.undo_log)
        self._handles: dict[SSAValue, Handle] = {}
        self.running: list[Region] = []
        self._isolation_depth = 0
        self._unreported = False

    def payload(self, handle: SSAValue) -> list[Entry]:
        """What a handle of any kind lists now."""
        return self._handles[handle].entries

    def ops(self, handle: SSAValue) -> list[Operation]:
        return cast(list[Operation], self.payload(handle))

    def values(self, handle: SSAValue) -> list[SSAValue]:
        return cast(list[SSAValue], self.payload(handle))

    def params(self, handle: SSAValue) -> list[Attribute]:
        return cast(list[Attribute], self.payload(handle))

    def arguments_of(self, op: RootedOp) -> Sequence[Payload]:
        """What an op passes to its body: its operands or, without any, the payload root."""
        return [self.payload(handle) for handle in op.operands] or self.arguments

    @contextmanager
    def tracked(self, *payloads: Payload) -> Generator[list[Handle]]:
        """Handles for a rule's own use: they follow the payload, and are never invalidated."""
        handles = [Handle() for _ in payloads]
        for handle, payload in zip(handles, payloads, strict=True):
            self.index.extend(handle, payload)
        try:
            yield handles
        finally:
            for handle in handles:
                self.index.release(handle)

    def gather(
        self, results: Sequence[SSAValue], so_far: Sequence[Handle], more: Sequence[Payload]
    ) -> None:
        """Add to the tracked handles in which a rule collects its results."""
        for result, handle, payload in zip(results, so_far, more, strict=True):
            check_size(result, len(handle.slots) + len(payload))
            self.index.extend(handle, payload)

    def run(
        self,
        body: Region,
        arguments: Sequence[Payload],
        on_failure: Callable[[SilenceableFailure], object] | None = None,
    ) -> list[Payload]:
        """Run the ops of a region, and return what it yields.

        A silenceable failure ends the run, unless there is an `on_failure` to take it.
        """
        with self.entered(body, arguments) as ops:
            for op in ops:
                try:
                    self.apply(op)
                except SilenceableFailure as failure:
                    if on_failure is None:
                        raise SilenceableFailure(*failure.diagnostics) from None
                    on_failure(failure)
            return self.yielded(body)

    def yielded(self, body: Region) -> list[Payload]:
        terminator = terminator_of(body.block)
        self._check_valid(terminator)
        return [self.payload(handle) for handle in terminator.operands]

    @contextmanager
    def entered(self, body: Region, arguments: Sequence[Payload]) -> Generator[list[Operation]]:
        """Bind the arguments of a region and give its ops; on the way out, release its handles."""
        owner, block = cast(Operation, body.parent), body.block
        if any(body is region for region in self.running):
            raise DefiniteFailure(error(owner, "recursion not allowed in named sequences"))
        if len(self.running) == MAX_DEPTH:
            raise DefiniteFailure(error(owner, f"sequences may nest at most {MAX_DEPTH} deep"))
        if len(arguments) != len(block.args):
            message = (
                f"operation expects {len(block.args) - 1} extra value bindings, but "
                f"{len(arguments) - 1} were provided to the interpreter"
            )
            raise DefiniteFailure(error(owner, message))
        bound, isolated = len(self._handles), owner.has_trait(IsolatedFromAbove)
        self.running.append(body)
        self._isolation_depth += isolated
        try:
            self._bind(block.args, arguments)
            yield [op for op in block.ops if not isinstance(op, YieldOp)]
        finally:
            self.running.pop()
            self._isolation_depth -= isolated
            while len(self._handles) > bound:
                self.index.release(self._handles.popitem()[1])

    def holds_schedule(self, op: Operation) -> bool:
        """Whether `op` is or holds a part of the schedule that is being run."""
        return any(op.is_ancestor(region) for region in self.running)

    def apply(self, op: Operation) -> None:
        """Run one transform op and bind its results; a silenceable failure leaves them bound."""
        if (run := RULES.get(type(op))) is None:
            raise unsupported(op)
        changes = op.has_trait(ChangesPayload)
        failure = None
        try:
            self._consume(op)
            if changes:
                self._prepare_change(op)
            results = run(op, self) or ()
        except Refusal as refusal:
            failure, results = SilenceableFailure(refused(op, refusal)), None
        except SilenceableFailure as raised:
            failure, results = raised, raised.results
        results = [()] * len(op.results) if results is None else results
        check_result_count(op, results)
        self._bind(op.results, results)
        if changes and (failure is None or self.rewriter.has_done_action):
            self._note_change()
        self._report(op)
        if failure is not None:
            if changes and (watching := observer()):
                watching.refused(failure.at(op))
            raise failure
        if op.has_trait(KeepsHandles):
            self.rewriter.check_none_lost(op)

    def _bind(self, values: Sequence[SSAValue], payloads: Sequence[Payload]) -> None:
        for value, payload in zip(values, payloads, strict=True):
            check_payload(value, payload)
            self._handles[value] = Handle(value, self._isolation_depth)
            self.index.extend(self._handles[value], payload)

    def _check_valid(self, user: Operation, operands: Sequence[SSAValue] | None = None) -> None:
        for operand in user.operands if operands is None else operands:
            if (handle := self._handles.get(operand)) is None:
                raise DefiniteFailure(error(user, "uses a value that no transform op has produced"))
            if handle.invalidated is not None:
                raise DefiniteFailure(handle.invalidated(user))

    def _consume(self, op: Operation) -> None:
        self._check_valid(op)
        if not isinstance(op, TransformOp) or not (consumed := op.consumed_operands()):
            return
        strict = not op.allows_aliases()
        for number, operand in enumerate(op.operands):
            if strict:
                self._check_valid(op, [operand])
            if operand in consumed:
                handle = self._handles[operand]
                Consumption(self.index, self.undo_log, op, number, handle).invalidate()
        for number, operand in enumerate(op.operands):
            if strict and operand in consumed:
                _check_no_repeats(op, number, self.payload(operand))

    def _prepare_change(self, op: Operation) -> None:
        self.rewriter.has_done_action = False
        self.rewriter.lost.clear()
        if not self.undo_log.is_open:
            return
        for operand in op.operands:
            for entry in self.payload(operand):
                if isinstance(entry, Attribute):
                    continue
                owner = entry if isinstance(entry, Operation) else entry.owner
                outside = consumes(op, operand) or isinstance(owner, Block)
                self.undo_log.save((outside and owner.parent_op()) or cast(Operation, owner))

    def _note_change(self) -> None:
        if not self._unreported:
            self._unreported = True
            self.undo_log.record(lambda: setattr(self, "_unreported", False))

    def _report(self, op: Operation) -> None:
        if self._unreported and not self.undo_log.is_open:
            self._unreported = False
            if watching := observer():
                watching.changed(op)


def _check_no_repeats(op: Operation, number: int, payload: Payload) -> None:
    seen: set[Entry] = set()
    for entry in payload:
        if entry in seen and not isinstance(entry, Attribute):
            message = (
                f"a handle passed as operand #{number} and consumed by this operation points to a "
                "payload entity more than once"
            )
            noun = "op" if isinstance(entry, Operation) else "value"
            raise SilenceableFailure(error(op, message).note(entry, f"repeated target {noun}"))
        seen.add(entry)


def check_size(handle: SSAValue, size: int) -> None:
    if size > MAX_HANDLE_SIZE:
        message = f"a handle may list at most {MAX_HANDLE_SIZE} entries, but this one has {size}"
        raise DefiniteFailure(error(handle, message))


def check_payload(handle: SSAValue, payload: Payload) -> None:
    check_size(handle, len(payload))
    if (kind := kind_of(handle.type)) is None:
        raise DefiniteFailure(error(handle, f"'{handle.type}' is not the type of a handle"))
    expected, noun = _ENTRIES[kind]
    for entry in payload:
        if not isinstance(entry, expected):
            message = f"wrong kind of value provided: expected a {noun}, got {type(entry).__name__}"
            raise DefiniteFailure(error(handle, message))
        if message := misfit(handle.type, entry):
            found = error(handle, message)
            is_op = isinstance(entry, Operation)
            raise DefiniteFailure(found.note(entry, "payload operation") if is_op else found)
