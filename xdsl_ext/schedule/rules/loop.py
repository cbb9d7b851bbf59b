"""The rules of the transform ops on loops. Each plans all targets, then applies."""

from xdsl.dialects import affine, scf
from xdsl.ir import Operation

from xdsl_ext.analysis.loops import Loop
from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.scf import ForallOp
from xdsl_ext.dialects.transform import loop as ops
from xdsl_ext.rewrites.loops.inline import forall_to_for, promote_if_one_iteration
from xdsl_ext.rewrites.loops.outline import plan_outlining
from xdsl_ext.rewrites.loops.peel import plan_peeling
from xdsl_ext.rewrites.loops.siblings import plan_sibling_fusion
from xdsl_ext.rewrites.loops.unroll import plan_unrolling
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.registry import Results, rule, targets_of
from xdsl_ext.schedule.state import State

_LOOPS = scf.ForOp, scf.ParallelOp, scf.WhileOp, ForallOp, affine.ForOp, affine.ParallelOp


def _two_lists(pairs: list[tuple[Operation, Operation]]) -> Results:
    return [[first for first, _ in pairs], [second for _, second in pairs]]


@rule(ops.UnrollOp)
def unroll(op: ops.UnrollOp, state: State) -> None:
    for plan in plan_unrolling(targets_of(op, state), op.factor.value.data):
        plan.apply(state.rewriter)


@rule(ops.PeelOp)
def peel(op: ops.PeelOp, state: State) -> Results:
    front = bool(op.peel_front.value.data)
    plans = [plan_peeling(target, front) for target in targets_of(op, state)]
    return _two_lists([plan.apply(state.rewriter) for plan in plans])


@rule(ops.PromoteIfOneIterationOp)
def promote(op: ops.PromoteIfOneIterationOp, state: State) -> None:
    targets = targets_of(op, state, lambda target: isinstance(target, _LOOPS))
    for loop in filter(None, map(Loop.of, targets)):
        promote_if_one_iteration(loop, state.rewriter)


@rule(ops.ForallToForOp)
def sequentialize(op: ops.ForallToForOp, state: State) -> Results:
    if len(targets := state.ops(op.target)) != 1:
        raise SilenceableFailure(error(op, "expected a single payload op"))
    if not isinstance(target := targets[0], ForallOp):
        message = "expected the payload to be scf.forall"
    elif target.rank != len(op.results):
        message = (
            f"op expects as many results ({len(op.results)}) "
            f"as payload has induction variables ({target.rank})"
        )
    else:
        return [[loop] for loop in forall_to_for(target, state.rewriter)]
    raise SilenceableFailure(error(op, message).note(target, "payload op"))


@rule(ops.FuseSiblingOp)
def fuse_sibling(op: ops.FuseSiblingOp, state: State) -> Results:
    targets, sources = state.ops(op.target), state.ops(op.source)
    if len(targets) != 1 or len(sources) != 1:
        message = (
            f"requires exactly one target handle (got {len(targets)}) "
            f"and exactly one source handle (got {len(sources)})"
        )
        raise DefiniteFailure(error(op, message))
    try:
        plan = plan_sibling_fusion(targets[0], sources[0])
    except Refusal as refusal:
        # MLIR reports these at the payload.
        raise SilenceableFailure(refusal.diagnostic()) from None
    return [[plan.apply(state.rewriter)]]


@rule(ops.OutlineOp)
def outline(op: ops.OutlineOp, state: State) -> Results:
    plans = [plan_outlining(target, op.func_name.data) for target in targets_of(op, state)]
    return _two_lists([plan.apply(state.rewriter) for plan in plans])
