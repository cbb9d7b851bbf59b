"""The sets of patterns that lower vector transfers, for the region of `apply_patterns`."""

from enum import IntEnum

from xdsl.dialects.builtin import I64, BoolAttr, IntegerAttr, i32, i64
from xdsl.irdl import IRDLOperation, ParsePropInAttrDict, prop_def
from xdsl.irdl.declarative_assembly_format import AttributeVariable, irdl_custom_directive

from xdsl_ext.dialects.transform.base import transform_op
from xdsl_ext.dialects.transform.cleanup import PatternsOp
from xdsl_ext.dialects.transform.syntax import Case, CaseOf
from xdsl_ext.dialects.transform.vector_patterns import Strategies


class _UpToRankOp(PatternsOp):
    max_transfer_rank = prop_def(IntegerAttr[I64], default_value=IntegerAttr(1, i64))

    irdl_options = (ParsePropInAttrDict(),)

    def __init__(self, max_transfer_rank: int = 1):
        rank = IntegerAttr(max_transfer_rank, i64)
        IRDLOperation.__init__(self, properties={"max_transfer_rank": rank})


@transform_op
class LowerTransferOp(_UpToRankOp):
    """A transfer of contiguous rows of a memref, in bounds, becomes a load or a store.

    It takes those of up to `max_transfer_rank` dimensions, and masked ones of one. It consumes
    nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.lower_transfer"

    assembly_format = "(`max_transfer_rank` `=` $max_transfer_rank^)? attr-dict"


@irdl_custom_directive
class Unrolling(Strategies):
    """The clauses `max_transfer_rank` and `full_unroll`, optional and in any order."""

    case: AttributeVariable
    flag: AttributeVariable

    def _clauses(self) -> dict[str, Case | AttributeVariable]:
        return {self.case.name: self.case, self.flag.name: self.flag}


@transform_op
class TransferToScfOp(_UpToRankOp):
    """Unrolls each transfer into those of `max_transfer_rank` dimensions, or of one if that is 0.

    It builds no loop, with or without `full_unroll`. It consumes nothing, returns nothing, and
    never fails.
    """

    name = "transform.apply_patterns.vector.transfer_to_scf"

    full_unroll = prop_def(BoolAttr, default_value=BoolAttr.from_bool(False))

    assembly_format = "custom<Unrolling>($max_transfer_rank, $full_unroll) attr-dict"
    custom_directives = (Unrolling,)


TransferSplit = IntEnum(
    "TransferSplit", "none vector-transfer linalg-copy force-in-bounds", start=0
)


@transform_op
class SplitTransferOp(PatternsOp):
    """A transfer that may be out of bounds becomes a whole one or, by an `scf.if`, a masked one.

    Each strategy but `none` does that: none declares a transfer in bounds that may not be. It
    consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.vector.split_transfer_full_partial"

    split_transfer_strategy = prop_def(CaseOf(TransferSplit), default_value=IntegerAttr(2, i32))

    irdl_options = (ParsePropInAttrDict(),)

    assembly_format = (
        "(`split_transfer_strategy` `=` custom<Case>($split_transfer_strategy)^)? attr-dict"
    )
    custom_directives = (Case,)
