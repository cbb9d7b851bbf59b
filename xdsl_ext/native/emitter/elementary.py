"""Elementary functions with no branch, call or table, so that they run in vector registers.

Each reduces its argument and sums a series. All are within 4 units in the last place. The forms
that need a wider type to work in are for `f32` alone, and `f64` calls the C library for those.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from xdsl_ext.native.builder import F32, F64, I32, Value
from xdsl_ext.native.emitter.arithmetic import from_library


class _Format(NamedTuple):
    mantissa: int
    """The number of stored bits."""
    bias: int
    exp_terms: int
    log_terms: int


_FORMATS = {F32: _Format(23, 127, 7, 4), F64: _Format(52, 1023, 13, 10)}
_LN2 = 2 * sum(Fraction(1, (2 * n + 1) * 3 ** (2 * n + 1)) for n in range(40))
_LN2_HIGH = float(Fraction(round(_LN2 * 2**12), 2**12))
"""So short that its product with any exponent is exact."""
_LN2_LOW = float(_LN2 - Fraction(_LN2_HIGH))


def _multiply_add(a: Value, b: Value | float, c: Value | float) -> Value:
    return a.intrinsic("fmuladd", b, c)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The constant comes first."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = _multiply_add(total, x, coefficient)
    return total


def _power_of_two(exponent: Value, like: Value) -> Value:
    format = _FORMATS[like.element]
    return (exponent + format.bias << format.mantissa).cast("bitcast", like.element)


def _reduced_exp(x: Value) -> tuple[Value, Value]:
    """The integer `n` and the small `p` for which `exp(x)` is `2**n * (1 + p)`."""
    format = _FORMATS[x.element]
    shifter = x.like(1.5 * 2**format.mantissa)  # Adding it leaves an integer in the low bits.
    shifted = _multiply_add(x, 1 / math.log(2), shifter)
    n = shifted - shifter
    r = _multiply_add(n, -_LN2_LOW, _multiply_add(n, -_LN2_HIGH, x))
    series = _polynomial(r, [1 / math.factorial(k) for k in range(2, format.exp_terms + 1)])
    return shifted.bits() - shifter.bits(), _multiply_add(r * r, series, r)


def exp(x: Value) -> Value:
    format = _FORMATS[x.element]
    highest = (format.bias + 2) * math.log(2)
    # Some processors are slow to underflow, and masked scores do so all the time.
    vanishes = x < -(format.bias + format.mantissa + 1) * math.log(2)
    n, p = _reduced_exp(vanishes.select(0, (x > highest).select(highest, x)))
    half = n >> 1
    return vanishes.select(0, (p + 1) * _power_of_two(half, x) * _power_of_two(n - half, x))


def tanh(x: Value) -> Value:
    size = abs(x)
    n, p = _reduced_exp(2 * (size > 20).select(20, size))
    scale = _power_of_two(n, x)
    expm1 = _multiply_add(p, scale, scale - 1)
    return (expm1 / (expm1 + 2)).intrinsic("copysign", x)


def log(x: Value) -> Value:
    format = _FORMATS[x.element]
    subnormal = x < 2.0 ** (1 - format.bias)
    bits = subnormal.select(x * 2.0**format.mantissa, x).bits()
    # Split off a power of two, so that `1 + f` lies between the roots of 1/2 and of 2.
    exponent = bits - x.like(math.sqrt(0.5)).bits() >> format.mantissa
    f = (bits - (exponent << format.mantissa)).cast("bitcast", x.element) - 1
    n = exponent.resize(I32).cast("sitofp", x.element) - subnormal.select(
        x.like(format.mantissa), 0
    )
    s = f / (f + 2)
    square = s * s
    series = square * _polynomial(square, [2 / (2 * k + 3) for k in range(format.log_terms)])
    small = _multiply_add(s, series - f, n * _LN2_LOW) + f
    special = x.eq(0).select(-math.inf, (x < 0).select(math.nan, x))
    return ((x > 0) & (x < math.inf)).select(_multiply_add(n, _LN2_HIGH, small), special)


@cache
def _log_erfc() -> list[float]:
    """A polynomial in `x - 1` for the logarithm of `erfc(x)`, from 1 to where `erf` rounds to 1."""
    exact = np.vectorize(lambda t: math.log(math.erfc(1 + t)))
    fit = np.polynomial.Chebyshev.interpolate(exact, 8, domain=[0, 3])
    return fit.convert(kind=np.polynomial.Polynomial).coef.tolist()


def erf(x: Value) -> Value:
    if x.element == F64:
        return from_library("erf", x)
    size = abs(x)
    scale = 2 / math.sqrt(math.pi)
    series = [scale * (-1) ** k / (math.factorial(k) * (2 * k + 1)) for k in range(11)]
    near = _multiply_add(size, _polynomial(x * x, [series[0] - 1, *series[1:]]), size)
    far = 1 - exp(_polynomial((size > 4).select(4, size) - 1, _log_erfc()))
    return (size < 1).select(near, far).intrinsic("copysign", x)


@cache
def _pieces_of_inverse_pi() -> list[float]:
    """So short that the product of each with an `f32` is exact, and enough for the largest one."""

    def arctan_of_inverse(n: int) -> Fraction:
        return sum(
            (Fraction((-1) ** k, (2 * k + 1) * n ** (2 * k + 1)) for k in range(50)),
            start=Fraction(),
        )

    inverse = 1 / (16 * arctan_of_inverse(5) - 4 * arctan_of_inverse(239))
    return [int(inverse * 2**shift) % 2**26 / 2**shift for shift in range(26, 209, 26)]


def _sine(x: Value, phase: float) -> Value:
    """`sin(x + phase * pi)`. The angle is counted in half turns, and whole ones are dropped."""
    wide = abs(x).cast("fpext", F64)
    angle, turns = wide.like(phase), wide.like(0)
    for piece in _pieces_of_inverse_pi():
        part = wide * piece
        angle += _multiply_add((part * 0.5).intrinsic("roundeven"), -2, part)
        whole = angle.intrinsic("roundeven")
        angle, turns = angle - whole, turns + whole
    series = [(-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(7)]
    sine = (angle * _polynomial(angle * angle, series)).cast("fptrunc", F32)
    return _is_integer(turns * 0.5).select(sine, -sine)


def _is_integer(x: Value) -> Value:
    return x.intrinsic("trunc").eq(x)


def sin(x: Value) -> Value:
    return (
        from_library("sin", x)
        if x.element == F64
        else _sine(x, 0) * x.like(1).intrinsic("copysign", x)
    )


def cos(x: Value) -> Value:
    return from_library("cos", x) if x.element == F64 else _sine(x, 0.5)


def pow(x: Value, y: Value) -> Value:
    if x.element == F64:
        return from_library("pow", x, y)
    size = exp(y.cast("fpext", F64) * log(abs(x).cast("fpext", F64))).cast("fptrunc", F32)
    size = (y.eq(0) | abs(x).eq(1) & (y.eq(y) | x.eq(1))).select(1, size)
    is_odd = _is_integer(y) & ~_is_integer(y * 0.5)
    is_complex = (x < 0) & (x > -math.inf) & ~_is_integer(y)
    return is_complex.select(math.nan, is_odd.select(size.intrinsic("copysign", x), size))
