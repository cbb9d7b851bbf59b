"""Arrays as xDSL's interpreter holds them. Importing this loads all of xDSL's interpreters."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from xdsl.dialects.builtin import IndexType, i64
from xdsl.interpreters.shaped_array import ShapedArray
from xdsl.interpreters.utils.ptr import RawPtr, TypedPtr
from xdsl.ir import Attribute

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.dtypes import dtype_of, wrapped
from xdsl_ext.calling.errors import Unsupported


def to_shaped(array: Array, element: Attribute) -> ShapedArray[Any]:
    xtype = i64 if isinstance(element, IndexType) else element
    return ShapedArray(_Elements(array, xtype), list(array.shape))


def from_shaped(value: ShapedArray[Any], dtype: np.dtype[Any]) -> Array:
    pointer, shape = value.data_ptr, value.shape
    if isinstance(pointer, _Elements):
        return pointer.array.reshape(shape)
    if pointer.size == dtype.itemsize and dtype != np.bool_:
        return np.frombuffer(pointer.raw.memoryview, dtype, value.size).reshape(shape)
    return np.array(value.data).astype(dtype).reshape(shape)


class _Elements(TypedPtr[Any]):
    """A pointer to the elements of an array in row-major order, whatever its strides."""

    def __init__(self, array: Array, xtype: Any):
        self.array, self.xtype = array, xtype

    @property
    def raw(self) -> RawPtr:  # pyright: ignore[reportIncompatibleVariableOverride]
        if not self.array.flags.c_contiguous:
            raise Unsupported("needs a buffer that is contiguous in memory")
        memory: Any = self.array.reshape(-1).view(np.uint8).data
        return RawPtr(memory)

    def copy(self) -> Self:
        return type(self)(self.array.copy(), self.xtype)

    def get_iter(self) -> Iterator[Any]:
        return (element.item() for element in self.array.flat)

    def __getitem__(self, index: int) -> Any:
        return self.array.flat[index].item()

    def __setitem__(self, index: int, value: Any) -> None:
        is_integer = isinstance(value, int) and dtype_of(self.xtype).kind in "biu"
        held = wrapped(np.uint64(value % 2**64), self.xtype) if is_integer else value
        self.array.flat[index] = held
