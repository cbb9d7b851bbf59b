"""How LLVM holds the values of each MLIR type."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import prod
from typing import TypeAlias

from llvmlite import ir
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    FunctionType,
    IndexType,
    IntegerType,
    MemRefType,
    NoneAttr,
    Signedness,
    UnrankedMemRefType,
    VectorType,
)
from xdsl.ir import Attribute
from xdsl.utils.hints import isa
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.calling.arrays import check_rank
from xdsl_ext.calling.dtypes import MEMREFS, dtype_of
from xdsl_ext.calling.errors import Unsupported
from xdsl_ext.calling.layouts import strided_layout
from xdsl_ext.native.builder import F32, F64, I1, I16, I64, PTR, Builder, Type, Value
from xdsl_ext.native.frames import padded_rank

MAX_ELEMENTS = 1 << 47
"""More than any memory holds, and so few that their addresses cannot wrap around."""

_FLOATS = {"f16": I16, "bf16": I16, "f32": F32, "f64": F64}
"""A narrow float is held as its bits, and widened for each op."""


def number_type(type: Attribute) -> Type:
    """The register type of a number, or of the elements of a shaped type."""
    element = get_element_type_or_self(type)
    if isinstance(element, IndexType):
        return I64
    if isinstance(element, IntegerType) and 1 <= element.bitwidth <= 64:
        return ir.IntType(element.bitwidth)
    if element.name in _FLOATS:
        return _FLOATS[element.name]
    raise Unsupported(f"uses the type {element}, which has no native form")


def stored_type(type: Attribute) -> Type:
    """Memory holds an integer as its NumPy dtype does."""
    register = number_type(type)
    return register if register in (F32, F64) else ir.IntType(8 * dtype_of(type).itemsize)


def to_memory(value: Value, type: Attribute) -> Value:
    element = get_element_type_or_self(type)
    if not isinstance(element, IntegerType):
        return value
    signed = element.bitwidth > 1 and element.signedness.data != Signedness.UNSIGNED
    return value.resize(stored_type(type), signed=signed)


def from_memory(value: Value, type: Attribute) -> Value:
    if number_type(type) == I1:
        return value.ne(0)
    return value if value.is_float else value.resize(number_type(type))


@dataclass(frozen=True)
class Vector:
    """A vector of any rank, as 1-D vectors along its last axis. Rank 0 has one of one lane."""

    shape: tuple[int, ...]
    rows: Sequence[Value]


def row_length(shape: Sequence[int]) -> int:
    return shape[-1] if shape else 1


def vector_shape(type: Attribute) -> tuple[int, ...]:
    assert isa(type, VectorType)
    if type.get_num_scalable_dims():
        raise Unsupported(f"uses the scalable type {type}, which has no native form")
    return type.get_shape()


@dataclass(frozen=True)
class Memref:
    """MLIR's strided descriptor, with what the checks need. LLVM drops what goes unused."""

    element: Attribute
    base: Value
    offset: Value
    """From `base` to the first element, in elements, as the strides are."""
    low: Value
    high: Value
    """The bytes from `base` to the two ends of the memory that any view may reach."""
    writable: Value
    allocation: Value
    generation: Value
    """Of the `Allocation`, when the memref was made."""
    rank: Value
    sizes: Sequence[Value]
    strides: Sequence[Value]
    alias_class: Hashable = None
    """Accesses in two different classes never overlap. None is in every class."""

    @property
    def itemsize(self) -> int:
        return dtype_of(self.element).itemsize

    def address(self, indices: Sequence[Value], *, inbounds: bool = True) -> Value:
        position = sum((i * stride for i, stride in zip(indices, self.strides)), self.offset)
        return self.base.offset(position, stored_type(self.element), inbounds=inbounds)


_HEADER: dict[str, Type] = {
    "base": PTR,
    "offset": I64,
    "low": I64,
    "high": I64,
    "writable": I1,
    "allocation": PTR,
    "generation": I64,
    "rank": I64,
}

Native: TypeAlias = Value | Vector | Memref


def row_major(b: Builder, sizes: Sequence[Value]) -> list[Value]:
    strides = [b.index(1)]
    for size in reversed(sizes[1:]):
        strides.insert(0, strides[0] * size)
    return strides[: len(sizes)]


def reach(sizes: Sequence[Value], strides: Sequence[Value], zero: Value) -> tuple[Value, Value]:
    """The least and the greatest distance from the first element of a view that is not empty."""
    steps = [(size - 1) * stride for size, stride in zip(sizes, strides)]
    return sum((step.min(0) for step in steps), zero), sum((step.max(0) for step in steps), zero)


def refined(memref: Memref, type: Attribute, *, any_strides: bool) -> Memref:
    """With the sizes and, unless it may have any, the strides that its type gives."""
    if not isinstance(type, MemRefType):
        return memref
    b, shape = memref.base.builder, type.get_shape()
    sizes = [own if n == DYNAMIC_INDEX else b.index(n) for n, own in zip(shape, memref.sizes)]
    strides = memref.strides[: len(shape)]
    if not any_strides and (layout := strided_layout(type)):
        given = zip(layout.get_strides(), strides)
        strides = [own if n is None else b.index(n) for n, own in given]
    elif not any_strides and isinstance(type.layout, NoneAttr):
        strides = row_major(b, sizes)
    return replace(memref, rank=b.index(len(shape)), sizes=sizes, strides=strides)


def leaves(value: Native) -> list[Value]:
    """The LLVM values that make up a value."""
    if isinstance(value, Memref):
        return [*(getattr(value, name) for name in _HEADER), *value.sizes, *value.strides]
    return list(value.rows) if isinstance(value, Vector) else [value]


def leaf_types(type: Attribute) -> list[Type]:
    if isinstance(type, MEMREFS):
        check_rank(padded_rank(type))
        if (layout := strided_layout(type)) and abs(layout.get_offset() or 0) > MAX_ELEMENTS:
            raise Unsupported(f"uses the type {type}, whose offset no memory could hold")
        return [*_HEADER.values(), *[I64] * (2 * padded_rank(type))]
    if isinstance(type, VectorType):
        shape = vector_shape(type)
        return [ir.VectorType(number_type(type), row_length(shape))] * prod(shape[:-1])
    if isinstance(type, FunctionType):
        return [PTR]
    if get_element_type_or_self(type) is not type:
        raise Unsupported(f"uses the type {type}, which has no native form")
    return [number_type(type)]


def assemble(type: Attribute, parts: Iterator[Value]) -> Native:
    """The inverse of `leaves`. It takes as many parts as it needs."""
    own = list(islice(parts, len(leaf_types(type))))
    if isinstance(type, MemRefType | UnrankedMemRefType):
        number_type(element := type.element_type)
        return _memref(element, own)
    return Vector(vector_shape(type), own) if isinstance(type, VectorType) else own[0]


def map_leaves(function: Callable[[Value], Value], value: Native) -> Native:
    parts = [*map(function, leaves(value))]
    if isinstance(value, Memref):
        return replace(_memref(value.element, parts), alias_class=value.alias_class)
    return Vector(value.shape, parts) if isinstance(value, Vector) else parts[0]


def _memref(element: Attribute, parts: Sequence[Value]) -> Memref:
    layout = parts[len(_HEADER) :]
    sizes, strides = layout[: len(layout) // 2], layout[len(layout) // 2 :]
    return Memref(element, **dict(zip(_HEADER, parts)), sizes=sizes, strides=strides)


def filled(b: Builder, type: Attribute, number: int = 0) -> Value | Vector:
    """A number, or a vector with it in each lane."""
    rows = [b.constant(number, leaf) for leaf in leaf_types(type)]
    return Vector(vector_shape(type), rows) if isinstance(type, VectorType) else rows[0]


def load_numbers(address: Value, type: Attribute, lanes: int = 0) -> Value:
    stored = stored_type(type)
    loaded = address.load(ir.VectorType(stored, lanes) if lanes else stored, align=1)
    return from_memory(loaded, type)
