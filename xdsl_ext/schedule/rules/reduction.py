"""The rules of the ops that split reductions and decompose ops."""

from collections.abc import Callable

from xdsl.ir import Operation

from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.transform import reduction as ops
from xdsl_ext.rewrites.decomposition import (
    plan_convolution_decomposition,
    plan_softmax_decomposition,
)
from xdsl_ext.rewrites.reductions.partial import require_structured
from xdsl_ext.rewrites.reductions.split import plan_reduction_split
from xdsl_ext.rewrites.reductions.tile import ReductionTiling, plan_reduction_tiling
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.schedule.failures import SilenceableFailure
from xdsl_ext.schedule.registry import (
    Results,
    apply_each,
    check_result_count,
    rule,
    rule_per_target,
    targets_of,
)
from xdsl_ext.schedule.state import State


@rule(ops.TileReductionUsingForOp)
def tile_using_for(op: ops.TileReductionUsingForOp, state: State) -> Results:
    return _tile(op, state, lambda target: plan_reduction_tiling(target, op.sizes, loops=op.loops))


@rule(ops.TileReductionUsingForallOp)
def tile_using_forall(op: ops.TileReductionUsingForallOp, state: State) -> Results:
    def plan(target: Operation) -> ReductionTiling:
        amounts, counts = op.threads or op.sizes, bool(op.threads)
        return plan_reduction_tiling(
            target, amounts, loops=op.loops, forall=True, counts=counts, mapping=op.mapping
        )

    return _tile(op, state, plan)


def _tile(op: Operation, state: State, plan: Callable[[Operation], ReductionTiling]) -> Results:
    """As in MLIR, the reason for a refusal is reported at the payload."""
    targets = targets_of(op, state)
    try:
        for target in targets:
            require_structured(target)
    except Refusal as refusal:
        raise SilenceableFailure(refusal.diagnostic()) from None
    try:
        plans = list(map(plan, targets))
    except Refusal as refusal:
        failed = error(op, "failed to tile using partial reduction")
        raise SilenceableFailure(refusal.diagnostic(), failed) from None
    for each in plans:
        check_result_count(op, [()] * (2 * len(each.combiners) + 2))

    def apply(plan: ReductionTiling) -> Results:
        tiled = plan.apply(state.rewriter)
        return [[new] for new in (*tiled.fills, tiled.op, *tiled.merges, tiled.loops[0])]

    return apply_each(op, plans, apply)


@rule(ops.SplitReductionOp)
def split_reduction(op: ops.SplitReductionOp, state: State) -> Results:
    factor, axis = (n.value.data if n else 0 for n in (op.split_factor, op.insert_split_dimension))
    plans = [
        plan_reduction_split(
            target,
            factor,
            axis,
            inner_parallel=bool(op.inner_parallel),
            scaling=bool(op.use_scaling_algorithm),
            alloc=bool(op.use_alloc),
        )
        for target in targets_of(op, state, Structured.of)
    ]
    return apply_each(op, plans, lambda plan: [[new] for new in plan.apply(state.rewriter)])


@rule_per_target(ops.DecomposeOp)
def decompose(op: ops.DecomposeOp, target: Operation, state: State) -> Results:
    return [[plan_convolution_decomposition(target).apply(state.rewriter)]]


@rule_per_target(ops.DecomposeInterfaceOp)
def decompose_interface(op: ops.DecomposeInterfaceOp, target: Operation, state: State) -> Results:
    return [[plan_softmax_decomposition(target).apply(state.rewriter).quotients]]
