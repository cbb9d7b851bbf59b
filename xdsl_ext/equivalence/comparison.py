"""When two arrays count as the same."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xdsl_ext.calling.arrays import Array

# Room for a reduction that is summed in another order.
_DEFAULT_RTOL = {"float64": 1e-9, "float32": 1e-4, "float16": 1e-2}
_NARROW_RTOL = 5e-2


@dataclass(frozen=True)
class Tolerance:
    """Floats agree if `|after - before| <= atol + rtol * |before|`. Integers must be equal."""

    rtol: float | None = None
    """By default it follows the element type."""
    atol: float | None = None
    """By default `rtol` times the output's median magnitude, which allows for cancellation."""

    def relative(self, dtype: np.dtype[Any]) -> float:
        return _DEFAULT_RTOL.get(dtype.name, _NARROW_RTOL) if self.rtol is None else self.rtol

    def agreeing(self, before: Array, after: Array, defined: Array) -> Array:
        """Which elements agree. NaN agrees with NaN, and an infinity with itself."""
        if not is_float(before) or (same := identical(before, after)).all():
            return identical(before, after)
        rtol, atol = self.relative(before.dtype), self.atol
        before, after = before.astype(np.float64), after.astype(np.float64)
        if atol is None:
            magnitudes = np.abs(before[defined & np.isfinite(before) & (before != 0)])
            atol = rtol * float(np.median(magnitudes)) if magnitudes.size else 0.0
        return same | np.isclose(after, before, rtol, atol)


def is_float(array: Array) -> bool:
    return array.dtype.kind not in "biu"


def identical(a: Array, b: Array) -> Array:
    return np.asarray((a == b) | ((a != a) & (b != b)))


def first_position(mask: Array) -> tuple[int, ...]:
    """Where the first true element is."""
    return tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))
