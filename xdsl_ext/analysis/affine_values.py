"""The loop nests of the affine dialect, and the values that its ops may take as symbols."""

from typing import cast

from xdsl.dialects import affine, memref, tensor
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue
from xdsl.traits import AlwaysSpeculatable, ConditionallySpeculatable, IsolatedFromAbove

from xdsl_ext.analysis.effects import is_pure
from xdsl_ext.dialects.interfaces import lookup
from xdsl_ext.dialects.scf import ScopeOp
from xdsl_ext.dialects.traits import APPLIES_MAP

DEPTH = 32
"""Through how many ops the definition of an index is followed."""


def band(op: Operation) -> list[affine.ForOp | affine.IfOp]:
    """
    The perfectly nested loops and guards that begin at `op`, down to the last loop.

    A loop that carries values is a band by itself. Any op with a band is a *nest*.
    """
    levels: list[affine.ForOp | affine.IfOp] = []
    while isinstance(op, affine.ForOp) or (
        isinstance(op, affine.IfOp) and not op.else_region.blocks
    ):
        levels.append(op)
        inner = body_of(op).first_op
        if op.results or inner is None or inner.results:
            break
        if inner.next_op is not body_of(op).last_op:
            break
        op = inner
    while levels and isinstance(levels[-1], affine.IfOp):
        levels.pop()
    return levels


def body_of(op: affine.ForOp | affine.IfOp) -> Block:
    return op.regions[0].block


def is_induction_variable(value: SSAValue) -> bool:
    """Whether `value` is the induction variable of an `affine.for`."""
    return (
        isinstance(value, BlockArgument)
        and value.index == 0
        and isinstance(value.block.parent_op(), affine.ForOp)
    )


def is_symbol(value: SSAValue) -> bool:
    """Whether MLIR is sure to take an index as a symbol, even once each scope is inlined."""
    pending = {value}
    for _ in range(DEPTH):
        if not (inner := [x for x in map(_outside_scopes, pending) if not _is_top_level(x)]):
            return True
        if not all(_keeps_symbols(value.owner) for value in inner):
            return False
        pending = {x for value in inner for x in cast(Operation, value.owner).operands}
    return False


def is_symbol_by_position(value: OpResult) -> bool:
    """Whether an affine op needs `value` as a symbol, and it would be none under a loop."""
    if _keeps_symbols(value.op) or not _is_top_level(value):
        return False
    reached = [value]
    for each in reached:
        for user in (use.operation for use in each.uses if each.type == IndexType()):
            if _keeps_symbols(user):
                reached += (result for result in user.results if result not in reached)
            elif user.dialect_name() == "affine":
                return True
    return False


def _keeps_symbols(op: Operation | Block) -> bool:
    """Whether it makes a symbol of symbols. A division and a cast from an integer do not."""
    speculation = lookup(op, ConditionallySpeculatable)
    if not isinstance(op, Operation) or op.regions or not is_pure(op):
        return False
    is_total = isinstance(speculation, AlwaysSpeculatable) or speculation is APPLIES_MAP
    on_indices = all(type == IndexType() for type in op.operand_types)
    return (is_total and on_indices) or isinstance(op, memref.DimOp | tensor.DimOp)


def moves_with_affine_loop(value: SSAValue) -> bool:
    """Whether an index is a dimension that not even an `affine.apply` takes as a symbol."""
    owner = _outside_scopes(value).owner
    if isinstance(owner, Operation):
        return owner.dialect_name() == "affine" and any(map(moves_with_affine_loop, owner.operands))
    return isinstance(owner.parent_op(), affine.ForOp | affine.ParallelOp)


def _outside_scopes(value: SSAValue) -> SSAValue:
    while isinstance(value, BlockArgument) and isinstance(op := value.block.parent_op(), ScopeOp):
        value = op.inputs[value.index]
    return value


def _is_top_level(value: SSAValue) -> bool:
    around = value.owner.parent_op()
    while isinstance(around, ScopeOp):
        around = around.parent_op()
    return around is None or around.has_trait(IsolatedFromAbove, value_if_unregistered=False)
