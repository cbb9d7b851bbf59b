"""The rules of the transform ops on affine nests. The first to run loads isl."""

from typing import TYPE_CHECKING

from xdsl.ir import Operation

from xdsl_ext.analysis.calls import CallGraph
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.dialects.transform import affine as ops
from xdsl_ext.dialects.transform.times import Time
from xdsl_ext.rewrites.inlining import plan_inlining
from xdsl_ext.schedule.registry import Results, rule, rule_per_target, targets_of
from xdsl_ext.schedule.state import State

if TYPE_CHECKING:
    from xdsl_ext.analysis.polyhedral.dependences import DependenceGraph


def _graph(target: Operation) -> "DependenceGraph":
    from xdsl_ext.rewrites.affine.reordering import read_nests

    return read_nests([target], MemoryAnalysis(target))


@rule(ops.ReorderOp)
def reorder(op: ops.ReorderOp, state: State) -> Results:
    from xdsl_ext.rewrites.affine.reordering import plan_written_times

    if not (nests := targets_of(op, state)):
        return [[], []]
    times = [Time.parse(time.data) for time in op.times]
    new = plan_written_times(nests, times, MemoryAnalysis(nests[0])).apply(state.rewriter)
    return [new.nests, [loop for loop, role in new.roles.items() if role.is_kernel]]


@rule_per_target(ops.TileOp)
def tile(op: ops.TileOp, target: Operation, state: State) -> Results:
    from xdsl_ext.rewrites.affine.loops import plan_tiling

    new = plan_tiling(_graph(target), op.sizes.get_values()).apply(state.rewriter)
    *tiles, points = (new.at_depth(2 * depth + 1) for depth in range(len(op.sizes) + 1))
    return [points, *tiles]


@rule_per_target(ops.InterchangeOp)
def interchange(op: ops.InterchangeOp, target: Operation, state: State) -> Results:
    from xdsl_ext.rewrites.affine.loops import plan_interchange

    return [plan_interchange(_graph(target), op.order.get_values()).apply(state.rewriter).nests]


@rule_per_target(ops.SkewOp)
def skew(op: ops.SkewOp, target: Operation, state: State) -> Results:
    from xdsl_ext.rewrites.affine.loops import plan_skewing

    return [plan_skewing(_graph(target), op.factors.get_values()).apply(state.rewriter).nests]


@rule_per_target(ops.DistributeOp)
def distribute(op: ops.DistributeOp, target: Operation, state: State) -> Results:
    from xdsl_ext.rewrites.affine.loops import plan_distribution

    return [plan_distribution(_graph(target)).apply(state.rewriter).nests]


@rule_per_target(ops.ParallelizeOp)
def parallelize(op: ops.ParallelizeOp, target: Operation, state: State) -> Results:
    from xdsl_ext.rewrites.affine.loops import plan_parallelization

    return [[plan_parallelization(target, MemoryAnalysis(target)).apply(state.rewriter)]]


@rule_per_target(ops.ScalarReplacementOp)
def scalrep(op: ops.ScalarReplacementOp, target: Operation, state: State) -> None:
    from xdsl_ext.rewrites.affine.scalars import replace_scalars

    replace_scalars(target, state.rewriter, state.rewriter.follow)


@rule_per_target(ops.ExpandOp)
def expand(op: ops.ExpandOp, target: Operation, state: State) -> None:
    from xdsl_ext.rewrites.affine.expansion import plan_expansion

    plan_expansion(target).apply(state.rewriter)


@rule_per_target(ops.PackOp)
def pack(op: ops.PackOp, target: Operation, state: State) -> None:
    from xdsl_ext.rewrites.affine.packing import plan_packing

    plan_packing(target, MemoryAnalysis(target)).apply(state.rewriter)


@rule_per_target(ops.InlineOp)
def inline(op: ops.InlineOp, target: Operation, state: State) -> None:
    plan_inlining(target, CallGraph(target)).apply(state.rewriter)
