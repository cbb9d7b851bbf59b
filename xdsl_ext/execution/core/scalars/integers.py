"""The integer operations that NumPy lacks, or defines otherwise than MLIR."""

from __future__ import annotations

import numpy as np

from xdsl_ext.calling.errors import Fault
from xdsl_ext.execution.core.scalars.encoding import Numbers, anywhere, where


def truncating_divide(a: Numbers, b: Numbers) -> Numbers:
    return (a - np.fmod(a, b)) // b


def ceiling_divide(a: Numbers, b: Numbers) -> Numbers:
    return a // b + (a % b != 0)


def power(base: Numbers, exponent: Numbers) -> Numbers:
    """A negative power truncates to zero, unless the base is 1 or -1."""
    negative = exponent < 0
    if anywhere(negative & (base == 0)):
        raise Fault("divides by zero")
    result = np.power(base, where(negative, exponent & 1, exponent))
    return result * (~negative | (abs(base) == 1))


def leading_zeros(width: int, x: Numbers) -> Numbers:
    for step in range((width - 1).bit_length()):
        x = x | x >> (1 << step)
    return width - np.bitwise_count(x)


def trailing_zeros(width: int, x: Numbers) -> Numbers:
    return np.minimum(np.bitwise_count(~x & (x - 1)), width)


def add_with_carry(width: int, a: Numbers, b: Numbers) -> tuple[Numbers, Numbers]:
    total = (a + b) & ((1 << width) - 1)
    return total, total < a


def full_product(width: int, a: Numbers, b: Numbers) -> tuple[Numbers, Numbers]:
    """The low and the high `width` bits of a product, signed if its factors are."""
    wide = np.int64 if a.dtype.kind == "i" else np.uint64
    a, b = wide(a), wide(b)
    a_high, a_low = a >> 32, a & 0xFFFFFFFF
    b_high, b_low = b >> 32, b & 0xFFFFFFFF
    middle = a_high * b_low + wide(np.uint64(a_low * b_low) >> 32)
    other = a_low * b_high + (middle & 0xFFFFFFFF)
    low, high = a * b, a_high * b_high + (middle >> 32) + (other >> 32)
    return low, np.uint64(high) << (64 - width) | np.uint64(low) >> width
