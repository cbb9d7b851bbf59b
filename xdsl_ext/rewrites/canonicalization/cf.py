"""The patterns of the `cf` dialect, which are xDSL's."""

from xdsl.dialects import cf
from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.transforms.canonicalization_patterns import cf as stock

from xdsl_ext.rewrites.canonicalization.patterns import canonical, declared_patterns

_SKIP_EMPTY_BLOCKS = (
    stock.SimplifyPassThroughBr,
    stock.SimplifyPassThroughCondBranch,
    stock.SimplifyPassThroughSwitch,
)


def _never_leaves(block: Block) -> bool:
    """Whether a block starts an endless path through blocks that only branch."""
    seen: set[Block] = set()
    while block not in seen and isinstance(branch := block.first_op, cf.BranchOp):
        seen.add(block)
        block = branch.successor
    return block in seen


@canonical(cf.AssertOp, cf.BranchOp, cf.ConditionalBranchOp, cf.SwitchOp)
def simplify_branch(op: Operation, rewriter: PatternRewriter) -> None:
    """xDSL's patterns would skip empty blocks for ever where those form a cycle."""
    has_cycle = any(map(_never_leaves, op.successors))
    for pattern in declared_patterns(type(op)):
        if not (
            rewriter.has_done_action or (has_cycle and isinstance(pattern, _SKIP_EMPTY_BLOCKS))
        ):
            pattern.match_and_rewrite(op, rewriter)
