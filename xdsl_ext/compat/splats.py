"""Splats such as `dense<0.0> : tensor<100000x100000xf32>`, of which xDSL stores every element.

Here a splat's `BytesAttr` holds one element, and makes its `data` when that is first asked for.
Measuring, comparing, hashing and printing the constant do not ask.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import repeat
from math import prod
from typing import Any

from xdsl.dialects.builtin import BytesAttr, DenseIntOrFPElementsAttr

_HASHED_BYTES = 1024


def splat(type: Any, element: bytes) -> DenseIntOrFPElementsAttr:
    """The constant of this shaped type whose every element has these bytes."""
    if not (count := prod(type.get_shape())):
        return DenseIntOrFPElementsAttr(type, BytesAttr(b""))
    data = BytesAttr.__new__(BytesAttr)
    vars(data)["run"] = element, count
    return DenseIntOrFPElementsAttr(type, data)


def stored_bytes(constant: DenseIntOrFPElementsAttr) -> bytes:
    """The bytes of all elements, or of one that stands for all."""
    return _run(constant.data)[0]


def is_compact(constant: DenseIntOrFPElementsAttr) -> bool:
    """Whether `splat` made it."""
    return "run" in vars(constant.data)


def _run(attribute: BytesAttr) -> tuple[bytes, int]:
    """Some bytes, and how often they are repeated."""
    return vars(attribute).get("run") or (attribute.data, 1)


def _size(attribute: BytesAttr) -> int:
    part, count = _run(attribute)
    return len(part) * count


def _expand(self: BytesAttr) -> bytes:
    part, count = vars(self)["run"]
    return part * count


def lazy_data() -> cached_property[bytes]:
    data = cached_property(_expand)
    data.__set_name__(BytesAttr, "data")
    return data


def equal(self: BytesAttr, other: object) -> bool:
    if not isinstance(other, BytesAttr) or _size(self) != _size(other):
        return False
    ours, theirs = _run(self), _run(other)
    return ours == theirs if ours[1] == theirs[1] else self.data == other.data


def hashed(self: BytesAttr) -> int:
    part, count = _run(self)
    return hash((part * min(count, _HASHED_BYTES))[:_HASHED_BYTES])


def length(self: DenseIntOrFPElementsAttr) -> int:
    return _size(self.data) // self.get_element_type().compile_time_size


def iter_values(self: DenseIntOrFPElementsAttr) -> Iterator[Any]:
    for part in repeat(*_run(self.data)):
        yield from self.get_element_type().iter_unpack(part)


def is_splat(self: DenseIntOrFPElementsAttr) -> bool:
    """xDSL compares values, by which `-0.0` is `0.0` and one NaN is not another."""
    data, size = stored_bytes(self), self.get_element_type().compile_time_size
    return data.startswith(memoryview(data)[size:])
