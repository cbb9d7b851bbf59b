"""Located messages in MLIR's manner, and where they go."""

import re
import sys
from array import array
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from difflib import get_close_matches
from enum import StrEnum
from typing import Self

from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    ArrayAttr,
    CallSiteLoc,
    FileLineColLoc,
    FusedLoc,
    IntAttr,
    LocationAttr,
    NameLoc,
    StringAttr,
    UnregisteredOp,
)
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue
from xdsl.utils.exceptions import DiagnosticException, VerifyException

Place = Operation | SSAValue | LocationAttr
"""What a message can point at."""

_EXCERPT_WIDTH = 200


class Source(str):
    """A file's name that carries its text into locations, so that a message can quote it."""

    text: str
    line_starts: "array[int]"

    @classmethod
    def of(cls, name: str, text: str) -> Self:
        source = cls(name)
        source.text = text
        source.line_starts = array("q", [0, *(found.end() for found in re.finditer("\n", text))])
        return source

    def line(self, number: int) -> str:
        starts = self.line_starts
        return self.text[starts[number - 1] : starts[number] - 1 if number < len(starts) else None]

    def locate(self, offset: int) -> FileLineColLoc:
        line = bisect_right(self.line_starts, offset)
        return self.at(line, offset - self.line_starts[line - 1] + 1)

    def at(self, line: int, column: int) -> FileLineColLoc:
        return FileLineColLoc(StringAttr(self), IntAttr(line), IntAttr(column))


def _file_position(location: Attribute) -> FileLineColLoc | None:
    match location:
        case FileLineColLoc():
            return location
        case NameLoc():
            return _file_position(location.location)
        case CallSiteLoc():
            return _file_position(location.callee)
        case FusedLoc(locations=ArrayAttr(data=parts)):
            return next(filter(None, map(_file_position, parts)), None)
        case _:
            return None


def location_of(at: Place) -> LocationAttr:
    """The file position of `at`, or else that of the nearest op around it that has one."""
    if isinstance(at, Attribute):
        return _file_position(at) or at
    if isinstance(at, BlockArgument | Operation) and (position := _file_position(at.location)):
        return position
    around = at.owner if isinstance(at, SSAValue) else at.parent
    if isinstance(around, Block):
        around = around.parent_op()
    return UNKNOWN_LOC if around is None else location_of(around)


def name_of(op: Operation) -> str:
    """The op's name as it is written, for unregistered ops too."""
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    REMARK = "remark"
    NOTE = "note"


@dataclass(frozen=True)
class Diagnostic:
    """A message about one place, with notes about others."""

    severity: Severity
    location: LocationAttr
    message: str
    notes: tuple["Diagnostic", ...] = ()

    def note(self, at: Place, message: str) -> Self:
        """This diagnostic with one more note."""
        note = Diagnostic(Severity.NOTE, location_of(at), message)
        return replace(self, notes=(*self.notes, note))

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.message}"]
        if isinstance(at := self.location, FileLineColLoc):
            lines[0] = f"{at.filename.data}:{at.line.data}:{at.column.data}: {lines[0]}"
            lines += _excerpt(at)
        return "\n".join([*lines, *map(str, self.notes)])


def _excerpt(at: FileLineColLoc) -> list[str]:
    """The source line, cut to a readable width, and a caret under the column."""
    if not isinstance(source := at.filename.data, Source) or not at.line.data:
        return []
    column = at.column.data - 1
    start = 0 if column < _EXCERPT_WIDTH else column - _EXCERPT_WIDTH // 2
    line = source.line(at.line.data)[start : start + _EXCERPT_WIDTH].rstrip()
    line = "".join(c if c.isprintable() or c == "\t" else "?" for c in line)
    return [line.expandtabs(), " " * len(line[: column - start].expandtabs()) + "^"]


def error(at: Place, message: str) -> Diagnostic:
    return Diagnostic(Severity.ERROR, location_of(at), message)


def warning(at: Place, message: str) -> Diagnostic:
    return Diagnostic(Severity.WARNING, location_of(at), message)


def remark(at: Place, message: str) -> Diagnostic:
    return Diagnostic(Severity.REMARK, location_of(at), message)


def op_error(op: Operation, message: str) -> Diagnostic:
    """An error that begins with the op's name."""
    return error(op, f"'{name_of(op)}' op {message}")


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """The end of a message about an unknown name, if a known one is much like it."""
    similar = get_close_matches(name, list(known), n=1, cutoff=cutoff)
    return f"; did you mean '{similar[0]}'?" if similar else ""


class DiagnosticError(DiagnosticException):
    """A failure with a place and a reason. Its text is what the command line prints."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic


class InvalidOp(DiagnosticError, VerifyException):
    """A verifier's failure that has notes, or that lies elsewhere than at the verified op."""


Handler = Callable[[Diagnostic], object]

_handler: ContextVar[Handler] = ContextVar(
    "diagnostic handler", default=lambda diagnostic: print(diagnostic, file=sys.stderr)
)


def emit(diagnostic: Diagnostic) -> None:
    """Report something that does not stop the work: on stderr, unless `handled_by` is in force."""
    _handler.get()(diagnostic)


@contextmanager
def handled_by(handler: Handler) -> Generator[None]:
    """Send what is emitted inside the `with` block to `handler`."""
    token = _handler.set(handler)
    try:
        yield
    finally:
        _handler.reset(token)
