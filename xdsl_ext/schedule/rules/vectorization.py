"""The rules of the ops that vectorise and hoist, and the sets of patterns on vector ops."""

from collections.abc import Sequence

from xdsl.dialects import func, vector
from xdsl.ir import Operation
from xdsl.pattern_rewriter import RewritePattern
from xdsl.traits import IsolatedFromAbove

from xdsl_ext.analysis.indices import read
from xdsl_ext.diagnostics import error, op_error
from xdsl_ext.dialects.interfaces import LoopLike, lookup
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.transform import transfer_patterns
from xdsl_ext.dialects.transform import vector_patterns as sets
from xdsl_ext.dialects.transform import vectorization as ops
from xdsl_ext.dialects.transform.cleanup import PatternsOp
from xdsl_ext.dialects.vector import ContractionOp, GatherOp, MultiReductionOp, OuterProductOp
from xdsl_ext.dialects.vector.elements import Scalable
from xdsl_ext.rewrites.canonicalization.transfers import TRANSFERS
from xdsl_ext.rewrites.canonicalization.vector import SHAPING
from xdsl_ext.rewrites.cleanup.greedy import apply_greedily
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.vectorization import (
    contraction,
    lowering,
    sinking,
    transfer_lowering,
    transfers,
    unit_dims,
    unrolling,
)
from xdsl_ext.rewrites.vectorization.children import Vectorize
from xdsl_ext.rewrites.vectorization.contraction_lowering import (
    by_dot_products,
    by_outer_products,
    in_parallel,
    lower_contraction,
)
from xdsl_ext.rewrites.vectorization.copies import (
    CopyOp,
    CopyVectorization,
    plan_copy_vectorization,
)
from xdsl_ext.rewrites.vectorization.hoisting import plan_subset_hoisting, plan_transfer_hoisting
from xdsl_ext.rewrites.vectorization.masks import unmasking
from xdsl_ext.rewrites.vectorization.structured import Vectorization, plan_vectorization
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.registry import Results, pattern_set, rule, rule_per_target, targets_of
from xdsl_ext.schedule.sizes import shared_sizes
from xdsl_ext.schedule.state import State

_FAILED = "Attempted to vectorize, but failed: "


def _plan(
    op: ops.VectorizeOp, target: Operation, sizes: Sequence[int]
) -> Vectorization | CopyVectorization:
    try:
        if isinstance(target, CopyOp):
            return plan_copy_vectorization(target, sizes)
        if Structured.of(target) is None:
            raise SilenceableFailure(error(target, "Unsupported Op, cannot vectorize"))
        return plan_vectorization(target, sizes, nd_extract=op.vectorize_nd_extract is not None)
    except Refusal as refusal:
        # MLIR reports these at the payload.
        raise SilenceableFailure(refusal.diagnostic(prefix=_FAILED)) from None


@rule(ops.VectorizeOp)
def vectorize(op: ops.VectorizeOp, state: State) -> None:
    if not (targets := targets_of(op, state)):
        return
    known = [read(size).static for size in shared_sizes(op, op.sizes, state)]
    if None in known:
        raise SilenceableFailure(error(op, "expected each vector size to be a constant"))
    flags = op.scalable_sizes.get_values() if op.scalable_sizes else ()
    sizes = [Scalable(n) if flag else n for n, flag in zip(known, flags) if n is not None]
    for target in targets:
        _plan(op, target, sizes)
    for target in targets:  # Planned again, since its operands may be results of an earlier one.
        _plan(op, target, sizes).apply(state.rewriter)


@rule_per_target(ops.VectorizeChildrenOp)
def vectorize_children(op: ops.VectorizeChildrenOp, target: Operation, state: State) -> Results:
    if not target.has_trait(IsolatedFromAbove, value_if_unregistered=False):
        found = op_error(op, "requires isolated-from-above targets")
        raise DefiniteFailure(found.note(target, "non-isolated target"))
    contractions = op.disable_multi_reduction_to_contract_patterns is None
    wanted = {
        Vectorize(
            op.vectorize_nd_extract is not None, contractions, op.vectorize_padding is not None
        ): True,
        SHAPING: True,
        TRANSFERS: True,
        transfers.FOLD_SLICES: True,
        transfers.FOLD_PADDING: op.vectorize_padding,
        transfers.MINOR_IDENTITY: not op.disable_transfer_permutation_map_lowering_patterns,
        contraction.REDUCTION_TO_CONTRACT: contractions,
        contraction.FOLD_EXTENSIONS: op.fold_type_extensions_into_contract,
    }
    apply_greedily(target, [patterns for patterns, on in wanted.items() if on], state.rewriter)
    return [[target]]


@rule_per_target(ops.HoistSubsetsOp)
def hoist_subsets(op: ops.HoistSubsetsOp, target: Operation, state: State) -> None:
    if not lookup(target, LoopLike):
        raise Refusal(target, "transform applied to the wrong op kind: expected a loop")
    # A slice that the loop has come to carry may have parts of its own.
    while plan := plan_subset_hoisting(target):
        target = plan.apply(state.rewriter)


@rule_per_target(ops.HoistTransfersOp)
def hoist_transfers(op: ops.HoistTransfersOp, target: Operation, state: State) -> Results:
    if not isinstance(target, func.FuncOp):
        raise Refusal(target, "transform applied to the wrong op kind: expected a function")
    for inner in [inner for inner in target.walk(region_first=True) if inner.regions]:
        if plan := plan_transfer_hoisting(inner, may_guard=op.verify_non_zero_trip is None):
            plan.apply(state.rewriter)
    return [[target]]


_BY_DOT_PRODUCTS = lower_contraction(by_dot_products)
_SETS: dict[type[PatternsOp], RewritePattern | dict[str, RewritePattern]] = {
    sets.FoldExtensionsOp: contraction.FOLD_EXTENSIONS,
    sets.FoldSlicesIntoTransfersOp: transfers.FOLD_SLICES,
    sets.PadVectorizationOp: transfers.FOLD_PADDING,
    sets.LowerBroadcastOp: lowering.LOWER_BROADCAST,
    sets.LowerContractionOp: {
        "dot": _BY_DOT_PRODUCTS,
        "llvmintr": _BY_DOT_PRODUCTS,
        "outerproduct": lower_contraction(by_outer_products),
        "parallelarith": lower_contraction(in_parallel),
    },
    sets.LowerMaskedTransfersOp: unmasking(vector.TransferReadOp, vector.TransferWriteOp, GatherOp),
    sets.LowerMultiReductionOp: {
        "innerparallel": lowering.REDUCE_ACROSS_ROWS,
        "innerreduction": lowering.REDUCE_WITHIN_ROWS,
    },
    sets.LowerOuterProductOp: lowering.LOWER_OUTER_PRODUCT,
    sets.LowerTransposeOp: {
        "eltwise": lowering.TRANSPOSE_BY_ELEMENTS,
        "llvmintr": lowering.TRANSPOSE_BY_ELEMENTS,
        "shuffle_1d": lowering.TRANSPOSE_BY_SHUFFLE,
        "shuffle_16x16": lowering.TRANSPOSE_BY_SHUFFLE,
    },
    sets.LeadingUnitDimsOp: unit_dims.LEADING,
    sets.UnitDimsOp: unit_dims.ANYWHERE,
    sets.InnermostUnitDimsOp: unit_dims.INNERMOST_OF_MEMREFS,
    sets.RankReducingSubviewOp: unit_dims.ALL_OF_MEMREFS,
    sets.SinkOp: sinking.SINK,
    sets.SinkMemoryOp: sinking.SINK_MEMORY,
    sets.ElementwiseToVectorOp: sinking.FORM_OUTER_PRODUCTS,
    sets.LowerCreateMaskOp: unrolling.LOWER_CREATE_MASK,
    sets.LowerMasksOp: unrolling.LOWER_MASKS,
    sets.MaterializeMasksOp: unrolling.MATERIALIZE_MASKS,
    sets.LowerGatherOp: unrolling.LOWER_GATHER,
    sets.LowerShapeCastOp: unrolling.LOWER_SHAPE_CAST,
    sets.LowerBitcastOp: unrolling.LOWER_BITCAST,
    sets.UnrollFromElementsOp: unrolling.UNROLL_FROM_ELEMENTS,
    sets.ReductionToContractOp: contraction.REDUCTION_TO_CONTRACT,
    sets.TransferPermutationOp: transfers.MINOR_IDENTITY,
}
"""The patterns of each op, by strategy if it has one."""

_UNDER_MASKS: dict[type[PatternsOp], RewritePattern] = {
    sets.LowerContractionOp: unmasking(ContractionOp),
    sets.LowerMultiReductionOp: unmasking(MultiReductionOp),
    sets.LowerOuterProductOp: unmasking(OuterProductOp),
}


def _patterns(op: PatternsOp) -> list[RewritePattern]:
    """Each set also does what MLIR's folders would do to the ops that it builds."""
    own = _SETS[type(op)]
    if isinstance(own, dict):
        assert isinstance(op, sets.StrategyOp)
        own = own[op.strategy.name]
    return [SHAPING, own, *filter(None, [_UNDER_MASKS.get(type(op))])]


for _op_type in _SETS:
    pattern_set(_op_type)(_patterns)


@pattern_set(transfer_patterns.LowerTransferOp)
def lower_transfer(op: transfer_patterns.LowerTransferOp) -> list[RewritePattern]:
    return [SHAPING, transfer_lowering.to_loads_and_stores(op.max_transfer_rank.value.data)]


@pattern_set(transfer_patterns.TransferToScfOp)
def transfer_to_scf(op: transfer_patterns.TransferToScfOp) -> list[RewritePattern]:
    return [SHAPING, transfer_lowering.unroll_transfers(op.max_transfer_rank.value.data)]


@pattern_set(transfer_patterns.SplitTransferOp)
def split_transfer(op: transfer_patterns.SplitTransferOp) -> list[RewritePattern]:
    return [transfer_lowering.SPLIT_TRANSFERS] if op.split_transfer_strategy.value.data else []
