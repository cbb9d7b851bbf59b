"""How NumPy holds the numbers of each MLIR type."""

from __future__ import annotations

from typing import Any

import ml_dtypes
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

_FLOATS: dict[str, Any] = {
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "bf16": ml_dtypes.bfloat16,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3": ml_dtypes.float8_e4m3,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz,
    "f8E3M4": ml_dtypes.float8_e3m4,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
    "f6E2M3FN": ml_dtypes.float6_e2m3fn,
    "f6E3M2FN": ml_dtypes.float6_e3m2fn,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
}


def dtype_of(type: Attribute) -> np.dtype[Any]:
    """The dtype of a number type, or of a shaped type's elements.

    `i1` is `bool`. Any other integer is kept sign-extended in the narrowest dtype
    that holds it.
    """
    element = type if isinstance(type, ComplexType) else get_element_type_or_self(type)
    if element.name in _FLOATS:
        return np.dtype(_FLOATS[element.name])
    if isinstance(element, IndexType):
        return np.dtype(np.int64)
    if isinstance(element, IntegerType) and 1 <= (width := element.bitwidth) <= 64:
        if width == 1:
            return np.dtype(np.bool_)
        kind = "u" if element.signedness.data == Signedness.UNSIGNED else "i"
        size = next(size for size in (1, 2, 4, 8) if width <= 8 * size)
        return np.dtype(f"{kind}{size}")
    raise Unsupported(f"uses the type {element}, which cannot be executed")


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
