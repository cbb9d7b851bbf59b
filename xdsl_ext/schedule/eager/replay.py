"""Showing an observer the steps of a `Schedule`, which are final only once it is written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import FileLineColLoc, FusedLoc, ModuleOp, NoneAttr
from xdsl.ir import Attribute, Operation

from xdsl_ext.driver.reading import parse_unverified
from xdsl_ext.schedule.eager.script import only_navigates
from xdsl_ext.schedule.library import Library, sequences_in
from xdsl_ext.schedule.state import State, observer, observing
from xdsl_ext.viewing import page
from xdsl_ext.viewing.steps import Record

if TYPE_CHECKING:
    from xdsl_ext.schedule.eager.core import Core

_PACKAGE = Path(__file__).parents[2]
_NOTEBOOK_STEPS = 25


def replay(schedule: Core, module: ModuleOp) -> Iterator[int]:
    """Run the script on a copy of the original, and say before each op how many steps are done.

    A step is at its line of the script, and before that at the user's line that made it.
    """
    context = schedule.state.context
    *_, entry = sequences_in(parse_unverified(context, schedule.script(), "<schedule>"))
    for written, read in zip(_steps(schedule.entry.walk()), _steps(entry.walk()), strict=True):
        if _is_users(written.location):
            read.location = FusedLoc((written.location, read.location), NoneAttr())
    refusals = [each for each in reversed(schedule.refusals) if _is_users(each[1].location)]
    state, done = State(context, module, [], Library()), 0
    with state.entered(entry.body, state.arguments) as ops:
        for op in [*ops, None]:
            yield done
            while refusals and refusals[-1][0] == done:
                _, reason = refusals.pop()
                if watching := observer():
                    watching.refused(reason)
            if op is not None:
                state.apply(op)
                done += not only_navigates(op)


def as_html(schedule: Core) -> str:
    """The last steps, as `xdsl-ext explain` shows them."""
    count = len(_steps(schedule.entry.body.ops)) - 1
    module, skipped = schedule.original.clone(), max(count - _NOTEBOOK_STEPS, 0)
    steps = replay(schedule, module)
    with redirect_stderr(StringIO()):  # All was said the first time.
        next(done for done in steps if done == skipped)
        record = Record(module, title=f"After {skipped} steps" if skipped else "As written")
        with observing(record.changed, record.refused):
            list(steps)
    return page.styled(*page.sections(record.steps, skipped))


def _steps(ops: Iterable[Operation]) -> list[Operation]:
    return [op for op in ops if not only_navigates(op)]


def _is_users(at: Attribute) -> bool:
    return isinstance(at, FileLineColLoc) and not Path(at.filename.data).is_relative_to(_PACKAGE)
