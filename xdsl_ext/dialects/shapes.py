"""Shaped types: what they know of sizes and strides, and the checks that many verifiers make."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import TypeVar

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    ShapedType,
    StridedLayoutAttr,
    TensorType,
    UnrankedMemRefType,
    UnrankedTensorType,
    VectorType,
)
from xdsl.dialects.utils.reshape_ops_utils import verify_reshape_like_types
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa
from xdsl.utils.type import get_element_type_or_self, have_compatible_shape

ANY_TENSOR = TensorType | UnrankedTensorType

ANY_MEMREF = MemRefType | UnrankedMemRefType

Ranked = TensorType | MemRefType

_RankedT = TypeVar("_RankedT", bound=Ranked)
_T = TypeVar("_T")


def shape_of(value: SSAValue) -> tuple[int, ...]:
    """The shape of a ranked tensor, a memref or a vector, and `()` for a scalar."""
    return value.type.get_shape() if isinstance(value.type, ShapedType) else ()


def with_shape(type: _RankedT, shape: Sequence[int]) -> _RankedT:
    """The type with other sizes, and the same elements, encoding, layout and memory space."""
    sizes = TensorType(type.element_type, shape).shape
    return type.new([sizes, *type.parameters[1:]])


def with_element_type(type: Attribute, element: Attribute) -> Attribute:
    """The scalar, vector or tensor type that has the shape of `type` and holds `element`."""
    if isa(type, VectorType):
        return VectorType(element, type.shape, type.scalable_dims)
    if isa(type, TensorType):
        return TensorType(element, type.shape, type.encoding)
    return UnrankedTensorType(element) if isinstance(type, UnrankedTensorType) else element


def is_strided(type: Attribute) -> bool:
    return isinstance(type, MemRefType) and isinstance(type.layout, NoneAttr | StridedLayoutAttr)


def refines(precise: Attribute, vague: Attribute) -> bool:
    """Whether two ranked types are alike but for what `vague` leaves dynamic."""
    pairs = _facts(precise, vague)
    return pairs is not None and all(b is None or a == b for a, b in pairs)


def compatible(first: Attribute, second: Attribute) -> bool:
    """Whether a cast can turn one ranked type into another."""
    pairs = _facts(first, second)
    return pairs is not None and all(a is None or b is None or a == b for a, b in pairs)


def merged_shape(first: Sequence[int], second: Sequence[int]) -> list[int]:
    """The first shape, with the second's size wherever its own is dynamic."""
    return [b if a == DYNAMIC_INDEX else a for a, b in zip(first, second, strict=True)]


def _facts(first: Attribute, second: Attribute) -> list[tuple[int | None, int | None]] | None:
    """Each size, stride and offset as the two types have it. None if more than those differ."""
    if not (isinstance(first, Ranked) and isinstance(second, Ranked)):
        return None
    (fixed, ours), (other, theirs) = _split(first), _split(second)
    return list(zip(ours, theirs)) if fixed == other and len(ours) == len(theirs) else None


def _split(type: Ranked) -> tuple[object, list[int | None]]:
    """The part of a type that no cast changes, and the numbers that one may."""
    sizes = [None if size == DYNAMIC_INDEX else size for size in type.get_shape()]
    if isinstance(type, MemRefType) and is_strided(type):
        layout = [*(type.get_strides() or ()), type.get_offset()]
        return (type.element_type, type.memory_space, "strided"), sizes + layout
    return type.parameters[1:], sizes


def verify_indices(indexed: SSAValue, indices: Sequence[object]) -> None:
    if len(indices) != (rank := len(shape_of(indexed))):
        raise VerifyException(f"incorrect number of indices: expected {rank}, got {len(indices)}")


def verify_dynamic_sizes(created: SSAValue, sizes: Sequence[SSAValue]) -> None:
    if len(sizes) != (count := shape_of(created).count(DYNAMIC_INDEX)):
        raise VerifyException(
            f"incorrect number of dynamic sizes, has {len(sizes)}, expected {count}"
        )


def verify_body(body: Region, arguments: Sequence[Attribute], yielded: Sequence[Attribute]) -> None:
    """Check the types that a region of one block takes, and those that its terminator gives."""
    if len(body.blocks) != 1:
        raise VerifyException("expects its body to have one block")
    if body.block.arg_types != tuple(arguments):
        raise VerifyException(f"expects its body to take ({', '.join(map(str, arguments))})")
    if (terminator := body.block.last_op) is None or terminator.operand_types != tuple(yielded):
        raise VerifyException(f"expects its body to yield ({', '.join(map(str, yielded))})")


def verify_branches(op: Operation) -> None:
    """Check the `then` and `else` regions of a conditional."""
    then, otherwise = op.regions
    if op.results and not otherwise.blocks:
        raise VerifyException("must have an else block if defining values")
    for region in (then, otherwise) if otherwise.blocks else (then,):
        verify_body(region, [], op.result_types)


def verify_same_elements(source: SSAValue, result: SSAValue) -> None:
    if get_element_type_or_self(source.type) != get_element_type_or_self(result.type):
        raise VerifyException(
            f"expects '{source.type}' and '{result.type}' to have one element type"
        )


def verify_same_contents(op: Operation) -> None:
    """Check that the first two of the op's operands and results could hold the same elements."""
    source, destination, *_ = *op.operand_types, *op.result_types
    if not have_compatible_shape(source, destination):
        raise VerifyException("Expected source and destination to have the same shape.")
    if get_element_type_or_self(source) != get_element_type_or_self(destination):
        raise VerifyException("Expected source and destination to have the same element type.")


def verify_reshape(source: SSAValue, shape: SSAValue, result: SSAValue) -> None:
    """Check a reshape of a tensor or a memref to the sizes in `shape`."""
    if get_element_type_or_self(source.type) != get_element_type_or_self(result.type):
        raise VerifyException("element types of source and result tensor types should be the same")
    if not isinstance(shape.type, ShapedType) or shape.type.get_num_dims() != 1:
        raise VerifyException("shape tensor must have a rank one")
    if not isinstance(result.type, ShapedType):
        return
    before = source.type.get_shape() if isinstance(source.type, ShapedType) else (DYNAMIC_INDEX,)
    after = result.type.get_shape()
    if DYNAMIC_INDEX not in (*before, *after) and prod(before) != prod(after):
        raise VerifyException("source and result tensor should have the same number of elements")
    if shape.type.get_shape() != (len(after),):
        raise VerifyException("length of shape operand differs from the result's tensor rank")


def verify_groups(
    collapsed: SSAValue, expanded: SSAValue, groups: ArrayAttr[ArrayAttr[IntegerAttr]]
) -> None:
    """Check a collapse or an expansion. xDSL's check refuses one between rank 0 and `1x...x1`."""
    assert isinstance(collapsed.type, ShapedType)
    assert isinstance(expanded.type, ShapedType)
    if groups or collapsed.type.get_shape() or not set(expanded.type.get_shape()) <= {1}:
        verify_reshape_like_types(collapsed.type, expanded.type, groups)


def grouped(items: Sequence[_T], widths: Sequence[int]) -> list[Sequence[_T]]:
    return [items[start:end] for start, end in pairwise(accumulate(widths, initial=0))]
