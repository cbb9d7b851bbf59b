"""The `arith` ops that convert between types."""

from typing import ClassVar

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    I32,
    AnyFloat,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    container_of,
    i32,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.type import get_element_type_or_self, have_compatible_shape

from xdsl_ext.compat.amend import amend
from xdsl_ext.dialects.arith import integers
from xdsl_ext.dialects.folding import Folder
from xdsl_ext.dialects.interfaces import attach, invariant
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.syntax import enum_case

FASTMATH = "(`fastmath` `` $fastmath^)?"

CAST = "attr-dict `:` type($input) `to` type($result)"

INTEGERS = container_of(IntegerType)

INDICES = arith.signlessIntegerLike | MemRefType.constr(IntegerType | IndexType)

RoundingCase = enum_case(
    ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"), i32
)


@amend(arith.FPToSIOp, arith.FPToUIOp)
class FloatToInteger:
    """xDSL's take only scalars."""

    input = operand_def(arith.floatingPointLike)
    result = result_def(INTEGERS)


@amend(arith.SIToFPOp, arith.UIToFPOp)
class IntegerToFloat:
    """xDSL's take only scalars."""

    input = operand_def(INTEGERS)
    result = result_def(arith.floatingPointLike)


@amend(arith.ExtFOp)
class ExtF:
    """xDSL's has no flags."""

    fastmath = opt_prop_def(arith.FastMathFlagsAttr)

    assembly_format = f"$input {FASTMATH} {CAST}"


@amend(arith.TruncFOp)
class TruncF:
    """xDSL's has no flags and no rounding mode."""

    roundingmode = opt_prop_def(IntegerAttr[I32])
    fastmath = opt_prop_def(arith.FastMathFlagsAttr)

    assembly_format = f"$input custom<Case>($roundingmode) {FASTMATH} {CAST}"
    custom_directives = (RoundingCase,)


def _growth(op: Operation) -> int:
    """By how many bits an integer cast widens each element."""
    before, after = map(get_element_type_or_self, (*op.operand_types, *op.result_types))
    assert isinstance(before, IntegerType)
    assert isinstance(after, IntegerType)
    return after.bitwidth - before.bitwidth


@amend(arith.ExtSIOp, arith.ExtUIOp)
class ExtI(IRDLOperation):
    """xDSL's take only scalars."""

    input = operand_def(INTEGERS)
    result = result_def(INTEGERS)

    def verify_(self) -> None:
        if _growth(self) <= 0:
            raise VerifyException("Destination bit-width must be larger than the input bit-width")


attach(arith.ExtSIOp, Pure())


@amend(arith.TruncIOp)
class TruncI(IRDLOperation):
    """xDSL's takes only scalars, and has no flags."""

    input = operand_def(INTEGERS)
    result = result_def(INTEGERS)
    overflowFlags = opt_prop_def(
        arith.IntegerOverflowAttr, default_value=arith.IntegerOverflowAttr("none")
    )

    assembly_format = f"$input (`overflow` `` $overflowFlags^)? {CAST}"

    def verify_(self) -> None:
        if _growth(self) >= 0:
            raise VerifyException("Destination bit-width must be smaller than the input bit-width")


def verify_index_cast(op: Operation) -> None:
    before, after = *op.operand_types, *op.result_types
    if sum(get_element_type_or_self(type) == IndexType() for type in (before, after)) != 1:
        raise VerifyException(
            f"'{op.name}' op operand type '{before}' and result type '{after}' "
            "are cast incompatible"
        )


@amend(arith.IndexCastOp)
class IndexCast:
    """xDSL's takes only scalars."""

    input = operand_def(INDICES)
    result = result_def(INDICES)

    verify_ = verify_index_cast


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


@invariant(
    *(arith.BitcastOp, arith.IndexCastOp, IndexCastUIOp),
    *(arith.ExtFOp, arith.ExtSIOp, arith.ExtUIOp, arith.TruncFOp, arith.TruncIOp),
    *(arith.FPToSIOp, arith.FPToUIOp, arith.SIToFPOp, arith.UIToFPOp),
)
def verify_cast(op: Operation) -> None:
    if not _is_valid_cast(op):
        raise VerifyException(
            f"operand type '{op.operand_types[0]}' and result type '{op.result_types[0]}' "
            "are cast incompatible"
        )


def _is_valid_cast(op: Operation) -> bool:
    before, after = *op.operand_types, *op.result_types
    if isinstance(op, arith.ExtFOp | arith.TruncFOp):
        narrow, wide = (before, after) if isinstance(op, arith.ExtFOp) else (after, before)
        narrow, wide = get_element_type_or_self(narrow), get_element_type_or_self(wide)
        assert isinstance(narrow, AnyFloat)
        assert isinstance(wide, AnyFloat)
        if narrow.bitwidth >= wide.bitwidth:
            return False
    return have_compatible_shape(before, after)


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
