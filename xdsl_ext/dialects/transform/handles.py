"""Transform ops that make handles from the entries of other handles."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import I64, BoolAttr, IntegerAttr, StringAttr, UnitAttr, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    RangeOf,
    RangeVarConstraint,
    VarConstraint,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.transform.base import Matcher, TransformOp, transform_op
from xdsl_ext.dialects.transform.syntax import flag
from xdsl_ext.dialects.transform.types import ANY_OP, AnyHandle, OpHandle, kind_of


@transform_op
class CastOp(TransformOp):
    """Gives a handle to ops another type.

    Consumes nothing, and returns the same ops. Fails definitely if one does not fit the new type.
    """

    name = "transform.cast"

    input = operand_def(OpHandle)
    output = result_def(OpHandle)

    assembly_format = "$input attr-dict `:` type($input) `to` type($output)"

    def __init__(self, input: SSAValue, result_type: Attribute = ANY_OP):
        super().__init__(operands=[input], result_types=[result_type])


@transform_op
class MergeHandlesOp(TransformOp):
    """Concatenates handles; with `deduplicate`, keeps only the first of equal entries.

    Consumes nothing, and returns the joint list. Fails definitely if that is too long for a handle.
    """

    name = "transform.merge_handles"

    T: ClassVar = VarConstraint("T", AnyHandle)

    deduplicate = opt_prop_def(UnitAttr)
    handles = var_operand_def(T)
    result = result_def(T)

    traits = traits_def(Matcher())

    assembly_format = "(`deduplicate` $deduplicate^)? $handles attr-dict `:` type($result)"

    def __init__(self, handles: Sequence[SSAValue], *, deduplicate: bool = False):
        super().__init__(
            operands=[handles],
            result_types=[handles[0].type],
            properties={"deduplicate": flag(deduplicate)},
        )


@transform_op
class ReplicateOp(TransformOp):
    """Repeats each of `handles` as many times as `pattern` has ops.

    Consumes nothing, and returns one repeated list for each handle. A list with repeats can be read
    but not consumed. Fails definitely past the limit on a handle's size.
    """

    name = "transform.replicate"

    TYPES: ClassVar = RangeVarConstraint("TYPES", RangeOf(AnyHandle))

    pattern = operand_def(OpHandle)
    handles = var_operand_def(TYPES)
    replicated = var_result_def(TYPES)

    assembly_format = (
        "`num` `(` $pattern `)` $handles attr-dict `:` type($pattern) `,` type($handles)"
    )

    def __init__(self, pattern: SSAValue, handles: Sequence[SSAValue]):
        super().__init__(
            operands=[pattern, handles], result_types=[[handle.type for handle in handles]]
        )


@transform_op
class SelectOp(TransformOp):
    """Filters a handle by op name.

    Consumes nothing, returns the ops of `target` that have the name, and never fails.
    """

    name = "transform.select"

    op_name = prop_def(StringAttr)
    target = operand_def(OpHandle)
    result = result_def(OpHandle)

    assembly_format = "$op_name `in` $target attr-dict `:` functional-type(operands, results)"

    def __init__(self, target: SSAValue, op_name: str, result_type: Attribute = ANY_OP):
        super().__init__(
            operands=[target],
            result_types=[result_type],
            properties={"op_name": StringAttr(op_name)},
        )


@transform_op
class SplitHandleOp(TransformOp):
    """Takes a handle apart.

    Consumes nothing, and returns one handle for each entry. Fails silenceably if there are more
    entries than results, unless `overflow_result` names the result that takes the rest; and if
    there are fewer, unless `fail_on_payload_too_small` is false, or there are none at all and
    `pass_through_empty_handle` is true.
    """

    name = "transform.split_handle"

    pass_through_empty_handle = prop_def(BoolAttr, default_value=IntegerAttr.from_bool(True))
    fail_on_payload_too_small = prop_def(BoolAttr, default_value=IntegerAttr.from_bool(True))
    overflow_result = opt_prop_def(IntegerAttr[I64])
    handle = operand_def(AnyHandle)
    res = var_result_def(AnyHandle)

    assembly_format = "$handle attr-dict `:` functional-type(operands, results)"

    def __init__(
        self,
        handle: SSAValue,
        count: int,
        *,
        pass_through_empty_handle: bool = True,
        fail_on_payload_too_small: bool = True,
        overflow_result: int | None = None,
    ):
        overflow = None if overflow_result is None else IntegerAttr(int(overflow_result), i64)
        super().__init__(
            operands=[handle],
            result_types=[[handle.type] * count],
            properties={
                "pass_through_empty_handle": IntegerAttr.from_bool(pass_through_empty_handle),
                "fail_on_payload_too_small": IntegerAttr.from_bool(fail_on_payload_too_small),
                "overflow_result": overflow,
            },
        )

    def verify_(self) -> None:
        overflow = self.overflow_result
        if overflow is not None and not 0 <= overflow.value.data < len(self.res):
            raise VerifyException("overflow_result is not a valid result index")
        if any(kind_of(type) is not kind_of(self.handle.type) for type in self.result_types):
            raise VerifyException(
                "expects result types to implement the same transform interface as the operand type"
            )
