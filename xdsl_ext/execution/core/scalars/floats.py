"""The floating-point operations that NumPy lacks, or defines otherwise than MLIR."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from xdsl_ext.calling.dtypes import finfo, float_dtype
from xdsl_ext.execution.core.scalars.encoding import (
    Function,
    Numbers,
    anywhere,
    as_double,
    bits,
    is_array,
    where,
)


@dataclass(frozen=True)
class Extremum:
    """IEEE 754's maximum or minimum, with the interface of a ufunc.

    NumPy's own take -0 and +0 for equal and return either.
    """

    pick: np.ufunc
    sign: np.ufunc
    """The sign bit of the result, from those of the operands."""
    limits: Function
    """From one operand, the range to which that confines the other."""

    def __call__(self, a: Numbers, b: Numbers, out: Numbers = None) -> Numbers:
        if is_array(b):
            a, b = b, a
        # Only `clip` is vectorised for a scalar.
        if not is_array(b) and a.size >= 4096 and a.itemsize >= 4:
            if b != 0:
                return a.clip(*self.limits(b), out=out)
            if self.pick is np.maximum and not bits(b):  # a ReLU; adding +0 turns -0 into +0
                out = a.clip(*self.limits(b), out=out)
                return np.add(out, b, out=out)
        if not anywhere(a == b):
            return self.pick(a, b, out=out)
        signs = self.sign(bits(a), bits(b)).view(a.dtype)
        return np.copysign(self.pick(a, b, out=out), signs, out=out)

    def reduce(self, x: Numbers, axis: tuple[int, ...], **options: Any) -> Numbers:
        result = self.pick.reduce(x, axis, **options)
        if anywhere(result == 0):
            signs = self.sign.reduce(bits(x), axis).view(x.dtype)
            return np.copysign(result, signs.reshape(result.shape))
        return result


maximum = Extremum(np.maximum, np.bitwise_and, lambda low: (low, np.inf))
minimum = Extremum(np.minimum, np.bitwise_or, lambda high: (-np.inf, high))


def clamp(x: Numbers, low: Numbers, high: Numbers) -> Numbers:
    return maximum(minimum(x, high), low)


def round_half_away(x: Numbers) -> Numbers:
    whole = np.trunc(x)
    return np.copysign(abs(whole) + (abs(x - whole) >= 0.5), x)


def reciprocal_root(x: Numbers) -> Numbers:
    return np.reciprocal(np.sqrt(x))


def power(x: Numbers, exponent: Numbers) -> Numbers:
    """NumPy may take `sqrt` for a power of 0.5, which differs at -0 and at -infinity."""
    if anywhere(is_root := exponent == 0.5):
        x = where(is_root & ((x == 0) | np.isinf(x)), abs(x), x)
    return np.power(x, exponent)


def integer_power(x: Numbers, exponent: Numbers) -> Numbers:
    """The sign is taken apart, since a double may not hold the exponent's parity."""
    size = np.power(abs(as_double(x)), as_double(exponent))
    return where(np.signbit(x) & (exponent & 1 != 0), -size, size)


def is_normal(x: Numbers) -> Numbers:
    return np.isfinite(x) & (abs(x) >= finfo(x.dtype).smallest_normal)


def leading_power(x: Numbers) -> Numbers:
    """The power of two that the exponent of `x` stands for, as a double; NaN if it has none."""
    exponent = bits(np.float32(x)) >> 23 & 0xFF
    return as_double(np.uint8(exponent).view(float_dtype("f8E8M0FNU")))


def narrow(dtype: np.dtype[Any], moves: Function, x: Numbers) -> Numbers:
    """Round to the nearest `dtype`, or to the other neighbour where `moves` says so.

    `moves` gets `x`, the nearest value and the other neighbour.
    """
    nearest = x.astype(dtype)
    limit = finfo(dtype).max
    other = np.nextafter(nearest, np.copysign(np.inf, x - nearest).astype(dtype))
    other = where(np.isinf(nearest), np.copysign(limit, nearest), other)
    inexact = np.isfinite(x) & (x != nearest)
    return where(inexact & moves(*map(as_double, (x, nearest, other))), other, nearest)


def _two_sum(a: Numbers, b: Numbers) -> tuple[Numbers, Numbers]:
    """A rounded sum and its exact error."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _two_product(a: Numbers, b: Numbers) -> tuple[Numbers, Numbers]:
    """A rounded product of doubles and its exact error."""

    def halves(x: Numbers) -> tuple[Numbers, Numbers]:
        scaled = x * (2.0**27 + 1)
        high = scaled - (scaled - x)
        return high, x - high

    (a1, a0), (b1, b0) = halves(a), halves(b)
    product = a * b
    return product, a1 * b1 - product + a1 * b0 + a0 * b1 + a0 * b0


def _odd_sum(a: Numbers, b: Numbers) -> Numbers:
    """A sum rounded to an odd last bit if inexact, which makes rounding twice safe."""
    total, error = _two_sum(a, b)
    moves = (abs(error) > 0) & (bits(total) & 1 == 0)
    return where(moves, np.nextafter(total, np.copysign(np.inf, error)), total)


def _rational_fma(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact) if exact else a * b + c
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def fused_multiply_add(a: Numbers, b: Numbers, c: Numbers) -> Numbers:
    """`a * b + c` as a double that rounds to the operands' type as the exact value."""
    if a.dtype != np.float64:
        return _odd_sum(as_double(a) * as_double(b), as_double(c))
    product, low = _two_product(a, b)
    total, error = _two_sum(product, c)
    rest = _odd_sum(error, low)
    result = where(rest == 0, total, total + rest)
    # The error terms are exact only while nothing overflows or underflows.
    lost = ~np.isfinite(result) | ((abs(product) < 2.0**-900) & (a != 0) & (b != 0))
    if not is_array(result):
        return np.float64(_rational_fma(a, b, c)) if lost else result
    triples = zip(*(x[lost].tolist() for x in np.broadcast_arrays(a, b, c)))
    result[lost] = [_rational_fma(*triple) for triple in triples]
    return result
