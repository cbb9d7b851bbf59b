"""Showing an observer the steps of a `Schedule`, which are final only once it is written."""

from collections.abc import Callable, Iterable
from pathlib import Path

from xdsl.dialects.builtin import ArrayAttr, FileLineColLoc, FusedLoc, ModuleOp, NoneAttr
from xdsl.ir import Attribute, Operation

from xdsl_ext.diagnostics import DiagnosticError, handled_by
from xdsl_ext.driver.reading import parse_unverified
from xdsl_ext.schedule.eager.core import Core
from xdsl_ext.schedule.eager.methods import Schedule
from xdsl_ext.schedule.eager.script import only_navigates
from xdsl_ext.schedule.library import Library, sequences_in
from xdsl_ext.schedule.state import State, observer, observing

_PACKAGE = Path(__file__).parents[2]


def apply_schedule(module: ModuleOp, write: Callable[[Schedule], object]) -> None:
    """Apply the steps that `write` makes, in such a way that `observing` hears of each."""
    if observer() is None:
        write(Schedule(module))
        return
    schedule = Schedule(module.clone())
    try:
        with observing(None), handled_by(lambda _: None):
            write(schedule)
    except DiagnosticError:
        replay(schedule, module)
        raise
    replay(schedule, module)


def replay(schedule: Core, module: ModuleOp) -> None:
    """Run the script on a copy of the original. A step is also at the user's line that made it."""
    context = schedule.state.context
    *_, entry = sequences_in(parse_unverified(context, schedule.script(), "<schedule>"))
    for written, read in zip(_steps(schedule.entry.walk()), _steps(entry.walk()), strict=True):
        if _is_users(written.location):
            read.location = FusedLoc(ArrayAttr([written.location, read.location]), NoneAttr())
    refusals = [each for each in reversed(schedule.refusals) if _is_users(each[1].location)]
    state, watching, done = State(context, module, [], Library()), observer(), 0
    with state.entered(entry.body, state.arguments) as ops:
        for op in [*ops, None]:
            while watching and refusals and refusals[-1][0] == done:
                watching.refused(refusals.pop()[1])
            if op is not None:
                state.apply(op)
                done += not only_navigates(op)


def _steps(ops: Iterable[Operation]) -> list[Operation]:
    return [op for op in ops if not only_navigates(op)]


def _is_users(at: Attribute) -> bool:
    return isinstance(at, FileLineColLoc) and not Path(at.filename.data).is_relative_to(_PACKAGE)
