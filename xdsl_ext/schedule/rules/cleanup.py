"""The rules of the ops that simplify the payload."""

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation
from xdsl.pattern_rewriter import RewritePattern

from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.transform.cleanup import (
    ApplyCSEOp,
    ApplyDCEOp,
    ApplyLICMOp,
    ApplyPatternsOp,
    CanonicalizationPatternsOp,
    FoldTensorEmptyPatternsOp,
)
from xdsl_ext.rewrites.canonicalization import PATTERNS
from xdsl_ext.rewrites.canonicalization.tensor import FoldEmpty
from xdsl_ext.rewrites.cleanup.cse import merge_common_ops
from xdsl_ext.rewrites.cleanup.dce import erase_dead_ops
from xdsl_ext.rewrites.cleanup.greedy import NotConverged, apply_greedily
from xdsl_ext.rewrites.cleanup.licm import hoist, plan_hoisting
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure, unsupported
from xdsl_ext.schedule.registry import PATTERN_SETS, Results, pattern_set, rule_per_target
from xdsl_ext.schedule.state import State


def _check_apart(op: Operation, target: Operation, state: State) -> None:
    if state.holds_schedule(target):
        found = error(op, "cannot apply transform to itself (or one of its ancestors)")
        raise DefiniteFailure(found.note(target, "target payload op"))


@rule_per_target(ApplyCSEOp)
def apply_cse(op: ApplyCSEOp, target: Operation, state: State) -> Results:
    _check_apart(op, target, state)
    merge_common_ops(target, state.rewriter)


@rule_per_target(ApplyDCEOp)
def apply_dce(op: ApplyDCEOp, target: Operation, state: State) -> Results:
    _check_apart(op, target, state)
    erase_dead_ops(target, state.rewriter)


@rule_per_target(ApplyLICMOp)
def apply_licm(op: ApplyLICMOp, target: Operation, state: State) -> Results:
    hoist(plan_hoisting(target), target, state.rewriter)


def _limit(setting: IntegerAttr) -> int | None:
    return None if setting.value.data < 0 else setting.value.data


@rule_per_target(ApplyPatternsOp)
def apply_patterns(op: ApplyPatternsOp, target: Operation, state: State) -> Results:
    _check_apart(op, target, state)
    patterns: list[RewritePattern] = []
    for child in op.patterns.walk():
        if type(child) not in PATTERN_SETS:
            raise unsupported(child)
        patterns += PATTERN_SETS[type(child)](child)
    limits = _limit(op.max_iterations), _limit(op.max_num_rewrites)
    try:
        apply_greedily(target, patterns, state.rewriter, *limits, bottom_up=True)
        while op.apply_cse and merge_common_ops(target, state.rewriter):
            apply_greedily(target, patterns, state.rewriter, *limits, bottom_up=True)
    except NotConverged:
        raise SilenceableFailure(error(target, "greedy pattern application failed")) from None


@pattern_set(CanonicalizationPatternsOp)
def canonicalization(op: CanonicalizationPatternsOp) -> list[RewritePattern]:
    return list(PATTERNS)


@pattern_set(FoldTensorEmptyPatternsOp)
def fold_tensor_empty(op: FoldTensorEmptyPatternsOp) -> list[RewritePattern]:
    return [FoldEmpty(bool(op.fold_single_use_only.value.data))]
