"""Schedules that are Python functions, and the files that hold one."""

import runpy
import sys
import traceback
from collections.abc import Callable, Generator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from typing import TypeAlias

from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.diagnostics import DiagnosticError, Source, error
from xdsl_ext.driver.reading import read_text
from xdsl_ext.schedule.eager.methods import Schedule
from xdsl_ext.schedule.eager.replay import replay
from xdsl_ext.schedule.state import observer, observing

Writer: TypeAlias = Callable[[Schedule], object]
"""Makes the steps of a schedule."""


def apply_schedule(module: ModuleOp, write: Writer) -> None:
    """Apply the steps that `write` makes, in such a way that `observing` hears of each."""
    if observer() is None:
        write(Schedule(module))
        return
    schedule = Schedule(module.clone())
    try:
        with observing(None), redirect_stderr(StringIO()):  # The replay says it again.
            write(schedule)
    except DiagnosticError:
        list(replay(schedule, module))
        raise
    list(replay(schedule, module))


def read_writer(path: str) -> Writer:
    """Run a Python file, for its function `schedule`. Only a user names such a file, never IR."""
    source = Source.of(path, read_text(path))
    with _as_users_code(source):
        function = runpy.run_path(path).get("schedule")
    if not callable(function):
        message = "expected the file to define a function `schedule`, which takes a Schedule"
        raise DiagnosticError(error(source.at(0, 0), message))

    def write(schedule: Schedule) -> None:
        with _as_users_code(source):
            function(schedule)
        schedule.check_untouched(source.at(0, 0))

    return write


@contextmanager
def _as_users_code(source: Source) -> Generator[None]:
    """What it prints stays apart from the IR, and what it raises is an error at its line."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except DiagnosticError:
        raise
    except Exception as failure:
        if sys.flags.dev_mode:
            raise
        frames = traceback.extract_tb(failure.__traceback__)
        places = [(at.lineno, at.colno) for at in frames if at.filename == source]
        message = str(failure)
        if isinstance(failure, SyntaxError) and failure.filename == source:
            places, message = [(failure.lineno, (failure.offset or 1) - 1)], failure.msg
        line, column = places[-1] if places else (0, 0)
        at = source.at(line or 0, (column or 0) + 1)
        raise DiagnosticError(error(at, f"{type(failure).__name__}: {message}")) from failure
