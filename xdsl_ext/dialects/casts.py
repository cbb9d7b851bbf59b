"""What the type of a tensor or a memref knows of its sizes and strides, which a cast may change."""

from collections.abc import Sequence
from typing import TypeVar

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr, StridedLayoutAttr, TensorType
from xdsl.ir import Attribute

Ranked = TensorType | MemRefType

_RankedT = TypeVar("_RankedT", bound=Ranked)


def with_shape(type: _RankedT, shape: Sequence[int]) -> _RankedT:
    """The type with other sizes, and the same elements, encoding, layout and memory space."""
    sizes = TensorType(type.element_type, shape).shape
    return type.new([sizes, *type.parameters[1:]])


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
