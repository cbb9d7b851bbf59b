"""Memrefs as NumPy views: the allocation behind one, and its end."""

from collections.abc import Sequence
from typing import Any, NoReturn

from xdsl.ir import Attribute, Operation

from xdsl_ext.calling.arrays import Array, check_shape, restrided
from xdsl_ext.calling.errors import Fault, Unsupported, UseAfterFree
from xdsl_ext.calling.layouts import base_buffer, span, strided_layout, view_in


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
