"""Transform ops that vectorise structured ops, and that hoist transfers out of loops."""

from collections.abc import Sequence

from xdsl.dialects.builtin import DenseArrayBase, UnitAttr, i1, i64
from xdsl.dialects.utils import ScalableDynamicIndexList
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    operand_def,
    opt_prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    ParsingState,
    VariadicOperandVariable,
    irdl_custom_directive,
)
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.mixed import Mixed, split
from xdsl_ext.dialects.transform.base import (
    ChangesPayload,
    Consumes,
    TargetedOp,
    TransformOp,
    transform_op,
)
from xdsl_ext.dialects.transform.sizes import listed, verify_listed
from xdsl_ext.dialects.transform.syntax import flag
from xdsl_ext.dialects.transform.types import ANY_OP, OpHandle, OpHandleOrParam

_FUNCTIONAL = "$target attr-dict `:` functional-type(operands, results)"


@irdl_custom_directive
class VectorSizes(ScalableDynamicIndexList):
    """The list as the anchor of an optional group."""

    dynamic_values: VariadicOperandVariable
    static_values: AttributeVariable
    scalable_flags: AttributeVariable

    def is_anchorable(self) -> bool:
        return True

    def is_present(self, op: IRDLOperation) -> bool:
        return bool(self.static_values.get(op))

    def set_empty(self, state: ParsingState) -> None:
        self.dynamic_values.set_empty(state)


@transform_op
class VectorizeOp(TransformOp):
    """Replaces each structured op, pad, pack, unpack or inserted slice by vector ops.

    A sum of products becomes a `vector.contract`, with or without `create_named_contraction`. A
    `tensor.extract` with several indices in the body needs `vectorize_nd_extract`.

    With `vector_sizes`, each loop gets that many lanes, and those past its extent are masked off.
    A loop that is not shown to fit is taken in strips. Masks are left out where they are shown to
    be full, with or without `assume_dynamic_dims_match_vec_sizes`.

    Consumes `target`, and returns nothing. Fails silenceably, with no target changed, if one is not
    such an op, if it is dynamic and there are no `vector_sizes`, if a size is less than a
    static extent, or if its iterations could not run at once.
    """

    name = "transform.structured.vectorize"

    target = operand_def(OpHandle)
    vector_sizes = var_operand_def(OpHandleOrParam)
    static_vector_sizes = opt_prop_def(DenseArrayBase.constr(i64))
    scalable_sizes = opt_prop_def(DenseArrayBase.constr(i1))
    vectorize_nd_extract = opt_prop_def(UnitAttr)
    assume_dynamic_dims_match_vec_sizes = opt_prop_def(UnitAttr)
    create_named_contraction = opt_prop_def(UnitAttr)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = (
        "$target (`vector_sizes` "
        "custom<VectorSizes>($vector_sizes, $static_vector_sizes, $scalable_sizes)^)? "
        "attr-dict `:` type($target) (`,` type($vector_sizes)^)?"
    )
    custom_directives = (VectorSizes,)

    def __init__(self, target: SSAValue, sizes: Sequence[Mixed] = (), *, nd_extract: bool = False):
        static, dynamic = split(sizes)
        fixed = DenseArrayBase.from_list(i1, [False] * len(sizes))
        lists = {"static_vector_sizes": static, "scalable_sizes": fixed} if sizes else {}
        properties = {**lists, "vectorize_nd_extract": flag(nd_extract)}
        super().__init__(operands=[target, dynamic], properties=properties)

    @property
    def sizes(self) -> Sequence[Mixed]:
        return listed(self.static_vector_sizes, self.vector_sizes)

    def verify_(self) -> None:
        verify_listed("vector size", self.static_vector_sizes, self.vector_sizes)
        if (flags := len(self.scalable_sizes or ())) != len(self.sizes):
            raise VerifyException(
                f"expected same number of vector sizes ({len(self.sizes)}) "
                f"and scalable sizes ({flags})"
            )


@transform_op
class VectorizeChildrenOp(TransformOp):
    """Inside each op, vectorises the structured ops that can be, and simplifies the transfers.

    It leaves the ops that `vectorize` would refuse, a named op that slides a window along several
    dimensions, and a `linalg.generic` that slides a window or takes strides, unless it is a tile in
    a loop whose strides take at most 32 transfers. It takes a pack or an unpack of up to 4,096
    elements, and with `vectorize_padding` such a `tensor.pad`; another is folded into the reads of
    it or, if dynamic, decomposed. With `fold_type_extensions_into_contract`, a contraction absorbs
    an extension of both its factors. `flatten_1d_depthwise_conv` has no effect.

    Consumes `target`, and returns the same ops. Fails definitely if one is not isolated from above.
    """

    name = "transform.structured.vectorize_children_and_apply_patterns"

    target = operand_def(OpHandle)
    fold_type_extensions_into_contract = opt_prop_def(UnitAttr)
    vectorize_padding = opt_prop_def(UnitAttr)
    vectorize_nd_extract = opt_prop_def(UnitAttr)
    flatten_1d_depthwise_conv = opt_prop_def(UnitAttr)
    disable_multi_reduction_to_contract_patterns = opt_prop_def(UnitAttr)
    disable_transfer_permutation_map_lowering_patterns = opt_prop_def(UnitAttr)
    transformed = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = _FUNCTIONAL

    def __init__(self, target: SSAValue, *, padding: bool = False, nd_extract: bool = False):
        super().__init__(
            operands=[target],
            result_types=[ANY_OP],
            properties={
                "vectorize_padding": flag(padding),
                "vectorize_nd_extract": flag(nd_extract),
            },
        )


@transform_op
class HoistSubsetsOp(TargetedOp):
    """Makes each loop carry the parts of its tensors that every iteration reads and writes back.

    A part is a slice or the vector of a transfer. It is extracted before the loop and inserted
    after it. If that could trap and the loop may not run, all three go under the condition that it
    does. To hoist out of a nest, list its loops from the innermost, as `match` does.

    Consumes nothing and returns nothing; handles follow the loops. Fails silenceably on an op that
    is not a loop.
    """

    name = "transform.loop.hoist_loop_invariant_subsets"

    traits = traits_def(ChangesPayload())

    assembly_format = "$target attr-dict `:` type($target)"


@transform_op
class HoistTransfersOp(TransformOp):
    """In each function, moves out of loops the transfers on memrefs that stay in one place.

    A loop carries the vector that it would read and write back, unless another op in it may touch
    that memory. A loop that is not known to run goes under the condition that it does, or with
    `verify_non_zero_trip` is left as it is.

    Consumes `target`, and returns the same ops. Fails silenceably on an op that is not a function.
    """

    name = "transform.structured.hoist_redundant_vector_transfers"

    target = operand_def(OpHandle)
    verify_non_zero_trip = opt_prop_def(UnitAttr)
    transformed = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = _FUNCTIONAL

    def __init__(self, target: SSAValue, *, verify_non_zero_trip: bool = False):
        super().__init__(
            operands=[target],
            result_types=[ANY_OP],
            properties={"verify_non_zero_trip": flag(verify_non_zero_trip)},
        )
