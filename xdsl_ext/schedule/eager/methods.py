"""`Schedule`, with one method for each transform op."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MethodType
from typing import TYPE_CHECKING, TypeVar

from xdsl.dialects.builtin import BoolAttr, FloatAttr, IntegerAttr, StringAttr, f64, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue, TypeAttribute

from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.transform import (
    affine,
    bufferization,
    cleanup,
    consumers,
    debug,
    handles,
    isolation,
    loop,
    matching,
    multisize,
    navigation,
    packing,
    padding,
    params,
    passes,
    predicates,
    reduction,
    sequences,
    structured,
    vectorization,
)
from xdsl_ext.dialects.transform.regions import YieldOp
from xdsl_ext.dialects.transform.types import ANY_OP
from xdsl_ext.schedule.eager import finding
from xdsl_ext.schedule.eager.core import Core, Refused
from xdsl_ext.schedule.eager.deriving import (
    derive,
    method_name,
    none,
    one,
    ops_by_name,
    pattern_op,
    several,
)
from xdsl_ext.schedule.eager.handle import Handle
from xdsl_ext.schedule.eager.script import ENTRY_POINT
from xdsl_ext.schedule.library import read_module, sequences_in
from xdsl_ext.schedule.registry import RULES

_T = TypeVar("_T")


class Schedule(Core):
    """Transforms a module in place, one call at a time, and writes the calls down as a script.

    A method builds the transform op of its name and has the interpreter run it. It returns None,
    a `Handle`, or a tuple of them, as the op has no result, one, or several. A step that is refused
    raises `Refused`, and changes nothing.
    """

    # Handles.
    cast = one(handles.CastOp)
    get_consumers_of_result = one(navigation.GetConsumersOfResultOp)
    get_defining_op = one(navigation.GetDefiningOp)
    get_operand = one(navigation.GetOperandOp)
    get_parent_op = one(navigation.GetParentOp)
    get_producer_of_operand = one(navigation.GetProducerOfOperandOp)
    get_result = one(navigation.GetResultOp)
    replicate = several(handles.ReplicateOp)
    select = one(handles.SelectOp)
    split_handle = several(handles.SplitHandleOp)

    # Parameters and conditions.
    annotate = none(params.AnnotateOp)
    get_type = one(params.GetTypeOp)
    match_operation_empty = none(matching.MatchOperationEmptyOp)
    match_operation_name = none(matching.MatchOperationNameOp)
    match_param_cmpi = none(params.MatchParamCmpIOp)
    num_associations = one(params.NumAssociationsOp)
    param_constant = one(params.ParamConstantOp)

    # Tests of a structured op. The script has each predicate in a `match.structured` of its own.
    match_structured = several(predicates.MatchStructuredOp)
    match_structured_body = none(predicates.MatchStructuredBodyOp)
    match_structured_classify_contraction_dims = several(
        predicates.MatchStructuredClassifyContractionDimsOp
    )
    match_structured_classify_convolution_dims = several(
        predicates.MatchStructuredClassifyConvolutionDimsOp
    )
    match_structured_dim = one(predicates.MatchStructuredDimOp)
    match_structured_elemental_bitwidth = one(predicates.MatchStructuredElementalBitwidthOp)
    match_structured_init = one(predicates.MatchStructuredInitOp)
    match_structured_input = one(predicates.MatchStructuredInputOp)
    match_structured_num_inits = one(predicates.MatchStructuredNumInitsOp)
    match_structured_num_inputs = one(predicates.MatchStructuredNumInputsOp)
    match_structured_rank = one(predicates.MatchStructuredRankOp)
    match_structured_result = one(predicates.MatchStructuredResultOp)

    # Structured ops.
    continuous_tile_sizes = several(multisize.ContinuousTileSizesOp)
    fuse = several(structured.FuseOp)
    fuse_consumer = several(consumers.FuseConsumerOp)
    fuse_into_containing_op = several(structured.FuseIntoContainingOp)
    generalize = one(structured.GeneralizeOp)
    interchange = one(structured.InterchangeOp)
    multitile_sizes = several(multisize.MultitileSizesOp)
    scalarize = one(structured.ScalarizeOp)
    split = one(structured.SplitOp)
    tile_using_for = several(structured.TileUsingForOp)
    tile_using_forall = several(structured.TileUsingForallOp)

    # Reductions.
    decompose = one(reduction.DecomposeOp)
    decompose_interface = one(reduction.DecomposeInterfaceOp)
    split_reduction = several(reduction.SplitReductionOp)
    tile_reduction_using_for = several(reduction.TileReductionUsingForOp)
    tile_reduction_using_forall = several(reduction.TileReductionUsingForallOp)

    # Data layout.
    build_packing_loop_nest = one(padding.BuildPackingLoopNestOp)
    convert_conv2d_to_img2col = several(padding.ConvertConv2DToImg2ColOp)
    hoist_pad = one(padding.HoistPadOp)
    lower_pack = several(packing.LowerPackOp, on="linalg.pack")
    lower_unpack = several(packing.LowerUnpackOp, on="linalg.unpack")
    pack = one(packing.PackOp)
    pack_greedily = one(packing.PackGreedilyOp)
    pack_transpose = several(packing.PackTransposeOp)
    pad = several(padding.PadOp)
    pad_tiling_interface = several(padding.PadTilingInterfaceOp)
    promote = one(padding.PromoteOp)
    promote_tensor = one(padding.PromoteTensorOp)
    rewrite_in_destination_passing_style = one(padding.RewriteInDestinationPassingStyleOp)
    simplify_min_max_affine_ops = none(padding.SimplifyMinMaxAffineOpsOp)

    # Loops.
    coalesce = one(loop.CoalesceOp)
    forall_to_for = several(loop.ForallToForOp)
    forall_to_parallel = several(loop.ForallToParallelOp)
    fuse_sibling = one(loop.FuseSiblingOp)
    outline = several(loop.OutlineOp)
    parallel_for_to_nested_fors = several(loop.ParallelForToNestedForsOp)
    peel = several(loop.PeelOp, on="scf.for")
    promote_if_one_iteration = none(loop.PromoteIfOneIterationOp)
    unroll = none(loop.UnrollOp)
    unroll_and_jam = none(loop.UnrollAndJamOp)

    # Affine nests.
    affine_distribute = one(affine.DistributeOp)
    affine_expand = none(affine.ExpandOp)
    affine_interchange = one(affine.InterchangeOp)
    affine_pack = none(affine.PackOp)
    affine_parallelize = one(affine.ParallelizeOp)
    affine_reorder = several(affine.ReorderOp)
    affine_scalrep = none(affine.ScalarReplacementOp)
    affine_skew = one(affine.SkewOp)
    affine_tile = several(affine.TileOp)
    inline = none(affine.InlineOp)

    # Vectors.
    hoist_loop_invariant_subsets = none(vectorization.HoistSubsetsOp)
    hoist_redundant_vector_transfers = one(vectorization.HoistTransfersOp)
    vectorize = none(vectorization.VectorizeOp)
    vectorize_children_and_apply_patterns = one(vectorization.VectorizeChildrenOp)

    # Buffers.
    one_shot_bufferize = one(bufferization.OneShotBufferizeOp)

    # Cleaning up.
    apply_cse = none(cleanup.ApplyCSEOp)
    apply_dce = none(cleanup.ApplyDCEOp)
    apply_licm = none(cleanup.ApplyLICMOp)

    # Looking.
    emit_param_as_remark = none(debug.EmitParamAsRemarkOp)
    emit_remark_at = none(debug.EmitRemarkAtOp)
    print = none(debug.PrintOp)
    verify = none(debug.VerifyOp)

    @property
    def root(self) -> Handle:
        """A handle to the payload module."""
        return self.handle_to(self.payload)

    def handle_to(self, ops: Operation | Iterable[Operation]) -> Handle:
        """A handle to a payload op, or to several in order. It reuses the handles that exist."""
        if isinstance(ops, Operation):
            return finding.handle_to(self, ops)
        return finding.handle_to_all(self, ops)

    def match(
        self,
        *ops: str,
        within: Handle | None = None,
        interface: str | None = None,
        op_attrs: Mapping[str, Attribute] | None = None,
        filter_result_type: TypeAttribute | None = None,
        filter_operand_types: Sequence[TypeAttribute] | None = None,
    ) -> Handle:
        """`transform.structured.match`. The ops with one of these names that pass the filters.

        They are those in the one op of `within`, or else in the whole payload, in post-order.
        `interface` is `"LinalgOp"`, `"TilingInterface"` or `"LoopLikeInterface"`.
        """
        if not all(isinstance(name, str) for name in ops):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise TypeError("expected the names of ops, each as an argument of its own")
        if interface is not None and interface not in (known := navigation.Interface.__members__):
            raise ValueError(f"expected one of {', '.join(known)} as the interface")
        op = navigation.MatchOp(
            self.root if within is None else finding.as_handles(self, within),
            ops or None,
            interface=None if interface is None else navigation.Interface[interface],
            op_attrs=op_attrs,
            filter_result_type=filter_result_type,
            filter_operand_types=filter_operand_types,
        )
        return self.apply(op)[0]

    def merge_handles(self, *handles: Handle, deduplicate: bool = False) -> Handle:
        """`transform.merge_handles`. The entries of all the handles, in order."""
        return finding.merged(self, list(handles), deduplicate)

    def apply_patterns(
        self, target: Handle, *patterns: str | cleanup.PatternsOp, apply_cse: bool = False
    ) -> None:
        """`transform.apply_patterns`. Inside each op, applies sets of patterns while they match.

        A set is an op, or the end of an op's name and then its options as the IR has them:
        `"canonicalization"`, `"lower_contraction lowering_strategy = dot"`.
        """
        ops = [pattern_op(pattern) for pattern in patterns]
        self.apply(
            cleanup.ApplyPatternsOp(finding.as_handles(self, target), ops, apply_cse=apply_cse)
        )

    def apply_registered_pass(
        self, target: Handle, name: str, **options: bool | float | str | Attribute | Handle
    ) -> Handle:
        """`transform.apply_registered_pass`. Runs a pass on each op, and consumes the handle."""
        given = {key.replace("_", "-"): _attribute(value) for key, value in options.items()}
        target = finding.as_handles(self, target)
        return self.apply(passes.ApplyRegisteredPassOp(target, name, given))[0]

    def foreach(self, *handles: Handle) -> Iterator[tuple[Handle, ...]]:
        """In place of `transform.foreach`: a handle to the entry of each handle at each position.

        The script gets the steps of every iteration. For one handle, iterate over it.
        """
        return zip(*handles, strict=True)

    def collect_matching(self, root: Handle, matcher: Callable[[Operation], object]) -> Handle:
        """In place of `transform.collect_matching` and `pdl_match`: the ops that pass a test."""
        nested = (op for each in root.ops for op in each.walk(region_first=True))
        return self.handle_to(list(filter(matcher, nested)))

    def foreach_match(
        self, root: Handle, *pairs: tuple[Callable[[Operation], object], Callable[[Handle], object]]
    ) -> None:
        """In place of `transform.foreach_match`: for each op inside, the first action that fits."""
        for outer in root.ops:
            for op in list(outer.walk(region_first=True))[:-1]:
                actions = (action for matcher, action in pairs if matcher(op))
                if self.payload.is_ancestor(op) and (action := next(actions, None)):
                    action(self.handle_to(op))

    def include(self, library: str | Path, name: str, *handles: Handle) -> tuple[Handle, ...]:
        """`transform.include`. Runs a named sequence of a file. The script gets its sequences."""
        with self.state.history.transaction():
            found = {
                each.sym_name.data: self._declare(each)
                for each in sequences_in(read_module(self.state.context, str(library)))
                if each.sym_name.data != ENTRY_POINT
            }
            if name not in found:
                raise ValueError(f"{library} has no sequence @{name} that can be included")
            return self.apply(sequences.IncludeOp(name, handles, found[name].outputs))

    def alternatives(self, *bodies: Callable[[], _T]) -> _T:
        """In place of `transform.alternatives`: what the first function that is not refused gives.

        The script gets the steps of that one alone.
        """
        found = error(self._caller(), "all alternatives failed")
        for number, body in enumerate(bodies):
            with self.attempt() as attempt:
                return body()
            assert attempt.refusal is not None
            reason = attempt.refusal.diagnostic
            found = found.note(reason.location, f"alternative #{number} failed: {reason.message}")
        raise Refused(found)

    def as_scope(
        self,
        what: Handle,
        body: Callable[[Handle], Handle | Sequence[Handle] | None],
        *,
        where: tuple[isolation.Side, Handle] | None = None,
    ) -> tuple[Handle, ...]:
        """`transform.as_scope`. Runs `body` on a temporary `scf.scope` that holds these ops.

        The body reaches the payload only through its argument. The handles that it returns are
        the results.
        """
        block = Block([end := YieldOp()], arg_types=[ANY_OP])
        block.args[0].name_hint = "scope"
        written: list[Block] = []

        def write() -> None:
            with self._writing(block):
                results = body(Handle(self, block.args[0]))
                results = [results] if isinstance(results, Handle) else results or []
                end.operands = [self._value_of(result, end) for result in results]
                written.append(self._copy_of(block))

        # The op's results are known only once its body is, so it is written first and run again.
        draft = isolation.AsScopeOp(what, Region(block), where=where)
        self.state.writers[draft.body] = write
        before = self.state.history.mark()
        self.apply(draft)
        self.state.history.rewind(before)
        final = isolation.AsScopeOp(what, Region(written), end.operand_types, where=where)
        return self.apply(final)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            """The methods for the ops that other packages add."""
            for op in ops_by_name().values():
                if method_name(op.name) == name and op in RULES:
                    return MethodType(derive(op), self)
            raise AttributeError(f"'Schedule' has no method '{name}'", name=name, obj=self)


def _attribute(value: bool | float | str | Attribute | Handle) -> Attribute | SSAValue:
    match value:
        case bool():
            return BoolAttr.from_bool(value)
        case int():
            return IntegerAttr(value, i64)
        case float():
            return FloatAttr(value, f64)
        case str():
            return StringAttr(value)
        case _:
            return value
