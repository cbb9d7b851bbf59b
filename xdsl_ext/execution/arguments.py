"""Checking the values that Python hands to a program."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from xdsl.dialects.builtin import IntegerType, VectorType
from xdsl.ir import Attribute

from xdsl_ext.execution.arrays import Array, read_only, spell_shape
from xdsl_ext.execution.buffers import with_layout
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


@contextmanager
def passing(
    given: Sequence[Any], types: Sequence[Attribute], relayout: bool
) -> Generator[list[Any]]:
    """The arguments of an outermost call, in which no tensor can change.

    With `relayout`, the call works on copies of the memrefs that have the layouts of their types.
    """
    if len(given) != len(types):
        raise Fault(f"expects {len(types)} arguments, got {len(given)}")
    values = [
        as_value(g, t, f"argument {n}") for n, (g, t) in enumerate(zip(given, types, strict=True))
    ]
    buffers = {n: values[n] for n, type in enumerate(types) if isinstance(type, MEMREFS)}

    def sharers(n: int) -> list[int]:
        return [
            m for m, other in buffers.items() if m != n and np.may_share_memory(values[n], other)
        ]

    for n, type in enumerate(types):
        if isinstance(type, TENSORS | VectorType):
            values[n] = read_only(values[n].copy() if sharers(n) else values[n])
        elif relayout and n in buffers and not sharers(n):
            values[n] = with_layout(values[n].copy(), type)
    try:
        yield values
    finally:
        for n, buffer in buffers.items():
            if values[n] is not buffer and buffer.flags.writeable:
                buffer[...] = values[n]
