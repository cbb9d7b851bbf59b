"""The rules of the transform ops on loops."""

from typing import TypeVar

from xdsl.dialects import affine, scf
from xdsl.ir import Operation

from xdsl_ext.analysis.loops import Loop
from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.scf import ForallOp
from xdsl_ext.dialects.transform import loop as ops
from xdsl_ext.rewrites.loops.coalesce import plan_coalescing
from xdsl_ext.rewrites.loops.inline import (
    forall_to_for,
    forall_to_parallel,
    parallel_to_for,
    promote_if_one_iteration,
)
from xdsl_ext.rewrites.loops.jam import plan_unroll_and_jam
from xdsl_ext.rewrites.loops.outline import plan_outlining
from xdsl_ext.rewrites.loops.peel import plan_peeling
from xdsl_ext.rewrites.loops.siblings import plan_sibling_fusion
from xdsl_ext.rewrites.loops.unroll import plan_unrolling
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.registry import Results, rule, rule_per_target, targets_of
from xdsl_ext.schedule.state import State

_Loop = TypeVar("_Loop", bound=Operation)

_LOOPS = scf.ForOp, scf.ParallelOp, scf.WhileOp, ForallOp, affine.ForOp, affine.ParallelOp


def _two_lists(pairs: list[tuple[Operation, Operation]]) -> Results:
    return [[first for first, _ in pairs], [second for _, second in pairs]]


@rule(ops.UnrollOp)
def unroll(op: ops.UnrollOp, state: State) -> None:
    for plan in plan_unrolling(targets_of(op, state), op.factor.value.data):
        plan.apply(state.rewriter)


@rule_per_target(ops.UnrollAndJamOp)
def unroll_and_jam(op: ops.UnrollAndJamOp, target: Operation, state: State) -> None:
    """Each is planned in its turn, since jamming an inner loop changes what an outer one may do."""
    plan_unroll_and_jam(target, op.factor.value.data).apply(state.rewriter)


@rule_per_target(ops.CoalesceOp)
def coalesce(op: ops.CoalesceOp, target: Operation, state: State) -> Results:
    return [[plan_coalescing(target).apply(state.rewriter)]]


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


def _only_loop(op: Operation, kind: type[_Loop], state: State) -> _Loop:
    if len(targets := state.ops(op.operands[0])) != 1:
        raise SilenceableFailure(error(op, "expected a single payload op"))
    if not isinstance(target := targets[0], kind):
        raise _misfit(op, target, f"expected the payload to be {kind.name}")
    return target


def _misfit(op: Operation, target: Operation, message: str) -> SilenceableFailure:
    return SilenceableFailure(error(op, message).note(target, "payload op"))


def _check_one_result(op: Operation, target: Operation) -> None:
    if len(op.results) != 1:
        raise _misfit(op, target, f"op expects one result, given {len(op.results)}")


@rule(ops.ForallToForOp)
def sequentialize(op: ops.ForallToForOp, state: State) -> Results:
    if (target := _only_loop(op, ForallOp, state)).rank != len(op.results):
        message = (
            f"op expects as many results ({len(op.results)}) "
            f"as payload has induction variables ({target.rank})"
        )
        raise _misfit(op, target, message)
    return [[loop] for loop in forall_to_for(target, state.rewriter)]


@rule(ops.ForallToParallelOp)
def to_parallel(op: ops.ForallToParallelOp, state: State) -> Results:
    if (target := _only_loop(op, ForallOp, state)).outputs:
        raise _misfit(op, target, "unsupported shared outputs (didn't bufferize?)")
    if not target.rank:
        raise _misfit(op, target, "an scf.parallel needs an induction variable")
    _check_one_result(op, target)
    return [[forall_to_parallel(target, state.rewriter)]]


@rule(ops.ParallelForToNestedForsOp)
def to_nested_fors(op: ops.ParallelForToNestedForsOp, state: State) -> Results:
    _check_one_result(op, target := _only_loop(op, scf.ParallelOp, state))
    return [parallel_to_for(target, state.rewriter)[:1]]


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
