"""Transform ops that show or check the payload."""

from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def, opt_operand_def, opt_prop_def, prop_def, traits_def

from xdsl_ext.dialects.transform.base import Matcher, TargetedOp, TransformOp, transform_op
from xdsl_ext.dialects.transform.syntax import flag, string
from xdsl_ext.dialects.transform.types import OpHandle, OpOrValueHandle, Param


@transform_op
class EmitRemarkAtOp(TransformOp):
    """Emits a remark at each op or value of a handle.

    Consumes nothing, returns nothing, and never fails.
    """

    name = "transform.debug.emit_remark_at"

    message = prop_def(StringAttr)
    at = operand_def(OpOrValueHandle)

    traits = traits_def(Matcher())

    assembly_format = "$at `,` $message attr-dict `:` type($at)"

    def __init__(self, at: SSAValue, message: str):
        super().__init__(operands=[at], properties={"message": StringAttr(message)})


@transform_op
class EmitParamAsRemarkOp(TransformOp):
    """Emits a remark that lists the entries of a parameter: here, or at each op of `anchor`.

    Consumes nothing, returns nothing, and never fails.
    """

    name = "transform.debug.emit_param_as_remark"

    message = opt_prop_def(StringAttr)
    param = operand_def(Param)
    anchor = opt_operand_def(OpHandle)

    traits = traits_def(Matcher())

    assembly_format = (
        "$param (`,` $message^)? (`at` $anchor^)? attr-dict `:` type($param) (`,` type($anchor)^)?"
    )

    def __init__(self, param: SSAValue, message: str | None = None, anchor: SSAValue | None = None):
        super().__init__(operands=[param, anchor], properties={"message": string(message)})


@transform_op
class PrintOp(TransformOp):
    """Prints the ops of `target`, or the payload root, on the standard error.

    `skip_regions` leaves out what they hold; `assume_verified` and `use_local_scope` have no
    effect. Consumes nothing, returns nothing, and never fails.
    """

    name = "transform.print"

    title = opt_prop_def(StringAttr, prop_name="name")
    assume_verified = opt_prop_def(UnitAttr)
    use_local_scope = opt_prop_def(UnitAttr)
    skip_regions = opt_prop_def(UnitAttr)
    target = opt_operand_def(OpHandle)

    traits = traits_def(Matcher())

    assembly_format = "$target attr-dict (`:` type($target)^)?"

    def __init__(
        self, target: SSAValue | None = None, name: str | None = None, *, skip_regions: bool = False
    ):
        super().__init__(
            operands=[target], properties={"name": string(name), "skip_regions": flag(skip_regions)}
        )


@transform_op
class VerifyOp(TargetedOp):
    """Verifies each op, with the rest of the nearest op around it that is isolated from above.

    Consumes nothing and returns nothing. Fails definitely if that is not valid.
    """

    name = "transform.verify"

    assembly_format = "$target attr-dict `:` type($target)"
