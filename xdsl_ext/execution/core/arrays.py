"""Tensors and memrefs as NumPy views, with the checks that NumPy leaves out."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from xdsl.ir import Attribute, Operation

from xdsl_ext.calling.arrays import Array, check_shape, restrided, spell_shape
from xdsl_ext.calling.errors import Fault, Unsupported, UseAfterFree
from xdsl_ext.calling.layouts import base_buffer, span, strided_layout, view_in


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
            outside, *broadcast = np.broadcast_arrays(outside, *indices)
            raise out_of_bounds(array, [each[outside][0] for each in broadcast])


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


def as_allocation(array: Array, type: Attribute) -> Array:
    """An argument's memory as a whole buffer, even if it is part of a larger array in Python.

    Only a type with a strided layout says that it is such a part.
    """
    if strided_layout(type) is not None:
        return array
    return restrided(array, array.shape, array.strides)


def strided(view: Array, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """Another view of the same base buffer, with its offset and strides counted in elements."""
    check_shape(shape, view.dtype)
    low, high = span(offset, shape, strides)
    owner, size = base_buffer(view), view.itemsize
    if not owner.flags.forc:
        raise Unsupported("needs a buffer that is contiguous in memory")
    count = owner.nbytes // size
    if low < 0 or high > count:
        raise Fault(f"reaches elements {low} to {high - 1} of a buffer of {count}")
    return view_in(owner, view.dtype, offset, shape, strides)


def check_alive(value: Any) -> None:
    if isinstance(value, Freed):
        value.fail()


class Freed:
    """Takes the place of every view of a deallocated buffer, so that accesses need no check."""

    def __init__(self, dealloc: Operation, view: Array):
        self._dealloc, self.shape, self.ndim = dealloc, view.shape, view.ndim

    def fail(self, *_: Any, **__: Any) -> NoReturn:
        raise UseAfterFree(self._dealloc)

    __getattr__ = __getitem__ = __setitem__ = __array__ = fail
