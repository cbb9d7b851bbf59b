"""The sets of patterns on vector ops, for the region of `apply_patterns`."""

from enum import IntEnum
from typing import Any, cast

from xdsl.dialects.builtin import BoolAttr, IntegerAttr, i32
from xdsl.irdl import IRDLOperation, ParsePropInAttrDict, prop_def
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from xdsl_ext.dialects.transform.base import transform_op
from xdsl_ext.dialects.transform.cleanup import PatternsOp
from xdsl_ext.dialects.transform.syntax import Case, CaseAttr, CaseOf


@transform_op
class FoldSlicesIntoTransfersOp(PatternsOp):
    """A read of a slice, or a write that fills an inserted slice, goes to the whole tensor.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers"


@transform_op
class PadVectorizationOp(PatternsOp):
    """A read of a tensor that is padded at the high end takes over the padding.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.linalg.pad_vectorization"


@transform_op
class TransferPermutationOp(PatternsOp):
    """Each transfer moves a box of the last dimensions, which other ops transpose and broadcast.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.transfer_permutation_patterns"


@transform_op
class ReductionToContractOp(PatternsOp):
    """A sum of products becomes a contraction, whose maps absorb transposes and broadcasts.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.reduction_to_contract"


@transform_op
class FoldExtensionsOp(PatternsOp):
    """A contraction absorbs an `arith.extf` or `arith.extsi` of both its factors.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.fold_arith_extension"


ContractionLowering = IntEnum(
    "ContractionLowering", "dot llvmintr outerproduct parallelarith", start=0
)


class StrategyOp(PatternsOp):
    """A set of patterns with the property `lowering_strategy`."""

    irdl_options = (ParsePropInAttrDict(),)

    assembly_format = "(`lowering_strategy` `=` custom<Case>($lowering_strategy)^)? attr-dict"
    custom_directives = (Case,)

    def __init__(self, strategy: IntEnum | None = None):
        case = None if strategy is None else IntegerAttr(strategy.value, i32)
        IRDLOperation.__init__(self, properties={"lowering_strategy": case})

    @property
    def strategy(self) -> IntEnum:
        cases = cast(
            CaseOf, self.get_irdl_definition().properties["lowering_strategy"].constr
        ).cases
        return cases(cast(CaseAttr, self.properties["lowering_strategy"]).value.data)


@transform_op
class LowerContractionOp(StrategyOp):
    """Unrolls each `vector.contract`. Only a sum of `f32` or `f64` may change its rounding.

    The strategy `outerproduct`, the default, gives an outer product for each step of the sum; `dot`
    and `llvmintr` a `vector.reduction` for each element; and `parallelarith` a multiply-add of the
    whole result for each step. It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.lower_contraction"

    lowering_strategy = prop_def(CaseOf(ContractionLowering), default_value=IntegerAttr(2, i32))


@transform_op
class LowerOuterProductOp(PatternsOp):
    """Unrolls each `vector.outerproduct` into a multiply-add for each row.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.lower_outerproduct"


@transform_op
class LowerBroadcastOp(PatternsOp):
    """Unrolls each broadcast of a vector into inserts of its rows.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.lower_broadcast"


@transform_op
class LowerMaskedTransfersOp(PatternsOp):
    """A transfer or a gather inside a `vector.mask` takes the mask as an operand.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.lower_masked_transfers"


ReductionLowering = IntEnum("ReductionLowering", "innerparallel innerreduction", start=0)


@transform_op
class LowerMultiReductionOp(StrategyOp):
    """Unrolls each `vector.multi_reduction`. Only a sum of `f32` or `f64` may be reordered.

    The strategy `innerparallel`, the default, combines vectors of the result's shape, and
    `innerreduction` gives a `vector.reduction` for each element. It consumes nothing, returns
    nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.lower_multi_reduction"

    lowering_strategy = prop_def(CaseOf(ReductionLowering), default_value=IntegerAttr(0, i32))


TransposeLowering = IntEnum(
    "TransposeLowering", "eltwise llvmintr shuffle_1d shuffle_16x16", start=0
)


@irdl_custom_directive
class Strategies(CustomDirective):
    """The clauses `lowering_strategy` and `avx2_lowering_strategy`, optional and in any order."""

    case: AttributeVariable
    flag: AttributeVariable

    def _clauses(self) -> dict[str, Case | AttributeVariable]:
        return {self.case.name: cast(Any, Case)(self.case), self.flag.name: self.flag}

    def parse(self, parser: Parser, state: ParsingState) -> None:
        left = self._clauses()
        while keyword := parser.parse_optional_keyword_in(set(left)):
            parser.parse_punctuation("=")
            left.pop(keyword).parse(parser, state)

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        for keyword, clause in self._clauses().items():
            if clause.is_present(op):
                printer.print_string(f" {keyword} =")
                clause.print(printer, state, op)


@transform_op
class LowerTransposeOp(StrategyOp):
    """Lowers each `vector.transpose`.

    The strategies `eltwise`, the default, and `llvmintr` move each element; `shuffle_1d` and
    `shuffle_16x16` give one shuffle of the flattened vector. `avx2_lowering_strategy` has no
    effect. It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.lower_transpose"

    lowering_strategy = prop_def(CaseOf(TransposeLowering), default_value=IntegerAttr(0, i32))
    avx2_lowering_strategy = prop_def(BoolAttr, default_value=BoolAttr.from_bool(False))

    assembly_format = "custom<Strategies>($lowering_strategy, $avx2_lowering_strategy) attr-dict"
    custom_directives = (Strategies,)


@transform_op
class LeadingUnitDimsOp(PatternsOp):
    """Transfers, contractions and elementwise ops lose their leading dimensions of size 1.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.cast_away_vector_leading_one_dim"


@transform_op
class UnitDimsOp(PatternsOp):
    """Elementwise ops and transposes lose their dimensions of size 1.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.drop_unit_dims_with_shape_cast"


@transform_op
class InnermostUnitDimsOp(PatternsOp):
    """A transfer goes through a subview that lacks the last dimensions of size 1 of its memref.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.drop_inner_most_unit_dims_from_xfer_ops"


@transform_op
class RankReducingSubviewOp(PatternsOp):
    """A transfer goes through a subview that lacks the dimensions of size 1 of its memref.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.rank_reducing_subview_patterns"


@transform_op
class SinkOp(PatternsOp):
    """Elementwise ops come before a broadcast or a transpose, and after an extract.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.sink_ops"


@transform_op
class SinkMemoryOp(PatternsOp):
    """A `vector.load` or `vector.store` of which only a part matters moves only that part.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.sink_mem_ops"


@transform_op
class ElementwiseToVectorOp(PatternsOp):
    """The product of a broadcast column and a broadcast row becomes a `vector.outerproduct`.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.elementwise_to_vector"


@transform_op
class LowerCreateMaskOp(PatternsOp):
    """Unrolls each `vector.create_mask` into rows.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.lower_create_mask"


@transform_op
class LowerMasksOp(PatternsOp):
    """As `lower_create_mask`, and each `vector.constant_mask` becomes an `arith.constant`.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.lower_masks"


@transform_op
class MaterializeMasksOp(PatternsOp):
    """A `vector.create_mask` of rank 1 becomes a comparison of `vector.step` with its size.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.materialize_masks"


@transform_op
class LowerGatherOp(PatternsOp):
    """Unrolls each `vector.gather` into rows, and one from an array of rank 1 into loads.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.lower_gather"


@transform_op
class LowerShapeCastOp(PatternsOp):
    """Each `vector.shape_cast` becomes extracts and inserts of runs of lanes.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.lower_shape_cast"


@transform_op
class LowerBitcastOp(PatternsOp):
    """Unrolls each `vector.bitcast` into rows.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.lower_bitcast"


@transform_op
class UnrollFromElementsOp(PatternsOp):
    """Unrolls each `vector.from_elements` into rows.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.unroll_from_elements"
