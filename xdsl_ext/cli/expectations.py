"""`--verify-diagnostics`: comments such as `// expected-error @below {{text}}`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from xdsl.dialects.builtin import FileLineColLoc

from xdsl_ext.diagnostics import Diagnostic, DiagnosticError, Source, error

_COMMENT = re.compile(
    r"expected-(?P<severity>error|warning|remark|note)(?P<regex>-re)? *"
    r"(?:@(?P<where>[+-]\d+|above|below|unknown))? *\{\{(?P<text>.*)\}\}\s*$"
)


@dataclass
class _Expectation:
    comment: FileLineColLoc
    severity: str
    line: int | None
    text: str
    pattern: re.Pattern[str]
    met: bool = False

    def matches(self, diagnostic: Diagnostic) -> bool:
        at = diagnostic.location
        line = at.line.data if isinstance(at, FileLineColLoc) else None
        here = (line, diagnostic.severity) == (self.line, self.severity)
        return here and self.pattern.search(diagnostic.message) is not None


def mismatches(text: str, name: str, produced: Iterable[Diagnostic]) -> Iterator[Diagnostic]:
    """An error for each diagnostic that no comment expects, and for each comment left unmet."""
    expected = list(_expectations(Source.of(name, text)))
    for diagnostic in (part for whole in produced for part in (whole, *whole.notes)):
        matching = [e for e in expected if e.matches(diagnostic)]
        if matching:
            next((e for e in matching if not e.met), matching[0]).met = True
        else:
            yield error(
                diagnostic.location, f"unexpected {diagnostic.severity}: {diagnostic.message}"
            )
    for e in expected:
        if not e.met:
            yield error(e.comment, f'expected {e.severity} "{e.text}" was not produced')


def _expectations(source: Source) -> Iterator[_Expectation]:
    lines = enumerate(source.text.split("\n"), 1)
    comments = {n: found for n, line in lines if (found := _COMMENT.search(line))}
    for number, found in comments.items():
        at = source.at(number, found.start() + 1)
        match found["where"]:
            case "unknown":
                line = None
            case "above" | "below" as side:
                line = number
                while line in comments:
                    line += 1 if side == "below" else -1
            case offset:
                line = number + int(offset or 0)
        try:
            pattern = _pattern(found["text"], bool(found["regex"]))
        except re.error as failure:
            raise DiagnosticError(error(at, f"invalid regex: {failure}")) from None
        yield _Expectation(at, found["severity"], line, found["text"], pattern)


def _pattern(text: str, with_regexes: bool) -> re.Pattern[str]:
    """The text stands for itself, apart from the `{{regex}}` parts of an `expected-error-re`."""
    parts = re.split(r"\{\{(.*?)\}\}", text) if with_regexes else [text]
    return re.compile("".join(f"(?:{p})" if n % 2 else re.escape(p) for n, p in enumerate(parts)))
