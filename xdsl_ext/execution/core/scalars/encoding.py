"""Between stored values and the numbers that an op takes them for.

An MLIR integer is a bit pattern, which each op reads as signed or as unsigned. Doing
that here, and wrapping the result, lets one formula serve every width.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import (
    FixedBitwidthType,
    IntegerType,
)
from xdsl.ir import Attribute
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.calling.dtypes import dtype_of

Numbers: TypeAlias = Any
"""A NumPy scalar or array."""
Function: TypeAlias = Callable[..., Numbers]
Reading: TypeAlias = Callable[[Attribute], Function]
"""For a type, the function from its stored values to what an op computes with."""


def unchanged(x: Numbers) -> Numbers:
    return x


def is_array(x: Numbers) -> bool:
    return isinstance(x, np.ndarray)


def anywhere(mask: Numbers) -> bool:
    """`mask.any()`, without the microseconds that it takes on a scalar."""
    return mask.any() if is_array(mask) else mask


def bits(x: Numbers) -> Numbers:
    """The same memory as integers."""
    return x.view(f"i{x.dtype.itemsize}")


def where(mask: Numbers, a: Numbers, b: Numbers) -> Numbers:
    """`np.where` between values of one dtype, keeping scalars scalar."""
    if not (is_array(mask) or is_array(a) or is_array(b)):
        return a if mask else b
    if mask.size < 4096:
        return np.where(mask, a, b)
    # `np.where` branches on each element, which takes ten times as long on a random mask.
    changes = (bits(a) ^ bits(b)) * mask
    changes ^= bits(b)
    return changes.view(a.dtype)


def converter(dtype: np.dtype[Any]) -> Function:
    """C's cast to `dtype`. It copies an array even if that has the dtype already."""
    make = dtype.type
    return lambda x: x.astype(dtype) if is_array(x) else make(x)


def width_of(type: Attribute) -> int:
    element = get_element_type_or_self(type)
    return element.bitwidth if isinstance(element, FixedBitwidthType) else 64


def spare_bits(type: Attribute) -> int:
    """How many bits of an integer's dtype lie above its width."""
    if isinstance(get_element_type_or_self(type), IntegerType):
        return 8 * dtype_of(type).itemsize - width_of(type)
    return 0


def as_stored(type: Attribute) -> Function:
    return unchanged


def as_signed(type: Attribute) -> Function:
    if width_of(type) == 1:
        return lambda x: -np.int8(x)
    return unchanged


def as_unsigned(type: Attribute) -> Function:
    convert = converter(np.dtype(f"u{dtype_of(type).itemsize}"))
    if spare_bits(type):
        mask = (1 << width_of(type)) - 1
        return lambda x: convert(x) & mask
    return convert


def storing(type: Attribute) -> Function:
    """From numbers of any dtype to stored values: floats round and integers wrap."""
    if width_of(type) == 1:
        return lambda x: np.int8(x) & 1 != 0
    convert = converter(dtype_of(type))
    if spare := spare_bits(type):
        return lambda x: convert(x) << spare >> spare
    return convert


def reinterpreting(source: Attribute, target: Attribute) -> Function:
    """From stored values to new ones with the same bits.

    If the widths differ, a row along the last axis is one string of bits, the lowest first.
    """
    old, new = width_of(source), width_of(target)
    old_size, dtype = dtype_of(source).itemsize, dtype_of(target)
    if (old, new) == (8 * old_size, 8 * dtype.itemsize):
        return lambda x: x.copy().view(dtype)
    store = storing(target) if dtype.kind in "biu" else lambda x: np.uint8(x).view(dtype)

    def run(x: Numbers) -> Numbers:
        fields = np.uint64(x.view(f"u{old_size}")) & (2**old - 1)
        if old != new:
            string = fields[..., None] >> np.arange(old, dtype=np.uint64) & 1
            string = string.reshape(*x.shape[:-1], -1, new)
            fields = (string << np.arange(new, dtype=np.uint64)).sum(-1)
        return store(fields)

    return run


as_double = converter(np.dtype(np.float64))
"""Before NumPy 2.4, `np.float64` turns an array of one element into a scalar."""
