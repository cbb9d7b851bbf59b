"""Reaching into arrays, with the checks that NumPy leaves out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xdsl_ext.calling.arrays import Array, spell_shape
from xdsl_ext.calling.errors import Fault


def is_splat_zero(array: Array) -> bool:
    return not any(array.strides) and not array.flat[0]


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
