"""Checking the values that Python hands to a program."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from xdsl.dialects.builtin import IntegerType, VectorType
from xdsl.ir import Attribute

from xdsl_ext.execution.arrays import Array, read_only, spell_shape
from xdsl_ext.execution.buffers import as_allocation, with_layout
from xdsl_ext.execution.dtypes import dtype_of
from xdsl_ext.execution.errors import Fault
from xdsl_ext.execution.ownership import MEMREFS, TENSORS
from xdsl_ext.execution.shapes import fits


def as_value(given: Any, type: Attribute, what: str) -> Any:
    """An array must have the very dtype. A scalar may be any number that the type can hold."""
    dtype = dtype_of(type)
    if isinstance(type, TENSORS | MEMREFS | VectorType):
        if isinstance(given, np.ndarray | np.generic):
            array: Array = np.asarray(given)
            if array.dtype == dtype and fits(array.shape, type):
                return array
    elif (scalar := _as_scalar(given, type, dtype)) is not None:
        return scalar
    raise Fault(f"expects {what} to be {type}, got {_describe(given)}")


def _as_scalar(given: Any, type: Attribute, dtype: np.dtype[Any]) -> Any:
    if isinstance(given, np.ndarray | np.generic):
        array: Array = np.asarray(given)
        if array.ndim:
            return None
        if array.dtype == dtype:
            return array[()]
        given = array.item()
    if dtype.kind not in "biu":
        return dtype.type(given) if isinstance(given, int | float) else None
    width = type.bitwidth if isinstance(type, IntegerType) else 64
    if not isinstance(given, int) or not -(2 ** (width - 1)) <= given < 2**width:
        return None
    signed = (given + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)
    return np.int64(signed).astype(dtype)


def _describe(given: Any) -> str:
    if isinstance(given, np.ndarray):
        array: Array = np.asarray(given)
        return f"an array of {array.dtype} with the shape {spell_shape(array.shape)}"
    return repr(given) if isinstance(given, int | float) else f"a {type(given).__name__}"


class Parameters:
    """Passes the arguments of outermost calls of one function, in which no tensor can change.

    With `relayout`, a call works on copies of the memrefs that have the layouts of their types.
    """

    def __init__(self, types: Sequence[Attribute], relayout: bool):
        self._types, self._relayout = types, relayout
        self._buffers = [n for n, type in enumerate(types) if isinstance(type, MEMREFS)]
        self._values = [n for n, type in enumerate(types) if isinstance(type, TENSORS | VectorType)]
        self._accepted: dict[int, tuple[Any, ...]] = {}
        """The dtype and shape that each array last had, which need no second check."""

    def _checked(self, n: int, given: Any) -> Any:
        if type(given) is np.ndarray and self._accepted.get(n) == (given.dtype, given.shape):
            return given
        value = as_value(given, self._types[n], f"argument {n}")
        if isinstance(value, np.ndarray):
            self._accepted[n] = value.dtype, value.shape
        return value

    @contextmanager
    def passing(self, given: Sequence[Any]) -> Generator[list[Any]]:
        if len(given) != len(self._types):
            raise Fault(f"expects {len(self._types)} arguments, got {len(given)}")
        values = [self._checked(n, each) for n, each in enumerate(given)]
        buffers = {n: as_allocation(values[n], self._types[n]) for n in self._buffers}

        def is_shared(n: int) -> bool:
            return any(m != n and np.may_share_memory(values[n], b) for m, b in buffers.items())

        for n in self._values:
            values[n] = read_only(values[n].copy() if buffers and is_shared(n) else values[n])
        for n, buffer in buffers.items():
            moves = self._relayout and not is_shared(n)
            values[n] = with_layout(buffer.copy(), self._types[n]) if moves else buffer
        try:
            yield values
        finally:
            for n, buffer in buffers.items():
                if values[n] is not buffer and buffer.flags.writeable:
                    buffer[...] = values[n]
