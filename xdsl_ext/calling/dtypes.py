"""How NumPy holds the numbers of each MLIR type."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from xdsl.dialects.builtin import (
    ComplexType,
    IndexType,
    IntegerType,
    MemRefType,
    Signedness,
    TensorType,
    UnrankedMemRefType,
    UnrankedTensorType,
)
from xdsl.ir import Attribute
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.calling.errors import Unsupported

TENSORS = TensorType | UnrankedTensorType
MEMREFS = MemRefType | UnrankedMemRefType

_FLOATS = {
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "bf16": "bfloat16",
    "f8E5M2": "float8_e5m2",
    "f8E4M3": "float8_e4m3",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E4M3B11FNUZ": "float8_e4m3b11fnuz",
    "f8E3M4": "float8_e3m4",
    "f8E8M0FNU": "float8_e8m0fnu",
    "f6E2M3FN": "float6_e2m3fn",
    "f6E3M2FN": "float6_e3m2fn",
    "f4E2M1FN": "float4_e2m1fn",
}


def dtype_of(type: Attribute) -> np.dtype[Any]:
    """The dtype of a number type, or of a shaped type's elements.

    `i1` is `bool`. Any other integer is kept sign-extended in the narrowest dtype
    that holds it.
    """
    element = type if isinstance(type, ComplexType) else get_element_type_or_self(type)
    if element.name in _FLOATS:
        return float_dtype(element.name)
    if isinstance(element, IndexType):
        return np.dtype(np.int64)
    if isinstance(element, IntegerType) and 1 <= (width := element.bitwidth) <= 64:
        if width == 1:
            return np.dtype(np.bool_)
        kind = "u" if element.signedness.data == Signedness.UNSIGNED else "i"
        size = next(size for size in (1, 2, 4, 8) if width <= 8 * size)
        return np.dtype(f"{kind}{size}")
    raise Unsupported(f"uses the type {element}, which cannot be executed")


@cache
def float_dtype(name: str) -> np.dtype[Any]:
    """By MLIR's name. Importing `ml_dtypes` is slow, so it waits for a type that NumPy lacks."""
    home = np if hasattr(np, _FLOATS[name]) else import_module("ml_dtypes")
    return np.dtype(getattr(home, _FLOATS[name]))


def finfo(dtype: np.dtype[Any]) -> Any:
    """`np.finfo`, for any float that `dtype_of` gives."""
    return (np if issubclass(dtype.type, np.floating) else import_module("ml_dtypes")).finfo(dtype)


def is_number(type: Attribute) -> bool:
    """Whether a value of this type is one integer or float."""
    return isinstance(type, IndexType | IntegerType) or type.name in _FLOATS


def wrapped(integers: Any, type: Attribute) -> Any:
    """The low bits of NumPy integers, as the integer type `type` or its elements are held."""
    element, dtype = get_element_type_or_self(type), dtype_of(type)
    if dtype == np.bool_:
        return integers & 1 != 0
    held = integers.astype(dtype, copy=False)
    spare = 8 * dtype.itemsize - element.bitwidth if isinstance(element, IntegerType) else 0
    return held << spare >> spare if spare else held


def wrap_index(value: int) -> int:
    """A Python integer as an `index` holds it."""
    return (value + 2**63) % 2**64 - 2**63
