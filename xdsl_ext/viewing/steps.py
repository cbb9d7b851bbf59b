"""A record of what each step of a schedule or a pipeline did."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import PurePath

from xdsl.dialects.builtin import ArrayAttr, FileLineColLoc, FusedLoc, ModuleOp
from xdsl.ir import Attribute, Operation

from xdsl_ext.diagnostics import Diagnostic, Source
from xdsl_ext.viewing.loops import Line, View, is_schedule
from xdsl_ext.viewing.tiles import Tiling, tiling_of

_PICTURES = 3
_STATEMENT_LINES = 8
_LINE_WIDTH = 400
_SIGNATURE = re.compile(r"\s+: \(?!.*")
_HEADS = "transform.named_sequence", "def "
"""A comment above these is about the whole schedule."""


@dataclass(frozen=True)
class Step:
    """The first step of a record is the payload as written."""

    title: str
    view: Sequence[Line] = ()
    """After the step."""
    where: str = ""
    code: str = ""
    comment: str = ""
    tilings: Sequence[Tiling] = ()
    refusal: Diagnostic | None = None
    time: float | str | None = None
    """In seconds, or why there is none."""


class Record:
    """Its methods are for an observer of the transform interpreter."""

    def __init__(
        self,
        payload: ModuleOp,
        time: Callable[[ModuleOp], float | str | None] = lambda _: None,
        title: str = "As written",
    ) -> None:
        self._payload, self._time = payload, time
        self._known = set(payload.walk())
        self._read: set[tuple[str, int]] = set()
        """The lines that have been searched for comments."""
        self.steps = [Step(title, View(payload).lines, time=time(payload))]

    def changed(self, op: Operation) -> None:
        self._add(op.name.removeprefix("transform."), op.location)

    def passed(self, name: str) -> None:
        """A pass has ended. It is a step unless transform ops account for what it did."""
        last = next(step.view for step in reversed(self.steps) if step.refusal is None)
        if set(self._payload.walk()) != self._known or View(self._payload).lines != last:
            self._add(name, None)

    def refused(self, reason: Diagnostic) -> None:
        self.steps.append(Step("Refused", (), *self._source(reason.location), refusal=reason))

    def failed(self, reason: Diagnostic) -> None:
        """A pass has failed. That may be the refusal of its last step, once more."""
        last = self.steps[-1].refusal
        if last is None or all(each.message != reason.message for each in (last, *last.notes)):
            self.refused(reason)

    def _add(self, title: str, location: Attribute | None) -> None:
        view, ops = View(self._payload), list(self._payload.walk())
        new = dict.fromkeys(op for op in ops if op not in self._known and not is_schedule(op))
        self._known = set(ops)
        # A fused op is cut by loops that were there before.
        among = None if "fuse_into" in title else new
        tilings = dict.fromkeys(filter(None, (tiling_of(op, view.spelling, among) for op in new)))
        shown, time = list(islice(tilings, _PICTURES)), self._time(self._payload)
        self.steps.append(Step(title, view.lines, *self._source(location), shown, time=time))

    def _source(self, location: Attribute | None) -> tuple[str, str, str]:
        """Where a step is, its text, and the comments since the step before.

        One that was written in Python is also at a line of its script.
        """
        fused = location.locations if isinstance(location, FusedLoc) else None
        parts = fused.data if isinstance(fused, ArrayAttr) else [location]
        if not (positions := [each for each in parts if isinstance(each, FileLineColLoc)]):
            return "", "", ""
        comments = [line for at in positions for line in self._comments_above(at)]
        at = positions[0]
        where = f"{PurePath(at.filename.data).name}:{at.line.data}"
        return where, _statement(at), " ".join(comments)

    def _comments_above(self, at: FileLineColLoc) -> list[str]:
        """Those of its paragraph that no earlier step has shown."""
        name, found = at.filename.data, list[str]()
        for number in range(at.line.data, 0, -1):
            text = _line(at, number).strip()
            if (name, number) in self._read or not text or text.startswith(_HEADS):
                break
            self._read.add((name, number))
            if text.startswith(("//", "# ")):
                found.append(text.lstrip("/# "))
        return found[::-1]


def _line(at: FileLineColLoc, number: int) -> str:
    source = at.filename.data
    if isinstance(source, Source) and 0 < number <= len(source.line_starts):
        return source.line(number)[:_LINE_WIDTH]
    return ""


def _statement(at: FileLineColLoc) -> str:
    """The line, and those after it that are indented further or close it. Less a signature."""
    first, *rest = (_line(at, at.line.data + n) for n in range(_STATEMENT_LINES))
    margin = len(first) - len(first.lstrip())
    more = takewhile(lambda line: line[margin:][:1] in (" ", "\t", "}", ")"), rest)
    return _SIGNATURE.sub("", "\n".join(line[margin:].rstrip() for line in (first, *more)))
