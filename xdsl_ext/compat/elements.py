"""Reading large dense constants piece by piece.

xDSL copies a hex string several times, and makes some objects for each number of a list.
"""

import re
from binascii import unhexlify
from functools import reduce
from io import BytesIO
from math import prod
from typing import Any

from xdsl.dialects.builtin import AnyFloat, DenseIntOrFPElementsAttr, TensorType

PIECE = 2**16
"""In characters."""

_INTEGER = re.compile(r"-?[0-9]{1,20}")
_FLOAT = re.compile(r"-?[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?")


def from_hex(text: str, start: int, end: int) -> bytes:
    """The bytes that an even number of hex digits stand for."""
    data = BytesIO()
    for at in range(start, end, PIECE):
        data.write(unhexlify(text[at : min(at + PIECE, end)]))
    return data.getvalue()


def from_lists(text: str, start: int, end: int, type: Any) -> bytes | None:
    """The elements, if the text is nested lists of decimal numbers that suit the shaped type."""
    element, shape = type.element_type, type.get_shape()
    if not 0 < prod(shape) < end - start:
        return None
    number, convert = (_FLOAT, float) if isinstance(element, AnyFloat) else (_INTEGER, int)
    outline = reduce(lambda item, n: f"[{f'{item},' * (n - 1)}{item}]", reversed(shape), "0")
    data, matched = BytesIO(), 0
    while start < end:
        stop = text.find(",", start + PIECE, end) + 1 or end
        piece, start = text[start:stop], stop
        if not outline.startswith(found := "".join(number.sub("0", piece).split()), matched):
            return None
        matched += len(found)
        values: list[Any] = list(map(convert, number.findall(piece)))
        part = DenseIntOrFPElementsAttr.from_list(TensorType(element, [len(values)]), values)
        data.write(part.data.data)
    return data.getvalue() if matched == len(outline) else None
