"""Invariants of xDSL's `cf` ops."""

from xdsl.dialects import cf
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException


def check(op: Operation) -> None:
    match op:
        case cf.BranchOp():
            passed = [op.arguments]
        case cf.ConditionalBranchOp():
            passed = [op.then_arguments, op.else_arguments]
        case cf.SwitchOp():
            passed = [op.default_operands, *op.case_operand]
        case _:
            return
    for number, (block, values) in enumerate(zip(op.successors, passed)):
        if block.arg_types != tuple(value.type for value in values):
            raise VerifyException(f"type mismatch for the arguments of successor #{number}")
