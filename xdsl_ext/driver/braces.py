"""Which region lacks its `}`. As any later brace closes it, only the indentation can tell."""

import re
from collections import Counter

from xdsl_ext.diagnostics import Source

_BRACE = re.compile(r'"(?:[^"\\\n]++|\\.)*+"|//.*|([{}])')
_INDENT = re.compile(r"[ \t]*")
_OP_INDENT = re.compile(r'\n([ \t]*)[%"a-z]')


class Braces:
    """Told of each region by the parser. All numbers are offsets into the text."""

    def __init__(self, source: Source):
        self._source = source
        self.open: list[tuple[int, int]] = []
        """Where the op of each open region starts, and its `{`."""
        self.suspect: int | None = None
        """The first `{` whose `}` stands to the left of its op, and so may be another's."""

    def close(self, end: int) -> None:
        op, opening = self.open.pop()
        closing = self._source.text.rfind("}", opening, end)
        if self.suspect is None and closing >= 0 and self._indent(closing) < self._indent(op):
            self.suspect = opening

    def unclosed(self, end: int) -> int | None:
        """The likeliest `{` before `end`, if the file has too few closing braces."""
        counts = Counter(found[1] for found in _BRACE.finditer(self._source.text))
        if not self.open or counts["{"] <= counts["}"]:
            return None
        for op, opening in reversed(self.open) if self.suspect is None else ():
            indents = [len(each) for each in _OP_INDENT.findall(self._source.text, opening, end)]
            if indents and indents[0] > self._indent(op) >= min(indents):
                self.suspect = opening
                break
        return self.suspect or self.open[-1][1]

    def _indent(self, offset: int) -> int:
        line = self._source.line_starts[self._source.locate(offset).line.data - 1]
        found = _INDENT.match(self._source.text, line)
        return len(found[0]) if found else 0
