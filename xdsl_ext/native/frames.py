"""The frames through which values pass between Python and machine code.

Each value starts on a word. A number or a vector is its NumPy bytes. A memref is these words: base,
offset, low, high, writable, allocation, generation, rank, the sizes and the strides. They mean what
they do in the emitter's `Memref`.
"""

import struct
from collections.abc import Callable, Iterable
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from xdsl.dialects.builtin import MemRefType, NoneAttr, VectorType
from xdsl.ir import Attribute

from xdsl_ext.calling.arrays import Array, check_rank
from xdsl_ext.calling.dtypes import MEMREFS, dtype_of
from xdsl_ext.calling.errors import Unsupported
from xdsl_ext.calling.layouts import allocation, strided_layout
from xdsl_ext.native.builder import WORD

MAX_UNRANKED = 8
"""The rank to which an unranked memref is padded, with sizes of 1."""
_HEADER_WORDS = 8
_CACHE_LINE = 64


def padded_rank(type: Attribute) -> int:
    return type.get_num_dims() if isinstance(type, MemRefType) else MAX_UNRANKED


def _is_row_major(type: Attribute) -> bool:
    return isinstance(type, MemRefType) and isinstance(type.layout, NoneAttr)


def _shape(type: Attribute) -> tuple[int, ...]:
    shape = type.get_shape() if isinstance(type, VectorType) else ()
    check_rank(len(shape))
    return shape


def _size(type: Attribute) -> int:
    if isinstance(type, MEMREFS):
        return WORD * (_HEADER_WORDS + 2 * padded_rank(type))
    return -(-prod(_shape(type)) * dtype_of(type).itemsize // WORD) * WORD


def offsets(types: Iterable[Attribute]) -> list[int]:
    """Where each value starts, and where the last one ends."""
    return list(accumulate(map(_size, types), initial=0))


def address_of(array: Array) -> int:
    return array.__array_interface__["data"][0]


def aligned_copy(array: Array, past: int = 0) -> Array:
    """In row-major order, starting so many bytes past a cache line."""
    memory = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, memory, (past - address_of(memory)) % _CACHE_LINE)
    copy[...] = array
    return copy


def packer(type: Attribute, any_strides: bool) -> Callable[[Any], bytes]:
    """From a NumPy value that has this type to its part of a frame."""
    size = _size(type)
    if not isinstance(type, MEMREFS):
        return lambda value: value.tobytes().ljust(size, b"\0")
    pack, rank = struct.Struct(f"{size // WORD}q").pack, padded_rank(type)
    layout, itemsize = strided_layout(type), dtype_of(type).itemsize

    def row_major(array: Array) -> bytes:
        start, read_only = array.__array_interface__["data"]
        strides = array.shape  # The code derives them from the sizes.
        return pack(start, 0, 0, array.nbytes, not read_only, 0, 0, rank, *array.shape, *strides)

    def strided(array: Array) -> bytes:
        if array.ndim > rank:
            raise Unsupported(f"is past the limit of rank {rank} for an unranked memref")
        whole, start = allocation(array), address_of(array)
        low, high = byte_bounds(whole if layout and whole.flags.forc else array)
        offset = layout and layout.get_offset()
        offset = (start - low) // itemsize if offset is None else offset
        base, ones = start - offset * itemsize, (1,) * (rank - array.ndim)
        header = base, offset, low - base, high - base, array.flags.writeable, 0, 0, array.ndim
        return pack(*header, *array.shape, *ones, *(s // itemsize for s in array.strides), *ones)

    return row_major if _is_row_major(type) and not any_strides else strided


class Memory:
    """Bytes for NumPy to make arrays of, which last as long as `owner` does."""

    __slots__ = ("__array_interface__", "owner")

    def __init__(self, start: int, size: int, writable: bool, owner: object) -> None:
        interface = {
            "data": (start, not writable),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }
        self.__array_interface__, self.owner = interface, owner


Owners = Callable[[int, int], object]
"""From a buffer's first address, and the memory that the call hands over or 0, to its owner."""


def unpacker(type: Attribute, any_strides: bool) -> Callable[[Any, int, Owners], Any]:
    """From a frame, and an offset in it, to a NumPy value. A memref is a view of the memory."""
    dtype, shape = dtype_of(type), _shape(type)
    if not isinstance(type, MEMREFS):
        index = ... if isinstance(type, VectorType) else ()
        return lambda frame, at, _: np.ndarray(shape, dtype, frame, at).copy()[index]
    unpack, padded = struct.Struct(f"{_size(type) // WORD}q").unpack_from, padded_rank(type)
    itemsize, is_row_major = dtype.itemsize, _is_row_major(type) and not any_strides

    def view(frame: Any, at: int, owners: Owners) -> Array:
        words = unpack(frame, at)
        base, offset, low, high, writable, handed, _, rank = words[:_HEADER_WORDS]
        owner, shape = owners(base + low, handed), words[_HEADER_WORDS : _HEADER_WORDS + rank]
        if 0 in shape:
            return np.empty(shape, dtype)
        memory, strides = np.asarray(Memory(base + low, high - low, writable, owner)), None
        if not is_row_major:
            steps = zip(shape, words[_HEADER_WORDS + padded :])
            strides = [stride * itemsize if size > 1 else itemsize for size, stride in steps]
        return np.ndarray(shape, dtype, memory, offset * itemsize - low, strides)

    return view
