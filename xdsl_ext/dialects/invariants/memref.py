"""Invariants of xDSL's `memref` ops."""

from xdsl.dialects import memref
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, DenseResourceAttr, TensorType
from xdsl.ir import Operation
from xdsl.traits import SymbolTable
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.atomic_kind import AtomicKind
from xdsl_ext.compat.ops.memref import verify_same_contents
from xdsl_ext.compat.ops.tensor import verify_groups
from xdsl_ext.dialects.mixed import verify_list, verify_slice
from xdsl_ext.dialects.shapes import shape_of, verify_indices, verify_same_elements


def check(op: Operation) -> None:
    match op:
        case memref.AtomicRMWOp():
            verify_indices(op.memref, op.indices)
            if not 0 <= op.kind.value.data < len(AtomicKind):
                raise VerifyException("has an unknown kind")
        case memref.CastOp():
            verify_same_contents(op)
        case memref.SubviewOp():
            verify_slice(op, op.source, op.result)
        case memref.ReinterpretCastOp():
            verify_same_elements(op.source, op.result)
            verify_list("offset", 1, op.static_offsets, op.offsets)
            verify_list("stride", len(op.static_sizes), op.static_strides, op.strides)
        case memref.CollapseShapeOp():
            verify_same_elements(op.src, op.result)
            verify_groups(op.result, op.src, op.reassociation)
        case memref.ExpandShapeOp():
            verify_same_elements(op.src, op.result)
            verify_groups(op.src, op.result, op.reassociation)
            verify_list("size", len(shape_of(op.result)), op.static_output_shape, op.output_shape)
        case memref.GlobalOp(
            initial_value=DenseIntOrFPElementsAttr() | DenseResourceAttr() as value
        ):
            if value.type != (expected := TensorType(op.type.element_type, op.type.shape)):
                raise VerifyException(f"initial value expected to be of type '{expected}'")
        case memref.GetGlobalOp():
            found = SymbolTable.lookup_symbol(op, op.name_)
            if not isinstance(found, memref.GlobalOp):
                raise VerifyException(
                    f"'{op.name_.string_value()}' does not reference a valid global memref"
                )
            if found.type != op.memref.type:
                raise VerifyException(
                    f"result type does not match type '{found.type}' of the global memref"
                )
        case _:
            pass
