"""The sets of patterns on vector ops, for the region of `apply_patterns`."""

from enum import IntEnum

from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.irdl import IRDLOperation, ParsePropInAttrDict, prop_def

from xdsl_ext.dialects.transform.base import transform_op
from xdsl_ext.dialects.transform.cleanup import PatternsOp
from xdsl_ext.dialects.transform.syntax import Case, CaseOf


@transform_op
class FoldSlicesIntoTransfersOp(PatternsOp):
    """A read of a slice, or a write that fills an inserted slice, goes to the whole tensor.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers"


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


class _StrategyOp(PatternsOp):
    irdl_options = (ParsePropInAttrDict(),)

    assembly_format = "(`lowering_strategy` `=` custom<Case>($lowering_strategy)^)? attr-dict"
    custom_directives = (Case,)

    def __init__(self, strategy: IntEnum | None = None):
        case = None if strategy is None else IntegerAttr(strategy.value, i32)
        IRDLOperation.__init__(self, properties={"lowering_strategy": case})


@transform_op
class LowerContractionOp(_StrategyOp):
    """Unrolls each `vector.contract`, and keeps the order of its sums.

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
