"""The time of a statement in `transform.affine.reorder`: an affine map with marks on results."""

import re
from enum import StrEnum
from typing import NamedTuple

from xdsl.context import Context
from xdsl.ir.affine import AffineMap
from xdsl.utils.exceptions import ParseError

from xdsl_ext.compat.exact import ExactParser


class Mark(StrEnum):
    PARALLEL = "parallel"
    UNROLL = "unroll"
    VECTOR = "vector"


_MARKED = re.compile(rf"\s*(?:({'|'.join(Mark)})\s)?(.*)", re.DOTALL)


class Time(NamedTuple):
    map: AffineMap
    marks: list[Mark | None]

    @staticmethod
    def parse(text: str) -> "Time":
        """From `(i, j) -> (parallel i, j floordiv 8, vector j mod 8)`, or `ValueError`."""
        inputs, _, results = text.partition("->")
        before, bracket, results = results.partition("(")
        matches = [match for each in results.split(",") if (match := _MARKED.fullmatch(each))]
        plain = f"{inputs}->{before}{bracket}{','.join(match[2] for match in matches)}"
        parser = ExactParser(Context(), f"affine_map<{plain}>", "<time>")
        try:
            map = parser.parse_attribute().data  # pyright: ignore[reportAttributeAccessIssue, reportUnknownMemberType, reportUnknownVariableType]
        except ParseError as failure:
            raise ValueError(f'in the time "{text}": {failure.msg}') from None
        assert isinstance(map, AffineMap)
        marks = [Mark(match[1]) if match[1] else None for match in matches]
        inner = [mark for mark in marks if mark in (Mark.UNROLL, Mark.VECTOR)]
        if Mark.VECTOR in inner[:-1]:
            raise ValueError(f'in the time "{text}": only the last loop can be a vector')
        return Time(map, marks[: len(map.results)])
