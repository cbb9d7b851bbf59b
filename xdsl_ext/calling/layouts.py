"""Where the elements of an array lie in memory, and whether two of them lie in one place."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.exceptions import TooHardError
from xdsl.dialects.builtin import MemRefType, StridedLayoutAttr
from xdsl.ir import Attribute

from xdsl_ext.calling.arrays import Array, allocate
from xdsl_ext.calling.dtypes import wrap_index

_MAX_WORK: Any = 10**6
"""The candidates that NumPy's exact test of overlap may try. Ordinary views need a handful."""


def strided_layout(type: Attribute) -> StridedLayoutAttr | None:
    """Any other type is row-major."""
    if isinstance(type, MemRefType) and isinstance(type.layout, StridedLayoutAttr):
        return type.layout
    return None


class _Rebased:
    """Between an array and the one whose memory it takes for a buffer of its own."""

    def __init__(self, view: Array):
        self.base, self.__array_interface__ = view, view.__array_interface__


def rebased(view: Array) -> Array:
    """The same bytes, as a buffer from whose start offsets count. It keeps its allocation."""
    return np.asarray(_Rebased(view))


def base_buffer(view: Array) -> Array:
    """The array from whose start the offset of this one counts."""
    while isinstance(view.base, np.ndarray):
        view = view.base
    return view


def allocation(view: Array) -> Array:
    """The array that owns the memory of this one."""
    link = cast(object, (buffer := base_buffer(view)).base)
    return allocation(link.base) if isinstance(link, _Rebased) else buffer


def byte_offset(view: Array, within: Array | None = None) -> int:
    """How far into its allocation, or into another array around it, a view starts."""
    around = allocation(view) if within is None else within
    return view.ctypes.data - np.lib.array_utils.byte_bounds(around)[0]


def span(offset: int, shape: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    """The half-open range of the elements that a view reaches."""
    if 0 in shape:
        return 0, 0
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return offset + sum(r for r in reaches if r < 0), offset + sum(r for r in reaches if r > 0) + 1


def view_in(
    owner: Array, dtype: np.dtype[Any], offset: int, shape: Sequence[int], strides: Sequence[int]
) -> Array:
    """A view whose `span` lies in `owner`. Offset and strides count elements."""
    size = dtype.itemsize
    start = min(max(offset * size, 0), owner.nbytes)  # an empty view may point anywhere
    return np.ndarray(shape, dtype, owner, start, [wrap_index(s * size) for s in strides])


def has_layout(array: Array, layout: StridedLayoutAttr | None) -> bool:
    """Whether an array is aligned and has these strides. Its address stands for any offset."""
    flags, size = array.flags, array.itemsize
    if layout is None or not array.size:
        return flags.c_contiguous and flags.aligned
    return flags.aligned and all(
        extent == 1 or stride is None or step == stride * size
        for extent, step, stride in zip(array.shape, array.strides, layout.get_strides())
    )


def has_offset(array: Array, layout: StridedLayoutAttr | None) -> bool:
    """Whether an array starts as far into a contiguous allocation as this layout says."""
    if layout is None:
        return True
    offset, rest = divmod(byte_offset(array), array.itemsize)
    return allocation(array).flags.forc and not rest and layout.get_offset() in (None, offset)


def with_layout(contents: Array, type: Attribute) -> Array:
    """A new buffer moved to the layout of its type. Dynamic strides are the smallest that fit."""
    if (layout := strided_layout(type)) is None:
        return contents
    strides: list[int] = []
    for stride in reversed(layout.get_strides()):
        inner = contents.shape[contents.ndim - len(strides) :]
        strides.insert(0, span(0, inner, strides)[1] if stride is None else stride)
    offset = layout.get_offset() or 0
    low, high = span(offset, contents.shape, strides)
    shift = max(0, -low)
    owner = allocate([high + shift], contents.dtype)
    owner[...] = contents.flat[0] if contents.size else 0
    view = view_in(owner, contents.dtype, offset + shift, contents.shape, strides)
    view[...] = contents
    return view


def overlap(a: Array, b: Array) -> bool:
    """Whether two arrays have a byte in common."""
    try:
        return np.shares_memory(a, b, _MAX_WORK)
    except TooHardError:
        return True


def overlaps_itself(view: Array) -> bool:
    """Whether two positions of a view are the same element."""
    if view.flags.forc:
        return False
    # Two such positions can be shifted until one is at 0 on the first axis on which they differ.
    while view.ndim:
        if overlap(view[:1], view[1:]):
            return True
        view = view[0, ...]
    return False


def is_same_view(a: Array, b: Array) -> bool:
    return a.dtype == b.dtype and a.__array_interface__ == b.__array_interface__
