"""Dead code elimination."""

from xdsl.ir import Operation, Region
from xdsl.ir.post_order import PostOrderIterator
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.effects import is_dead


def erase_dead_ops(root: Operation, rewriter: PatternRewriter) -> None:
    """Erase the ops inside `root` that nothing can observe."""
    erase_unreachable_code(root, rewriter)
    pending = list(root.walk())
    while pending:
        op = pending.pop()
        if op is not root and root.is_ancestor(op) and is_dead(op):
            owners = [value.owner for user in op.walk() for value in user.operands]
            pending += (owner for owner in owners if isinstance(owner, Operation))
            rewriter.erase(op)


def erase_unreachable_code(root: Operation, rewriter: PatternRewriter) -> None:
    for region in [region for op in root.walk(region_first=True) for region in op.regions]:
        erase_unreachable_blocks(region, rewriter)


def erase_unreachable_blocks(region: Region, rewriter: PatternRewriter) -> None:
    """Erase the blocks that no branch leads to. In those an op may even use its own result."""
    if region.first_block is region.last_block:
        return
    reached = set(PostOrderIterator(region.blocks[0]))
    unreached = [block for block in region.blocks if block not in reached]
    for op in [op for block in unreached for op in block.ops]:
        rewriter.erase(op, safe_erase=False)
    for block in unreached:
        region.erase_block(block)
