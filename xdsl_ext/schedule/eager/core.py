"""What a `Schedule` does with any op: add it to the script, run it, and take it back."""

import linecache
import sys
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NoReturn, Protocol, TypeVar

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, ModuleOp, StringAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import SymbolTable
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.analysis.verification import verify
from xdsl_ext.compat.journal import recording
from xdsl_ext.diagnostics import Diagnostic, DiagnosticError, Source, error, op_error
from xdsl_ext.dialects.transform.handles import SplitHandleOp
from xdsl_ext.dialects.transform.named import NamedSequenceOp
from xdsl_ext.dialects.transform.regions import YieldOp
from xdsl_ext.driver.context import new_context
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.schedule import rules as rules
from xdsl_ext.schedule.eager.handle import Handle
from xdsl_ext.schedule.eager.replay import as_html
from xdsl_ext.schedule.eager.script import empty_script, name_for, only_navigates, spell_script
from xdsl_ext.schedule.eager.state import EagerState, Mark
from xdsl_ext.schedule.failures import SilenceableFailure
from xdsl_ext.schedule.handles import Entry
from xdsl_ext.schedule.library import Library

_T = TypeVar("_T")
_HERE = str(Path(__file__).parent)


class Chooser(Protocol):
    """Makes the choices of a schedule. The first option is the one that its author prefers."""

    def __call__(self, name: str, options: Sequence[_T], /) -> _T: ...


def first(name: str, options: Sequence[_T], /) -> _T:
    return options[0]


class Refused(DiagnosticError):
    """A step that does not apply, or could change values. The schedule is as it was before it."""


@dataclass
class Attempt:
    """The outcome of `with schedule.attempt()`: true unless its steps were taken back."""

    refusal: Refused | None = None

    def __bool__(self) -> bool:
        return self.refusal is None


@dataclass
class _Step:
    """An op that does more than navigate."""

    op: Operation
    before: Mark


@dataclass
class _Body:
    """A block that is being written."""

    block: Block
    steps: list[_Step] = field(default_factory=list[_Step])
    kept: int = 0
    """How many steps came before the `attempt` that is under way."""


class Core:
    """A payload, and the script that has made it what it is."""

    def __init__(self, module: ModuleOp, *, choose: Chooser = first):
        if not isinstance(module, ModuleOp):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise TypeError(f"expected a module, as from xdsl_ext.parse, got {type(module)}")
        verify(module)
        self.payload = module
        """The module itself, as it is now."""
        self.original = module.clone()
        """A copy of the module as it was given."""
        self.refusals: list[tuple[int, Diagnostic]] = []
        """Those that an `attempt` has let pass, each with the number of steps before it."""
        self._choose = choose
        self._module, self.entry = empty_script()
        self._body = _Body(self.entry.body.block)
        self._comments: dict[Operation, list[str]] = {}
        self._parts: dict[SSAValue, tuple[Handle, ...]] = {}
        self._sources: dict[str, Source] = {}
        context = new_context(allow_unregistered=True)
        self.state = EagerState(context, module, self._body.block.args[0], Library())

    def script(self) -> str:
        """The steps so far as a transform module, which does the same to the original payload."""
        return spell_script(self.entry, self._comments)

    def __repr__(self) -> str:
        return f"<Schedule of {len(self._body.steps)} steps>"

    def _repr_html_(self) -> str:
        return as_html(self)

    def choose(self, name: str, options: Sequence[_T]) -> _T:
        """The first of the options, unless a tuner is trying another."""
        if not len(options):
            raise ValueError(f"the choice '{name}' has no options")
        return self._choose(name, options) if len(options) > 1 else options[0]

    def comment(self, text: str) -> None:
        """Put a comment in the script, before the next step."""
        pending = self._comments.setdefault(self._end, [])
        pending.append(text)
        self.state.history.record(pending.pop)

    def apply(self, op: Operation) -> tuple[Handle, ...]:
        """Run a transform op that was built on handles, add it to the script, give its results.

        If it raises, `Refused` or otherwise, the payload, handles and script are as they were.
        """
        op.location = self._caller()
        handles, op.operands = tuple(op.operands), ()
        self.check_untouched()
        op.operands = [self._value_of(handle, op) for handle in handles]
        history = self.state.history
        before = history.mark()
        with history.transaction():
            self._append(op, before)
            try:
                op.verify()
            except VerifyException as failure:
                if isinstance(failure, DiagnosticError):
                    raise
                raise DiagnosticError(op_error(op, str(failure).partition("\n")[0])) from None
            try:
                with recording(history.journal):
                    self.state.apply(op)
            except SilenceableFailure as failure:
                raise Refused(failure.at(op)) from None
        for result in op.results:
            result.name_hint = name_for(result, self.state.payload(result))
        return tuple(Handle(self, result) for result in op.results)

    @contextmanager
    def attempt(self) -> Generator[Attempt]:
        """Take back all the steps of the `with` block if it raises, and go on if that is a refusal.

        To give up for a reason of your own, call `refuse`.
        """
        outcome, body = Attempt(), self._body
        kept, body.kept = body.kept, len(body.steps)
        try:
            with self.state.history.transaction():
                yield outcome
        except Refused as refusal:
            outcome.refusal = refusal
        except Refusal as refusal:
            outcome.refusal = Refused(refusal.diagnostic())
        finally:
            body.kept = kept
        if outcome.refusal and body.block is self.entry.body.block:
            self.refusals.append((len(body.steps), outcome.refusal.diagnostic))
            self.state.history.record(self.refusals.pop)

    def refuse(self, reason: str) -> NoReturn:
        """Raise `Refused` at the caller's line."""
        raise Refused(error(self._caller(), reason))

    def undo(self, steps: int = 1) -> None:
        """Take back the last steps. Those that only find ops are not counted.

        Inside an `attempt`, only its own steps can be taken back.
        """
        self.check_untouched()
        if not 0 <= steps <= (count := len(self._body.steps) - self._body.kept):
            raise ValueError(f"cannot undo {steps} of {count} steps")
        if steps:
            self.state.history.rewind(self._body.steps[-steps].before)
            self._comments.pop(self._end, None)

    def entries_of(self, handle: Handle) -> list[Entry]:
        """What a handle lists now."""
        bound = self.state.handle(handle.value)
        if bound is None or bound.invalidated:
            user = YieldOp()
            user.location = self._caller()
            self._value_of(handle, user)
        return self.state.payload(handle.value)

    def parts_of(self, handle: Handle) -> tuple[Handle, ...]:
        """A handle to each entry of a handle."""
        if len(entries := self.entries_of(handle)) <= 1:
            return (handle,) * len(entries)
        parts = self._parts.get(handle.value, ())
        if len(parts) != len(entries) or not all(part.is_valid for part in parts):
            parts = self._parts[handle.value] = self.apply(SplitHandleOp(handle, len(entries)))
        return parts

    @contextmanager
    def _writing(self, block: Block) -> Generator[None]:
        """Add the steps of the `with` block to the body of another op."""
        outer, self._body = self._body, _Body(block)
        try:
            with recording(self.state.history.journal.outer):
                yield
        finally:
            self._body = outer

    def _declare(self, sequence: NamedSequenceOp) -> NamedSequenceOp:
        """The script's copy of a sequence, which is made if need be."""
        known = SymbolTable.lookup_symbol(self._module, sequence.sym_name)
        if not isinstance(known, NamedSequenceOp):
            self._module.body.block.insert_op_before(known := sequence.clone(), self.entry)
            self.state.history.record(known.detach)
        elif not known.is_structurally_equivalent(sequence):
            found = error(sequence, f"doubly defined symbol @{sequence.sym_name.data}")
            raise DiagnosticError(found.note(known, "previously defined here"))
        return known

    def _copy_of(self, block: Block) -> Block:
        """A copy that keeps the comments, and outlives the undoing of the block's steps."""
        assert block.parent is not None
        region = block.parent.clone()
        for old, new in zip(block.walk(), region.walk(), strict=True):
            if comments := self._comments.get(old):
                self._comments[new] = list(comments)
        return region.detach_block(0)

    @property
    def _end(self) -> Operation:
        """The terminator of the block being written. It has the comments that await a step."""
        assert self._body.block.last_op is not None
        return self._body.block.last_op

    def _append(self, op: Operation, before: Mark) -> None:
        body, end, record = self._body, self._end, self.state.history.record
        body.block.insert_op_before(op, end)
        record(partial(_drop, op))
        if not only_navigates(op):
            body.steps.append(_Step(op, before))
            record(body.steps.pop)
            self._move_comments(end, op)
            record(partial(self._move_comments, op, end))

    def _move_comments(self, source: Operation, target: Operation) -> None:
        if source in self._comments:
            self._comments[target] = self._comments.pop(source)

    def check_untouched(self, at: FileLineColLoc | None = None) -> None:
        """Raise unless the script accounts for every change to the payload."""
        if not self.state.history.journal.is_complete:
            message = (
                "the payload has been changed outside this schedule, whose script would not say "
                "so; use `apply_registered_pass` for a pass, or start a new Schedule"
            )
            raise DiagnosticError(error(at or self._caller(), message))

    def _value_of(self, handle: SSAValue, user: Operation) -> SSAValue:
        if not isinstance(handle, Handle) or handle.schedule is not self:
            raise DiagnosticError(error(user, "expected a handle of this schedule"))
        if (bound := self.state.handle(handle.value)) is None:
            found = error(user, "op uses a handle from a step that is taken back or has ended")
            raise DiagnosticError(found.note(handle.value, "the handle was made here"))
        if bound.invalidated:
            raise DiagnosticError(bound.invalidated(user))
        return handle.value

    def _caller(self) -> FileLineColLoc:
        """The line from which this package was entered."""
        frame = sys._getframe()  # pyright: ignore[reportPrivateUsage]
        while frame.f_back and frame.f_code.co_filename.startswith(_HERE):
            frame = frame.f_back
        name, line = frame.f_code.co_filename, frame.f_lineno
        if name not in self._sources:
            linecache.checkcache(name)  # The file may have been edited and run again.
            self._sources[name] = Source.of(name, "".join(linecache.getlines(name)))
        source = self._sources[name]
        if not 0 < line < len(source.line_starts):  # As for `python -c`, whose text is not kept.
            return FileLineColLoc(StringAttr(name), IntAttr(line), IntAttr(1))
        text = source.line(line)
        return source.at(line, len(text) - len(text.lstrip()) + 1)


def _drop(op: Operation) -> None:
    op.detach()
    op.operands = ()
