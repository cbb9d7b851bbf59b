"""The memref types of buffers and of their views, inferred as MLIR's verifiers expect them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeAlias, cast

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    FunctionType,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    TensorType,
    UnrankedMemRefType,
    UnrankedTensorType,
)
from xdsl.ir import Attribute, Operation, SSAValue

from xdsl_ext.dialects.mixed import Mixed, Slice, as_shape, dropped_dims

BufferType: TypeAlias = MemRefType[Any] | UnrankedMemRefType[Any]
Groups: TypeAlias = Sequence[Sequence[int]]
_Static: TypeAlias = int | None
"""A size, an offset or a stride; None if it is dynamic."""

TENSOR_TYPES = (TensorType, UnrankedTensorType)


def is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, TENSOR_TYPES)


def has_tensors(op: Operation) -> bool:
    return any(map(is_tensor, (*op.operands, *op.results)))


def dense_type(type: Attribute) -> BufferType:
    """The memref with the identity layout that holds a tensor or a memref of this type."""
    shaped = cast(TensorType[Any], type)
    if isinstance(type, TensorType | MemRefType):
        return MemRefType(shaped.element_type, shaped.shape)
    return UnrankedMemRefType.from_type(shaped.element_type)


def converted(type: Attribute) -> Attribute:
    """A type as it is at a bufferised function boundary."""
    if isinstance(type, FunctionType):
        return FunctionType.from_lists(
            [*map(converted, type.inputs)], [*map(converted, type.outputs)]
        )
    return dense_type(type) if isinstance(type, TENSOR_TYPES) else type


def is_dense(type: BufferType) -> bool:
    """Whether it is as `dense_type` gives it. Only dense buffers are cast to unranked ones."""
    return isinstance(type.memory_space, NoneAttr) and _is_identity(type)


def is_strided(type: BufferType) -> bool:
    return isinstance(type, MemRefType) and isinstance(type.layout, NoneAttr | StridedLayoutAttr)


def can_cast(dense: BufferType, target: BufferType) -> bool:
    """Whether a dense buffer surely has the layout and the memory space of `target`."""
    if not isinstance(target.memory_space, NoneAttr):
        return False
    if not isinstance(dense, MemRefType) or not isinstance(target, MemRefType):
        return True
    (_, strides), (offset, wanted) = _layout(dense), _layout(target)
    fits = all(theirs in (None, ours) for ours, theirs in zip(strides, wanted))
    return _is_identity(target) or (is_strided(target) and not offset and fits)


def _is_identity(type: Attribute) -> bool:
    return not isinstance(type, MemRefType) or isinstance(type.layout, NoneAttr)


def _static(entry: Mixed) -> _Static:
    return entry if isinstance(entry, int) and entry != DYNAMIC_INDEX else None


def _product(a: _Static, b: _Static) -> _Static:
    return 0 if 0 in (a, b) else None if a is None or b is None else a * b


def _layout(type: MemRefType[Any]) -> tuple[_Static, list[_Static]]:
    """The offset and the strides."""
    if isinstance(type.layout, StridedLayoutAttr):
        return type.layout.get_offset(), list(type.layout.get_strides())
    strides: list[_Static] = [1]
    for size in reversed(type.get_shape()):
        strides.append(_product(strides[-1], size if size > 0 else None))
    return 0, strides[-2::-1]


def _strided(
    like: MemRefType[Any], shape: Sequence[int], offset: _Static, strides: Sequence[_Static]
) -> MemRefType[Any]:
    layout = StridedLayoutAttr(strides, offset)
    return MemRefType(like.element_type, shape, layout, like.memory_space)


def _resized(source: MemRefType[Any], shape: Sequence[int]) -> MemRefType[Any]:
    return MemRefType(source.element_type, shape, source.layout, source.memory_space)


def cast_type(source: Attribute, like: Attribute) -> BufferType:
    """The type of `source` with the static shape of `like`."""
    if isinstance(source, MemRefType) and isinstance(like, TensorType | MemRefType):
        return _resized(source, like.get_shape())
    return dense_type(like)


def any_layout(source: BufferType) -> BufferType:
    """The type of the same shape that says nothing of where the elements are."""
    assert isinstance(source, MemRefType)
    return _strided(source, source.get_shape(), None, [None] * source.get_num_dims())


def sliced(source: Attribute, part: Slice, shape: Sequence[int]) -> MemRefType[Any]:
    """The type of a subview. Its `shape` may lack sizes of 1."""
    assert isinstance(source, MemRefType)
    offset, strides = _layout(source)
    for start, stride in zip(part.offsets, strides):
        term = _product(_static(start), stride)
        offset = None if offset is None or term is None else offset + term
    dropped = dropped_dims(as_shape(part.sizes), shape) or ()
    steps = enumerate(zip(strides, part.strides))
    kept = [_product(stride, _static(step)) for dim, (stride, step) in steps if dim not in dropped]
    return _strided(source, shape, offset, kept)


def corner(type: MemRefType[Any], bounds: Sequence[int]) -> MemRefType[Any]:
    """The type of the leading corner, shaped like `type`, of a buffer of the shape `bounds`."""
    return _strided(type, type.get_shape(), *_layout(_resized(type, bounds)))


def can_collapse(source: BufferType, groups: Groups) -> bool:
    """Whether the dimensions of each group are known to be contiguous."""
    if _is_identity(source):
        return True
    assert isinstance(source, MemRefType)
    shape, (_, strides) = source.get_shape(), _layout(source)
    for group in groups:
        dims = [dim for dim in group if shape[dim] != 1]
        for outer, inner in pairwise(dims):
            span = _product(strides[inner], _static(shape[inner]))
            if span is None or span != strides[outer]:
                return False
    return True


def _reshapes_to_identity(source: MemRefType[Any]) -> bool:
    """MLIR takes `strided<[1]>`, and no other strided layout, for the identity."""
    return _is_identity(source) or _layout(source) == (0, [1])


def collapsed(source: Attribute, groups: Groups, shape: Sequence[int]) -> MemRefType[Any]:
    assert isinstance(source, MemRefType)
    if _reshapes_to_identity(source):
        return MemRefType(source.element_type, shape, memory_space=source.memory_space)
    sizes, (offset, strides) = source.get_shape(), _layout(source)
    merged: list[_Static] = []
    for group in groups:
        last = next((dim for dim in reversed(group) if sizes[dim] != 1), group[0])
        merged.append(strides[last] if last == group[0] or sizes[last] != DYNAMIC_INDEX else None)
    return _strided(source, shape, offset, merged)


def expanded(source: Attribute, groups: Groups, shape: Sequence[int]) -> MemRefType[Any]:
    assert isinstance(source, MemRefType)
    if _reshapes_to_identity(source):
        return MemRefType(source.element_type, shape, memory_space=source.memory_space)
    offset, strides = _layout(source)
    split: list[_Static] = [1] * len(shape)
    for group, stride in zip(groups, strides):
        for dim in reversed(group):
            split[dim], stride = stride, _product(stride, _static(shape[dim]))
    return _strided(source, shape, offset, split)


def common_type(types: Sequence[Attribute]) -> BufferType:
    """The type to which all of these, which differ only in their layouts, can be cast."""
    if len(set(types)) == 1:
        return cast(BufferType, types[0])
    ranked = cast(Sequence[MemRefType[Any]], types)
    rows = [(offset, *strides) for offset, strides in map(_layout, ranked)]
    offset, *strides = (column[0] if len(set(column)) == 1 else None for column in zip(*rows))
    return _strided(ranked[0], ranked[0].get_shape(), offset, strides)
