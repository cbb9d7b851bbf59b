"""Matrix products of integers and wide floats through BLAS, which has only the floats."""

from __future__ import annotations

import operator
from functools import reduce

import numpy as np

from xdsl_ext.calling.arrays import Array

BLAS_TYPES = (np.dtype(np.float32), np.dtype(np.float64))

_EXACT_BITS = 53
"""A double holds every integer of this many bits."""


def matmul(a: Array, b: Array, out: Array | None = None) -> Array:
    """Integers give `int64`. `out` is for the types of BLAS."""
    if a.dtype in BLAS_TYPES:
        return np.matmul(_dense(a), _dense(b), out=out)
    return _integer_matmul(a, b)


def _dense(x: Array) -> Array:
    """BLAS takes a matrix whose rows or columns are contiguous, and do not overlap."""
    (down, across), (rows, columns), size = x.strides[-2:], x.shape[-2:], x.itemsize
    if (across == size and down >= size * columns) or (down == size and across >= size * rows):
        return x
    return np.ascontiguousarray(x)


def _digits(x: Array, bits: int) -> list[Array]:
    """`x` in base `2**bits` as doubles, the lowest digit first. The highest has the sign."""
    needed = max(int(x.max()), -int(x.min())).bit_length()
    digits: list[Array] = []
    for _ in range((needed - 1) // bits):
        digits.append((x & (1 << bits) - 1).astype(np.float64))
        x = x >> bits
    return [*digits, x.astype(np.float64)]


def _integer_matmul(a: Array, b: Array) -> Array:
    """Exact up to wrapping, from digits so short that no sum of their products is rounded."""
    bits = (_EXACT_BITS - a.shape[-1].bit_length()) // 2
    a_digits, b_digits = _digits(a, bits), _digits(b, bits)
    products = (
        matmul(x, y).astype(np.int64) << shift
        for i, x in enumerate(a_digits)
        for j, y in enumerate(b_digits)
        if (shift := (i + j) * bits) < 8 * a.itemsize
    )
    return reduce(operator.iadd, products)
