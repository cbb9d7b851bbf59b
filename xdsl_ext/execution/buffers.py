"""Memrefs as NumPy views: the allocation behind one, its layout, and its end."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from xdsl.dialects.builtin import MemRefType, StridedLayoutAttr
from xdsl.ir import Attribute, Operation

from xdsl_ext.execution.arrays import Array, allocate, restrided
from xdsl_ext.execution.errors import Fault, UseAfterFree


def allocation(view: Array) -> Array:
    """The array that owns the memory of this one."""
    while isinstance(view.base, np.ndarray):
        view = view.base
    return view


def as_allocation(array: Array, type: Attribute) -> Array:
    """An argument's memory as a whole buffer, even if it is part of a larger array in Python.

    Only a type with a strided layout says that it is such a part.
    """
    if isinstance(type, MemRefType) and isinstance(type.layout, StridedLayoutAttr):
        return array
    return restrided(array, array.shape, array.strides)


def byte_offset(view: Array) -> int:
    """How far into its allocation a view starts."""
    return view.ctypes.data - np.lib.array_utils.byte_bounds(allocation(view))[0]


def strided(view: Array, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """Another view of the same allocation, with its offset and strides counted in elements."""
    if min(shape, default=1) < 0:
        raise Fault("has a negative size")
    low, high = _span(offset, shape, strides)
    owner, size = allocation(view), view.itemsize
    count = owner.nbytes // size
    if low < 0 or high > count:
        raise Fault(f"reaches elements {low} to {high - 1} of a buffer of {count}")
    return np.ndarray(
        shape, view.dtype, owner, (high and offset) * size, [s * size for s in strides]
    )


def _span(offset: int, shape: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    if 0 in shape:
        return 0, 0
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return offset + sum(r for r in reaches if r < 0), offset + sum(r for r in reaches if r > 0) + 1


def with_layout(contents: Array, type: Attribute) -> Array:
    """A new buffer moved to the layout of its type. Dynamic strides are the smallest that fit."""
    if not isinstance(type, MemRefType) or not isinstance(type.layout, StridedLayoutAttr):
        return contents
    strides: list[int] = []
    for stride in reversed(type.layout.get_strides()):
        inner = contents.shape[contents.ndim - len(strides) :]
        strides.insert(0, _span(0, inner, strides)[1] if stride is None else stride)
    offset = type.layout.get_offset() or 0
    low, high = _span(offset, contents.shape, strides)
    shift = max(0, -low)
    owner = allocate([high + shift], contents.dtype)
    owner[...] = contents.flat[0] if contents.size else 0
    view = strided(owner, offset + shift, contents.shape, strides)
    view[...] = contents
    return view


def overlaps_itself(view: Array) -> bool:
    """Whether two positions of a view may be the same element."""
    if view.flags.forc:
        return False
    reach = 0
    for stride, size in sorted(zip(map(abs, view.strides), view.shape, strict=True)):
        if size > 1 and stride <= reach:
            return True
        reach += stride * (size - 1)
    return False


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
