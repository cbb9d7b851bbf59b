"""Packing floats bit for bit.

xDSL holds every float as a double, and drops the payload of a NaN on the way in and out. Here the
payload stands at the top of the double's. And a number past the range of `f16` or `f32` rounds
to an infinity where xDSL raises.
"""

import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any

from xdsl.dialects.builtin import AnyFloat, FloatNanEncoding

_MANTISSA_BITS = {"f16": 10, "bf16": 7, "f32": 23}
_DOUBLE_MANTISSA_BITS = 52


def from_bits(bits: int, type: AnyFloat) -> float:
    return type.unpack(bits.to_bytes(type.compile_time_size, "little"), 1)[0]


def _mantissa_bits(type: Any) -> int:
    return _MANTISSA_BITS.get(type.name) or type.SEMANTICS.mantissa_bits


def _has_payloads(type: Any) -> bool:
    return type.name in _MANTISSA_BITS or type.SEMANTICS.nan_encoding is FloatNanEncoding.IEEE


def _nan(negative: int, payload: int, width: int, mantissa_bits: int) -> int:
    """The bits of a NaN, which is the quiet one if it has no other payload."""
    exponent = (1 << width - 1) - (1 << mantissa_bits)
    return negative << width - 1 | exponent | (payload or 1 << mantissa_bits - 1)


def _widened_nan(data: bytes, type: Any) -> float:
    bits, mantissa_bits = int.from_bytes(data, "little"), _mantissa_bits(type)
    payload = bits % (1 << mantissa_bits) << _DOUBLE_MANTISSA_BITS - mantissa_bits
    double = _nan(bits >> type.bitwidth - 1 & 1, payload, 64, _DOUBLE_MANTISSA_BITS)
    return struct.unpack("<d", double.to_bytes(8, "little"))[0]


def _narrowed_nan(value: float, type: Any) -> bytes:
    double, mantissa_bits = int.from_bytes(struct.pack("<d", value), "little"), _mantissa_bits(type)
    payload = double % (1 << _DOUBLE_MANTISSA_BITS) >> _DOUBLE_MANTISSA_BITS - mantissa_bits
    bits = _nan(double >> 63, payload, type.bitwidth, mantissa_bits)
    return bits.to_bytes(type.compile_time_size, "little")


def exact_packing(kind: Any) -> dict[str, object]:
    """The methods that pack and unpack for a class of float types."""
    stock_pack, stock_unpack, stock_iter_unpack = kind.pack, kind.unpack, kind.iter_unpack

    def pack_one(self: Any, value: float) -> bytes:
        if value != value and _has_payloads(self):
            return _narrowed_nan(value, self)
        try:
            return stock_pack(self, [value])
        except OverflowError:
            return stock_pack(self, [math.copysign(math.inf, value)])

    def pack(self: Any, values: Sequence[float]) -> bytes:
        return b"".join([pack_one(self, value) for value in values])

    def with_payloads(self: Any, buffer: Any, values: Any) -> Iterator[float]:
        size = self.compile_time_size
        for n, value in enumerate(values):
            yield value if value == value else _widened_nan(buffer[n * size : (n + 1) * size], self)

    def unpack(self: Any, buffer: Any, count: int) -> tuple[float, ...]:
        return tuple(with_payloads(self, buffer, stock_unpack(self, buffer, count)))

    def iter_unpack(self: Any, buffer: Any) -> Iterator[float]:
        return with_payloads(self, buffer, stock_iter_unpack(self, buffer))

    return {"pack": pack, "unpack": unpack, "iter_unpack": iter_unpack}
