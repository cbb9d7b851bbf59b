"""The rules of the ops that pack operands, and that fold or lower packs."""

from collections.abc import Iterable

from xdsl.ir import Operation
from xdsl.pattern_rewriter import RewritePattern

from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.linalg import PackOp, UnpackOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.transform import packing as ops
from xdsl_ext.rewrites.layout import patterns
from xdsl_ext.rewrites.layout.lowering import lower_pack, lower_unpack
from xdsl_ext.rewrites.layout.packing import (
    plan_matmul_packing,
    plan_pack_transposition,
    plan_packing,
)
from xdsl_ext.schedule.failures import SilenceableFailure
from xdsl_ext.schedule.registry import Results, pattern_set, rule, rule_per_target
from xdsl_ext.schedule.sizes import shared_sizes
from xdsl_ext.schedule.state import State


def _handles(made: Iterable[Operation | None]) -> Results:
    return [[] if op is None else [op] for op in made]


@rule(ops.PackOp)
def pack(op: ops.PackOp, state: State) -> Results:
    if not (targets := state.ops(op.target)):
        return [[]]
    if len(targets) != 1 or not Structured.of(targets[0]):
        message = f"requires target to map to exactly 1 LinalgOp (got {len(targets)})"
        raise SilenceableFailure(error(op, message))
    return [[plan_packing(targets[0], shared_sizes(op, op.sizes, state)).apply(state.rewriter)]]


@rule(ops.PackGreedilyOp)
def pack_greedily(op: ops.PackGreedilyOp, state: State) -> Results:
    sizes, order = shared_sizes(op, op.sizes, state), ops.entries(op.matmul_inner_dims_order)
    targets = list(filter(Structured.of, state.ops(op.target)))
    plans = [plan_matmul_packing(target, sizes, op.multiples, order) for target in targets]
    return [[plan.apply(state.rewriter) if plan else old for plan, old in zip(plans, targets)]]


@rule(ops.PackTransposeOp)
def pack_transpose(op: ops.PackTransposeOp, state: State) -> Results:
    orders = ops.entries(op.outer_perm), ops.entries(op.inner_perm)
    match state.ops(op.target_pack_or_un_pack_op), state.ops(op.target_linalg_op):
        case ([], _) | (_, []):
            return [[], [], []]
        case [PackOp() | UnpackOp() as target], [user] if Structured.of(user):
            return _handles(plan_pack_transposition(target, user, *orders).apply(state.rewriter))
        case [PackOp() | UnpackOp()], [_]:
            message = "requires a LinalgOp target"
        case [_], [_]:
            message = "requires target to map to a linalg.pack or linalg.unpack"
        case packs, users:
            message = (
                "requires target to map to exactly 1 packing op and 1 packed op "
                f"(got {len(packs)} and {len(users)})"
            )
    raise SilenceableFailure(error(op, message))


@rule_per_target(ops.LowerPackOp)
def lower_each_pack(op: ops.LowerPackOp, target: Operation, state: State) -> Results:
    assert isinstance(target, PackOp)
    as_slice = bool(op.lowerPadLikeWithInsertSlice.value.data)
    return _handles(lower_pack(target, state.rewriter, as_slice))


@rule_per_target(ops.LowerUnpackOp)
def lower_each_unpack(op: ops.LowerUnpackOp, target: Operation, state: State) -> Results:
    assert isinstance(target, UnpackOp)
    as_slice = bool(op.lowerUnpadLikeWithExtractSlice.value.data)
    return _handles(lower_unpack(target, state.rewriter, as_slice))


@pattern_set(ops.FoldConstantPacksPatternsOp)
def fold_constant_packs(op: ops.FoldConstantPacksPatternsOp) -> list[RewritePattern]:
    return [patterns.FOLD_CONSTANTS]


@pattern_set(ops.FoldIntoPackAndUnpackPatternsOp)
def fold_neighbours(op: ops.FoldIntoPackAndUnpackPatternsOp) -> list[RewritePattern]:
    return [patterns.FOLD_NEIGHBOURS]


@pattern_set(ops.FoldPackUnpackIntoEmptyPatternsOp)
def fold_into_empty(op: ops.FoldPackUnpackIntoEmptyPatternsOp) -> list[RewritePattern]:
    return [patterns.FoldIntoEmpty(bool(op.fold_single_use_only.value.data))]


@pattern_set(ops.DecomposePackUnpackPatternsOp)
def decompose(op: ops.DecomposePackUnpackPatternsOp) -> list[RewritePattern]:
    return [patterns.DECOMPOSE_PACKS]
