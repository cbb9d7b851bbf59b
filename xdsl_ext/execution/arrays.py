"""Making arrays and reaching into them, with the checks that NumPy leaves out."""

from collections.abc import Sequence
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from xdsl_ext.execution.errors import Fault, Unsupported

Array: TypeAlias = NDArray[Any]

MAX_ALLOCATION = 2**31
"""The size in bytes of the largest tensor or buffer that a program may make."""


def spell_shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "()"


def check_allocation(shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    if min(shape, default=0) < 0:
        raise Fault(f"has a negative size in the shape {spell_shape(shape)}")
    if (size := prod(map(int, shape)) * dtype.itemsize) > MAX_ALLOCATION:
        raise Unsupported(f"allocates {size} bytes, past the limit of {MAX_ALLOCATION}")


def allocate(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """A new array that the caller will fill."""
    check_allocation(shape, dtype)
    return np.empty(shape, dtype)


def splat(element: np.generic, shape: Sequence[int]) -> Array:
    """A read-only array of one element repeated, which takes no memory."""
    check_allocation(shape, element.dtype)
    return np.ndarray(shape, element.dtype, element.tobytes(), 0, (0,) * len(shape))


def is_splat_zero(array: Array) -> bool:
    return not any(array.strides) and not array.flat[0]


def restrided(array: Array, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """`as_strided`, which by itself takes only NumPy's own dtypes."""
    return as_strided(array.view(f"u{array.itemsize}"), shape, strides).view(array.dtype)


def read_only(array: Array) -> Array:
    view = array.view()
    view.setflags(write=False)
    return view


def out_of_bounds(array: Array, indices: Sequence[Any]) -> Fault:
    position = ", ".join(map(str, indices))
    return Fault(f"index [{position}] is out of bounds for the shape {spell_shape(array.shape)}")


def check_indices(array: Array, indices: Sequence[Any]) -> None:
    """Check scalar indices, or arrays of them that broadcast together."""
    for index, extent in zip(indices, array.shape, strict=False):
        outside = (index < 0) | (index >= extent)
        if np.any(outside):
            outside, *spread = np.broadcast_arrays(outside, *indices)
            raise out_of_bounds(array, [each[outside][0] for each in spread])


def gather(array: Array, indices: Sequence[Any]) -> Any:
    check_indices(array, indices)
    return array[tuple(indices)]


def progression(first: int, count: int, stride: int) -> slice:
    """The slice of `count` positions from `first`, none of which is negative."""
    stop = first + count * stride
    return slice(first, stop if stop >= 0 else None, stride)


def overwrite(target: Array, source: Array) -> None:
    """Copy between arrays of one shape, where NumPy would broadcast."""
    if target.shape != source.shape:
        shapes = spell_shape(source.shape), spell_shape(target.shape)
        raise Fault("copies the shape {} into the shape {}".format(*shapes))
    target[...] = source
