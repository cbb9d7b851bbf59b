"""What the type of a tensor or a memref knows of its sizes and strides, which a cast may change."""

from collections.abc import Sequence
from typing import Any, TypeVar

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr, StridedLayoutAttr, TensorType
from xdsl.ir import Attribute

Ranked = TensorType[Any] | MemRefType[Any]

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


def _facts(first: Attribute, second: Attribute) -> list[tuple[int | None, int | None]] | None:
    """Each size, stride and offset as the two types have it. None if more than those differ."""
    a, b = _split(first), _split(second)
    if a is None or b is None or a[0] != b[0] or len(a[1]) != len(b[1]):
        return None
    return list(zip(a[1], b[1], strict=True))


def _split(type: Any) -> tuple[object, list[int | None]] | None:
    """The part of a ranked type that no cast changes, and the numbers that one may."""
    if not isinstance(type, TensorType | MemRefType):
        return None
    ranked: Ranked = type
    sizes = [None if size == DYNAMIC_INDEX else size for size in ranked.get_shape()]
    if isinstance(ranked, MemRefType) and is_strided(ranked):
        strides = ranked.get_strides() or ()
        return (ranked.element_type, ranked.memory_space, "strided"), [
            *sizes,
            *strides,
            ranked.get_offset(),
        ]
    return ranked.parameters[1:], sizes
