"""Gap: xDSL packs or unpacks an `array<i32: ...>` each time it builds an op or names an operand.

Ops with several lists of operands, such as slices, spend much of their time on that. Here an array
remembers its values, and equal short arrays of `i32` or `i64` are one object.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from xdsl.dialects.builtin import DenseArrayBase, i32, i64

_SHORT = 16

_pack: Any = DenseArrayBase.from_list
_unpack: Any = vars(DenseArrayBase)["get_values"]


@lru_cache(maxsize=1024)
def _shared(is_wide: bool, values: tuple[int, ...]) -> Any:
    return _pack(i64 if is_wide else i32, values)


def _from_list(data_type: Any, data: Sequence[Any]) -> Any:
    if (data_type is i32 or data_type is i64) and len(data := tuple(data)) <= _SHORT:
        return _shared(data_type is i64, data)
    return _pack(data_type, data)


def _get_values(self: Any) -> Any:
    if (values := vars(self).get("values")) is None:
        values = vars(self)["values"] = _unpack(self)
    return values


DenseArrayBase.from_list = staticmethod(_from_list)
DenseArrayBase.get_values = _get_values  # pyright: ignore[reportAttributeAccessIssue]
