"""erf and erfc on arrays, from Taylor series around the points of a fine grid."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from xdsl_ext.execution.core.scalars.encoding import Numbers, is_array

_POINTS_PER_UNIT = 256
_REACH = 28
"""Beyond this, both functions are constant in double precision."""
_DEGREE: dict[Any, int] = {np.float32: 4, np.float64: 10}


@cache
def _coefficients(function: Callable[[float], float], sign: int, dtype: Any) -> Numbers:
    """Row n holds the nth Taylor coefficient at each point.

    The derivatives are Hermite polynomials times a Gaussian, and obey their recurrence.
    """
    last = _REACH * _POINTS_PER_UNIT
    x = np.arange(-last, last + 1) / _POINTS_PER_UNIT
    rows = [np.vectorize(function)(x), sign * 2 / math.sqrt(math.pi) * np.exp(-x * x)]
    for n in range(2, _DEGREE[dtype] + 1):
        rows.append(-2 * (x * rows[-1] + (n - 2) / (n - 1) * rows[-2]) / n)
    return np.array(rows, dtype)


def _evaluate(function: Callable[[float], float], sign: int, x: Numbers) -> Numbers:
    """`sign` is that of the function's slope."""
    dtype = np.float64 if x.dtype == np.float64 else np.float32
    if not is_array(x):
        return dtype(function(float(x)))
    x = np.clip(x.astype(dtype, copy=False), -_REACH, _REACH)
    nearest = np.rint(x * _POINTS_PER_UNIT)
    offset = x - nearest / _POINTS_PER_UNIT
    point = nearest.astype(np.intp) + _REACH * _POINTS_PER_UNIT
    highest, *rows = _coefficients(function, sign, dtype)[::-1]
    result = highest.take(point, mode="clip")  # a NaN has no point
    for row in rows:
        result *= offset
        result += row.take(point, mode="clip")
    return result


def erf(x: Numbers) -> Numbers:
    return np.copysign(_evaluate(math.erf, 1, x), x)


def erfc(x: Numbers) -> Numbers:
    return _evaluate(math.erfc, -1, x)
