"""Invariants of xDSL's `func` ops."""

from xdsl.dialects import func
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException


def check(op: Operation) -> None:
    if not isinstance(op, func.FuncOp):
        return
    if op.sym_visibility and op.sym_visibility.data not in ("public", "private", "nested"):
        raise VerifyException("visibility expected to be one of public, private, nested")
    for what, attributes, types in (
        ("argument", op.arg_attrs, op.function_type.inputs),
        ("result", op.res_attrs, op.function_type.outputs),
    ):
        if attributes is not None and len(attributes) != len(types):
            raise VerifyException(f"expects an attribute dictionary for each {what}")
