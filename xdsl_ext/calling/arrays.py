"""Making arrays, with the checks that NumPy leaves out."""

from collections.abc import Sequence
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray
from xdsl.dialects.builtin import DYNAMIC_INDEX, ShapedType
from xdsl.ir import Attribute

from xdsl_ext.calling.errors import Fault, Unsupported

Array: TypeAlias = NDArray[Any]

MAX_ALLOCATION = 2**31
"""The size in bytes of the largest tensor or buffer that a program may make."""
MAX_RANK = 64
"""As in NumPy."""


def spell_shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "()"


def check_rank(rank: int) -> None:
    if rank > MAX_RANK:
        raise Unsupported(f"has {rank} dimensions, past the limit of {MAX_RANK}")


def check_shape(shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    """Even a view, or an empty array, must have a shape that NumPy can address."""
    check_rank(len(shape))
    if min(shape, default=0) < 0:
        raise Fault(f"has a negative size in the shape {spell_shape(shape)}")
    if prod(map(int, filter(None, shape))) * dtype.itemsize >= 2**63:
        raise Unsupported(f"has the shape {spell_shape(shape)}, which is past the limit of 64 bits")


def check_allocation(shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    check_shape(shape, dtype)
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


def restrided(array: Array, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """`as_strided`, which by itself takes only NumPy's own dtypes."""
    return as_strided(array.view(f"u{array.itemsize}"), shape, strides).view(array.dtype)


def read_only(array: Array) -> Array:
    view = array.view()
    view.setflags(write=False)
    return view


def fits(shape: Sequence[int], type: Attribute) -> bool:
    """Whether an array of this shape can have this type, which may be unranked."""
    if not isinstance(type, ShapedType):
        return True
    wanted = type.get_shape()
    return len(wanted) == len(shape) and all(
        size in (DYNAMIC_INDEX, actual) for size, actual in zip(wanted, shape, strict=True)
    )
