"""xDSL's `math`, with the ops that it lacks."""

from typing import ClassVar

from xdsl.dialects import math
from xdsl.dialects.arith import FastMathFlagsAttr, boolLike, floatingPointLike
from xdsl.dialects.builtin import i1
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import extend
from xdsl_ext.dialects.arith import FASTMATH
from xdsl_ext.dialects.interfaces import Elementwise, attach
from xdsl_ext.dialects.shapes import with_element_type
from xdsl_ext.dialects.syntax import TestedType
from xdsl_ext.dialects.traits import DIVIDES


@irdl_op_definition
class ErfcOp(math.FloatingPointLikeUnaryMathOperation):
    """`1 - erf(x)`"""

    name = "math.erfc"

    traits = traits_def(Pure())


class _FloatOperation(IRDLOperation):
    T: ClassVar = VarConstraint("T", floatingPointLike)

    fastmath = prop_def(FastMathFlagsAttr, default_value=FastMathFlagsAttr("none"))

    traits = traits_def(Pure())


@irdl_op_definition
class ClampFOp(_FloatOperation):
    """The number nearest to `value` from `min` to `max`."""

    name = "math.clampf"

    value = operand_def(_FloatOperation.T)
    min = operand_def(_FloatOperation.T)
    max = operand_def(_FloatOperation.T)
    result = result_def(_FloatOperation.T)

    assembly_format = (
        f"$value `to` ` ` `[` $min `,` $max `]` {FASTMATH} attr-dict `:` type($result)"
    )

    def __init__(self, value: SSAValue, min: SSAValue, max: SSAValue):
        super().__init__(operands=[value, min, max], result_types=[value.type])


@irdl_op_definition
class SincosOp(_FloatOperation):
    name = "math.sincos"

    operand = operand_def(_FloatOperation.T)
    sin = result_def(_FloatOperation.T)
    cos = result_def(_FloatOperation.T)

    assembly_format = f"$operand {FASTMATH} attr-dict `:` type($operand)"

    def __init__(self, operand: SSAValue):
        super().__init__(operands=[operand], result_types=[operand.type, operand.type])


class _Classification(_FloatOperation):
    """Whether each element is in a class of floating-point numbers."""

    operand = operand_def(floatingPointLike)
    result = result_def(boolLike)

    irdl_options = (ParsePropInAttrDict(),)

    assembly_format = "$operand attr-dict `:` custom<TestedType>(type(operands), type($result))"
    custom_directives = (TestedType,)

    def __init__(self, operand: SSAValue):
        super().__init__(operands=[operand], result_types=[with_element_type(operand.type, i1)])

    def verify_(self) -> None:
        if self.result.type != with_element_type(self.operand.type, i1):
            raise VerifyException("requires the same shape for all operands and results")


@irdl_op_definition
class IsFiniteOp(_Classification):
    name = "math.isfinite"


@irdl_op_definition
class IsInfOp(_Classification):
    name = "math.isinf"


@irdl_op_definition
class IsNaNOp(_Classification):
    name = "math.isnan"


@irdl_op_definition
class IsNormalOp(_Classification):
    name = "math.isnormal"


attach(math.IPowIOp, DIVIDES)  # A negative power divides.

DIALECT = extend(math.Math, [ClampFOp, ErfcOp, IsFiniteOp, IsInfOp, IsNaNOp, IsNormalOp, SincosOp])
attach(DIALECT.operations, Elementwise())
