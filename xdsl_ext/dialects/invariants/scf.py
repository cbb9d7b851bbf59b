"""Invariants of xDSL's `scf` ops."""

from xdsl.dialects import scf
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.shapes import verify_body, verify_branches


def check(op: Operation) -> None:
    match op:
        case scf.IfOp():
            verify_branches(op)
        case scf.ForOp() if op.result_types != op.iter_args.types:
            raise VerifyException("expects its results to have the types of its iter_args")
        case scf.WhileOp():
            condition = op.before_region.block.last_op
            if not isinstance(condition, scf.ConditionOp):
                raise VerifyException(
                    "expects the 'before' region to terminate with 'scf.condition'"
                )
            passed = [condition.condition.type, *op.result_types]
            verify_body(op.before_region, op.operand_types, passed)
            verify_body(op.after_region, op.result_types, op.operand_types)
        case scf.ParallelOp() if not op.step:
            raise VerifyException(
                "needs at least one tuple element for lowerBound, upperBound and step"
            )
        case scf.ExecuteRegionOp():
            if op.region.blocks[0].args:
                raise VerifyException("region cannot have any arguments")
            ends = (block.last_op for block in op.region.blocks)
            if any(isinstance(e, scf.YieldOp) and e.operand_types != op.result_types for e in ends):
                raise VerifyException("expects its body to yield the types of its results")
        case _:
            pass
