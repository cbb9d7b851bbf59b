"""The folders of the vector ops that rearrange: each gives a constant, or an earlier value."""

from math import prod

from xdsl.dialects import vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.hints import isa

from xdsl_ext.dialects.folding import (
    Folded,
    constant_like,
    elements_of,
    folder,
    number_of,
    reshaped_constant,
)
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.vector.elements import Part, earliest, is_scalable, position_of, row_number
from xdsl_ext.dialects.vector.shaping import (
    ExtractStridedSliceOp,
    FromElementsOp,
    InsertStridedSliceOp,
    ShapeCastOp,
    TransposeOp,
)


@folder(vector.BroadcastOp, ExtractStridedSliceOp)
def _same_or_splat(op: Operation) -> Folded:
    source, type = op.operands[0], op.result_types[0]
    return source if source.type == type else _splat(source, type)


def _splat(source: SSAValue, type: Attribute) -> Folded:
    is_fixed = not isa(type, VectorType) or not type.get_num_scalable_dims()
    return constant_like(type, [number_of(source)]) if is_fixed else None


@folder(ShapeCastOp)
def _shape_cast(op: ShapeCastOp) -> Folded:
    if is_scalable(op) and op.source.type != op.result.type:
        return None
    return _same_or_splat(op) or reshaped_constant(op.source, op.result.type, splat_only=False)


@folder(TransposeOp)
def _transpose(op: TransposeOp) -> Folded:
    order = list(op.permutation.get_values())
    return op.vector if order == sorted(order) else _splat(op.vector, op.result.type)


@folder(vector.ExtractOp)
def _extract(op: vector.ExtractOp) -> Folded:
    if (position := position_of(op)) is None or is_scalable(op):
        return None
    source, position = earliest(Part(op.vector, position))
    if source.type == op.result.type:
        return source
    if (numbers := elements_of(source)) is None:
        return None
    count, row = prod(shape_of(op.result)), row_number(position, shape_of(source))
    return constant_like(op.result.type, numbers[row * count :][:count] if numbers[1:] else numbers)


@folder(vector.InsertOp)
def _insert(op: vector.InsertOp) -> Folded:
    """An insert may replace all of its destination, or put back what is there."""
    if op.source.type == op.result.type:
        return op.source
    if (position := position_of(op)) is None:
        return None
    return op.dest if earliest(Part(op.source)) == earliest(Part(op.dest, position)) else None


@folder(InsertStridedSliceOp)
def _insert_slice(op: InsertStridedSliceOp) -> Folded:
    return op.source if op.source.type == op.result.type else None


@folder(FromElementsOp)
def _from_elements(op: FromElementsOp) -> Folded:
    return constant_like(op.result.type, [number_of(element) for element in op.elements])
