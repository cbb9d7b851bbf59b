"""Moving ops out of loops and branches."""

from xdsl.dialects import affine, scf
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.dominance import outside_uses
from xdsl_ext.analysis.effects import is_movable, is_speculatable
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.dialects.interfaces import LoopLike, lookup
from xdsl_ext.rewrites.cleanup.cse import merge_common_ops
from xdsl_ext.rewrites.refusal import Refusal


def plan_hoisting(loop: Operation) -> list[Operation]:
    """The ops, in order, that can leave the body of a loop and run once before it."""
    if not lookup(loop, LoopLike):
        raise Refusal(loop, "transform applied to the wrong op kind: expected a loop")
    counted = Loop.of(loop)
    runs = counted is not None and all(range.trips for range in counted.ranges)
    hoisted: dict[Operation, None] = {}
    for op in (op for region in loop.regions for op in region.block.ops):
        owners = (value.owner for _, value in outside_uses(op))
        is_invariant = all(owner in hoisted or not loop.is_ancestor(owner) for owner in owners)
        if is_invariant and is_movable(op) and (runs or is_speculatable(op)):
            hoisted[op] = None
    return list(hoisted)


def hoist_invariants(root: Operation, rewriter: PatternRewriter) -> None:
    """Hoist out of every loop inside `root`, the inner ones first."""
    for loop in [op for op in root.walk(region_first=True) if lookup(op, LoopLike)]:
        if loop is not root:
            hoist(plan_hoisting(loop), loop, rewriter)


def hoist_from_branches(root: Operation, rewriter: PatternRewriter) -> None:
    """Empty each `if` inside `root` whose ops can all run whichever branch is taken."""
    for branch in [op for op in root.walk(region_first=True) if op is not root]:
        if isinstance(branch, scf.IfOp | affine.IfOp):
            ops = [op for region in branch.regions for op in region.ops if op.next_op]
            if all(is_movable(op) and is_speculatable(op) for op in ops):
                hoist(ops, branch, rewriter)
    merge_common_ops(root, rewriter)


def hoist(ops: list[Operation], parent: Operation, rewriter: PatternRewriter) -> None:
    for op in ops:
        op.detach()
        rewriter.insert(op, InsertPoint.before(parent))
