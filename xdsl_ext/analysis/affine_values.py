"""The loop nests of the affine dialect, and the values that its ops may take as symbols."""

from xdsl.dialects import affine
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.traits import IsolatedFromAbove

DEPTH = 32
"""Through how many ops the definition of an index is followed."""

# These make a symbol of symbols. A division, which can trap, and a cast from an integer do not.
_KEEP_SYMBOLS = {
    "affine.apply",
    "affine.max",
    "affine.min",
    "arith.addi",
    "arith.constant",
    "arith.maxsi",
    "arith.minsi",
    "arith.muli",
    "arith.subi",
    "memref.dim",
    "tensor.dim",
}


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


def is_counter(value: SSAValue) -> bool:
    """Whether `value` is the induction variable of an `affine.for`."""
    return (
        isinstance(value, BlockArgument)
        and value.index == 0
        and isinstance(value.block.parent_op(), affine.ForOp)
    )


def is_symbol(value: SSAValue) -> bool:
    """Whether MLIR is sure to take an index as a symbol: fixed for a run of its function."""
    pending = {value}
    for _ in range(DEPTH):
        owners = [value.owner for value in pending if not _is_top_level(value)]
        if not owners:
            return True
        pending = set[SSAValue]()
        for owner in owners:
            if not isinstance(owner, Operation) or owner.name not in _KEEP_SYMBOLS:
                return False
            pending.update(owner.operands)
    return False


def _is_top_level(value: SSAValue) -> bool:
    around = value.owner.parent_op()
    return around is None or around.has_trait(IsolatedFromAbove, value_if_unregistered=False)
