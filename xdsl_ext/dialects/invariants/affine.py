"""Invariants of xDSL's `affine` ops."""

from collections.abc import Sequence

from xdsl.dialects import affine
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineMap, AffineSet
from xdsl.traits import is_side_effect_free
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.affine_syntax import input_count
from xdsl_ext.dialects.shapes import shape_of, verify_body, verify_branches

_INDEXING = ("affine.apply", "affine.delinearize_index", "affine.linearize_index")
_PURE_WITHOUT_TRAIT = ("affine.min", "arith.extsi", "arith.remui")


def check(op: Operation) -> None:
    match op:
        case affine.LoadOp() | affine.StoreOp() | affine.VectorLoadOp() | affine.VectorStoreOp():
            if len(op.map.data.results) != len(shape_of(op.memref)):
                raise VerifyException("affine map num results must equal memref rank")
            _check_inputs(op.map.data, op.indices)
        case affine.MinOp() if not op.map.data.results:
            raise VerifyException("affine map expect at least one result")
        case affine.ForOp():
            _check_for(op)
        case affine.IfOp():
            _check_inputs(op.condition.data, op.args)
            verify_branches(op)
        case affine.ParallelOp():
            _check_parallel(op)
        case affine.YieldOp():
            if not isinstance(op.parent_op(), affine.ForOp | affine.IfOp | affine.ParallelOp):
                raise VerifyException("only terminates affine.if/for/parallel regions")
        case _:
            pass


def _check_for(op: affine.ForOp) -> None:
    if op.step.value.data <= 0:
        raise VerifyException("expected step to be a positive integer")
    if not (op.lowerBoundMap.data.results and op.upperBoundMap.data.results):
        raise VerifyException("expected each bound map to have at least one result")
    _check_inputs(op.lowerBoundMap.data, op.lowerBoundOperands)
    _check_inputs(op.upperBoundMap.data, op.upperBoundOperands)
    verify_body(op.body, [IndexType(), *op.result_types], op.result_types)


def _check_parallel(op: affine.ParallelOp) -> None:
    sizes = (op.lowerBoundsGroups.get_values(), op.upperBoundsGroups.get_values())
    if any(len(side) != len(op.steps) or 0 in side for side in sizes):
        raise VerifyException("expects a lower bound, an upper bound and a step for each loop")
    if any(step.value.data <= 0 for step in op.steps):
        raise VerifyException("expected each step to be a positive integer")
    if len(op.reductions) != len(op.results):
        raise VerifyException("a reduction must be specified for each output")
    split = input_count(op.lowerBoundsMap.data)
    _check_inputs(op.lowerBoundsMap.data, op.operands[:split])
    _check_inputs(op.upperBoundsMap.data, op.operands[split:])
    verify_body(op.body, [IndexType()] * len(op.steps), op.result_types)


def _check_inputs(applied: AffineMap | AffineSet, inputs: Sequence[SSAValue]) -> None:
    if len(inputs) != input_count(applied):
        raise VerifyException("expects as many subscripts as affine map inputs")
    if not all(map(_is_dimension, inputs[: applied.num_dims])):
        raise VerifyException("operand cannot be used as a dimension id")
    if not all(map(_is_symbol, inputs[applied.num_dims :])):
        raise VerifyException("operand cannot be used as a symbol")


def _is_dimension(value: SSAValue) -> bool:
    """Whether `value` is an affine function of the indices of affine loops and of symbols."""
    pending, seen = [value], {value}
    while pending:
        owner = (value := pending.pop()).owner
        if isinstance(owner, Block):
            if isinstance(owner.parent_op(), affine.ForOp | affine.ParallelOp):
                continue
        elif owner.name in _INDEXING:
            pending += {*owner.operands} - seen
            seen.update(owner.operands)
            continue
        if not _is_symbol(value):
            return False
    return True


def _is_symbol(value: SSAValue) -> bool:
    """Whether `value` is defined outside all control flow, or computed purely from such values."""
    pending, seen = [value], {value}
    while pending:
        owner = pending.pop().owner
        if _starts_scope(owner.parent_op()):
            continue
        if isinstance(owner, Block) or owner.regions:
            return False
        if owner.name not in ("memref.dim", "tensor.dim"):
            if not (owner.name in _PURE_WITHOUT_TRAIT or is_side_effect_free(owner)):
                return False
            pending += {*owner.operands} - seen
            seen.update(owner.operands)
    return True


def _starts_scope(op: Operation | None) -> bool:
    """Any op but a known loop or branch may, as a function does, start a new set of symbols."""
    return op is None or op.name == "scf.scope" or op.dialect_name() not in ("affine", "scf")
