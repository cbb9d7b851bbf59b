"""Invariants of xDSL's `tensor` ops."""

from math import prod

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.ops.tensor import verify_groups
from xdsl_ext.dialects.mixed import verify_list, verify_slice
from xdsl_ext.dialects.shapes import (
    shape_of,
    verify_body,
    verify_dynamic_sizes,
    verify_indices,
    verify_same_elements,
)


def check(op: Operation) -> None:
    match op:
        case tensor.EmptyOp():
            verify_dynamic_sizes(op.tensor, op.dynamic_sizes)
        case tensor.FromElementsOp() if len(op.elements) != prod(shape_of(op.result)):
            raise VerifyException("expects an operand for each element of its result")
        case tensor.ExtractOp():
            verify_indices(op.tensor, op.indices)
        case tensor.InsertOp():
            verify_indices(op.dest, op.indices)
        case tensor.ExtractSliceOp():
            verify_slice(op, op.source, op.result)
        case tensor.InsertSliceOp():
            verify_slice(op, op.dest, op.source)
        case tensor.CastOp():
            verify_same_elements(op.source, op.dest)
        case tensor.CollapseShapeOp():
            verify_same_elements(op.src, op.result)
            verify_groups(op.result, op.src, op.reassociation)
        case tensor.ExpandShapeOp():
            verify_same_elements(op.src, op.result)
            rank = len(shape_of(op.result))
            verify_list("size", rank, op.static_output_shape, op.dynamic_output_shape)
        case tensor.PadOp():
            _check_pad(op)
        case _:
            pass


def _check_pad(op: tensor.PadOp) -> None:
    shape = shape_of(op.source)
    verify_list("low", len(shape), op.static_low, op.low)
    verify_list("high", len(shape), op.static_high, op.high)
    verify_same_elements(op.source, op.result)
    verify_body(op.region, [IndexType()] * len(shape), [op.result.type.element_type])
    parts = zip(op.static_low.get_values(), shape, op.static_high.get_values())
    if len(shape_of(op.result)) != len(shape) or any(
        DYNAMIC_INDEX not in part and sum(part) != size
        for part, size in zip(parts, shape_of(op.result))
    ):
        raise VerifyException(f"specified type '{op.result.type}' does not match the inferred type")
