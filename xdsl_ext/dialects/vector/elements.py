"""Following an element, or a row, of a vector back through the ops that only rearrange it."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from xdsl.dialects import vector
from xdsl.dialects.builtin import ArrayAttr, BoolAttr, ShapedType, VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.hints import isa

from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.vector.shaping import (
    ExtractStridedSliceOp,
    FromElementsOp,
    ShapeCastOp,
    TransposeOp,
)


class Part(NamedTuple):
    """What `vector.extract` takes from `value` at `position`. A scalar is its own only part."""

    value: SSAValue
    position: tuple[int, ...] = ()


def is_scalable(op: Operation) -> bool:
    """Whether the op has a vector whose size only the target knows."""
    types = (*op.operand_types, *op.result_types)
    return any(isa(type, VectorType) and type.get_num_scalable_dims() for type in types)


class Scalable(int):
    """The size of a dimension that has `vector.vscale` times as many lanes, and so is never 1."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scalable) and int(self) == int(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = int.__hash__


def sizes_of(type: Attribute) -> tuple[int, ...]:
    """The shape of a type, with each scalable size a `Scalable`."""
    shape = type.get_shape() if isinstance(type, ShapedType) else ()
    if not isinstance(type, VectorType):
        return shape
    return tuple(Scalable(n) if flag else n for n, flag in zip(shape, type.scalable_dims))


def lanes_of(value: SSAValue) -> tuple[int, ...]:
    return sizes_of(value.type)


def vector_type(element: Attribute, shape: Sequence[int]) -> VectorType:
    flags = ArrayAttr(BoolAttr.from_bool(isinstance(size, Scalable)) for size in shape)
    return VectorType(element, [*map(int, shape)], flags)


def position_of(op: vector.ExtractOp | vector.InsertOp) -> tuple[int, ...] | None:
    """The position, if it is static and within the vector."""
    position = tuple(op.static_position.get_values())
    whole = op.vector if isinstance(op, vector.ExtractOp) else op.dest
    return position if all(0 <= i < n for i, n in zip(position, shape_of(whole))) else None


def earliest(part: Part) -> Part:
    """The same elements, in the earliest value that is known to hold them together."""
    while isinstance(op := part.value.owner, Operation) and not is_scalable(op):
        if (earlier := _in_operand(op, part.position)) is None:
            break
        part = earlier
    return part


def _in_operand(op: Operation, position: tuple[int, ...]) -> Part | None:
    shape, depth = shape_of(op.results[0]), len(position)
    rest = shape[depth:]
    match op:
        case vector.ExtractOp() if (outer := position_of(op)) is not None:
            return Part(op.vector, outer + position)
        case vector.InsertOp() if (at := position_of(op)) is not None:
            if any(a != b for a, b in zip(at, position)):
                return Part(op.dest, position)
            return Part(op.source, position[len(at) :]) if len(at) <= depth else None
        case vector.BroadcastOp() if (outer := _outside(op.source, rest)) is not None:
            own = position[depth - len(outer) :]
            return Part(op.source, tuple(i if n > 1 else 0 for i, n in zip(own, outer)))
        case TransposeOp():
            order = op.permutation.get_values()
            if list(order[depth:]) != list(range(depth, len(shape))):
                return None
            return Part(op.vector, tuple(i for _, i in sorted(zip(order, position))))
        case ShapeCastOp() if (outer := _outside(op.source, rest)) is not None:
            number = row_number(position, shape)
            strides = (prod(outer[dim + 1 :]) for dim in range(len(outer)))
            return Part(op.source, tuple(number // step % n for step, n in zip(strides, outer)))
        case ExtractStridedSliceOp() if _outside(op.source, rest) is not None:
            offsets = [offset.value.data for offset in op.offsets] + [0] * depth
            return Part(op.source, tuple(i + offset for i, offset in zip(position, offsets)))
        case FromElementsOp() if not rest:
            return Part(op.elements[row_number(position, shape)])
        case _:
            return None


def _outside(value: SSAValue, trailing: tuple[int, ...]) -> tuple[int, ...] | None:
    """The sizes of the value before these trailing ones, if it ends in them."""
    shape = shape_of(value)
    split = len(shape) - len(trailing)
    return shape[:split] if split >= 0 and shape[split:] == trailing else None


def row_number(position: tuple[int, ...], shape: tuple[int, ...]) -> int:
    """How many positions of the same length come before this one."""
    return sum(i * prod(shape[dim + 1 : len(position)]) for dim, i in enumerate(position))
