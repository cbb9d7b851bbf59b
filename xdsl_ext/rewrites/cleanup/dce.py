"""Dead code elimination."""

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.effects import is_dead


def erase_dead_ops(root: Operation, rewriter: PatternRewriter) -> None:
    """Erase the ops inside `root` that nothing can observe."""
    pending = list(root.walk())
    while pending:
        op = pending.pop()
        if op is not root and root.is_ancestor(op) and is_dead(op):
            owners = [value.owner for user in op.walk() for value in user.operands]
            pending += (owner for owner in owners if isinstance(owner, Operation))
            rewriter.erase(op)
