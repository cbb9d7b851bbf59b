"""When two arrays count as the same."""

from dataclasses import dataclass

import numpy as np

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.dtypes import finfo

_MARGIN = 2
"""The tolerance, as a multiple of the furthest that perturbed runs have moved an element."""


@dataclass(frozen=True)
class Tolerance:
    """Floats agree if `|after - before| <= atol + rtol * |before|`. Integers must be equal.

    By default that bound is each element's own rounding error.
    """

    rtol: float | None = None
    atol: float | None = None

    def bound(self, before: Array, moved: Array | None = None) -> Array:
        """`moved` is how far perturbed runs have moved each element, once any has been made."""
        info, size = finfo(before.dtype), np.abs(widened(before))
        size = np.where(np.isfinite(size), size, 0)
        rounding: Array | float = 0.0
        if moved is not None:
            underflow = info.smallest_normal if before.itemsize >= 4 else info.smallest_subnormal
            rounding = _MARGIN * moved + float(underflow)
        if self.rtol is None:
            return np.full_like(size, self.atol or 0) + rounding
        if self.atol is not None or not self.rtol:
            return self.rtol * size + (self.atol or 0)
        # Where terms cancel, `rtol` applies to them, as far as the output is typically that large.
        typical = float(np.median(size[size > 0])) if size.any() else 0.0
        return self.rtol * (size + np.minimum(rounding / float(info.eps), typical))

    @property
    def is_default(self) -> bool:
        return self.rtol is None and self.atol is None


def is_float(array: Array) -> bool:
    return array.dtype.kind not in "biu"


def widened(array: Array) -> Array:
    """Floats in a dtype that NumPy computes with."""
    return array if array.itemsize >= 4 else array.astype(np.float32)


def equal(a: Array, b: Array) -> Array:
    """NaN equals NaN, and zeros are equal whatever their signs."""
    return np.asarray((a == b) | ((a != a) & (b != b)) if is_float(a) else a == b)


def same_bits(a: Array, b: Array) -> Array:
    bits = f"u{a.itemsize}"
    return np.asarray(a.view(bits) == b.view(bits))


def distance(a: Array, b: Array) -> Array:
    """Between floats. It is infinite between a NaN and anything else."""
    gap = np.abs(widened(a) - widened(b))
    if np.isnan(gap).any():
        gap = np.where(equal(a, b), 0, np.where(np.isnan(gap), np.inf, gap))
    return np.asarray(gap)


def first_position(mask: Array) -> tuple[int, ...]:
    """Where the first true element is."""
    return tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))
