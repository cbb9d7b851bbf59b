"""xDSL's `arith`, with the ops that it lacks."""

from typing import ClassVar

from xdsl.dialects import arith
from xdsl.dialects.builtin import I32, IntegerAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import NoMemoryEffect, Pure
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.dialect import extend
from xdsl_ext.compat.ops.arith import CAST, FASTMATH, INDICES, RoundingCase, verify_index_cast
from xdsl_ext.dialects.arith import floats, integers
from xdsl_ext.dialects.folding import Folder
from xdsl_ext.dialects.interfaces import Elementwise, attach
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.traits import DIVIDES


@irdl_op_definition
class RemfOp(arith.FloatingPointLikeBinaryOperation):
    """The remainder of a division, with the sign of the dividend."""

    name = "arith.remf"

    traits = traits_def(Pure(), Folder(floats.fold_remainder))


# xDSL's tests of its own passes hold it as an unregistered op, and expect it back in that form.
RemfOp.print = Operation.print


@irdl_op_definition
class IndexCastUIOp(IRDLOperation):
    """As `arith.index_cast`, but extends with zeros."""

    name = "arith.index_castui"

    input = operand_def(INDICES)
    result = result_def(INDICES)

    traits = traits_def(Pure(), Folder(integers.fold_unsigned_cast))

    assembly_format = f"$input {CAST}"

    def __init__(self, input: SSAValue, result_type: Attribute):
        super().__init__(operands=[input], result_types=[result_type])

    def verify_(self) -> None:
        verify_index_cast(self)


class _ScalingCast(IRDLOperation):
    """Converts between float types, with a scale for each element."""

    TYPES: ClassVar = "attr-dict `:` type($input) `,` type($scale) `to` type($result)"

    input = operand_def(arith.floatingPointLike)
    scale = operand_def(arith.floatingPointLike)
    fastmath = opt_prop_def(arith.FastMathFlagsAttr)
    result = result_def(arith.floatingPointLike)

    traits = traits_def(Pure())

    def __init__(self, input: SSAValue, scale: SSAValue, result_type: Attribute):
        super().__init__(operands=[input, scale], result_types=[result_type])

    def verify_(self) -> None:
        if not shape_of(self.input) == shape_of(self.scale) == shape_of(self.result):
            raise VerifyException("requires the same shape for all operands and results")


@irdl_op_definition
class ScalingExtFOp(_ScalingCast):
    """Widens, then multiplies by the scale."""

    name = "arith.scaling_extf"

    assembly_format = f"$input `,` $scale {FASTMATH} {_ScalingCast.TYPES}"


@irdl_op_definition
class ScalingTruncFOp(_ScalingCast):
    """Divides by the scale, then narrows."""

    name = "arith.scaling_truncf"

    roundingmode = opt_prop_def(IntegerAttr[I32])

    assembly_format = (
        f"$input `,` $scale custom<Case>($roundingmode) {FASTMATH} {_ScalingCast.TYPES}"
    )
    custom_directives = (RoundingCase,)


attach(arith.ExtSIOp, Pure())
attach(arith.RemUIOp, NoMemoryEffect())
attach((arith.DivSIOp, arith.CeilDivSIOp, arith.FloorDivSIOp, arith.RemSIOp), DIVIDES)
attach((arith.DivUIOp, arith.CeilDivUIOp, arith.RemUIOp), DIVIDES)

DIALECT = extend(arith.Arith, [IndexCastUIOp, RemfOp, ScalingExtFOp, ScalingTruncFOp])
attach((op for op in DIALECT.operations if op is not arith.ConstantOp), Elementwise())
