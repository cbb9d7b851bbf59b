"""Transform ops that make, test and attach parameters: handles to attributes."""

from enum import IntEnum
from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr, StringAttr, UnitAttr, i32, i64
from xdsl.dialects.transform import TypeParamType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    VarConstraint,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)

from xdsl_ext.diagnostics import InvalidOp, error
from xdsl_ext.dialects.transform.base import ChangesPayload, Matcher, TransformOp, transform_op
from xdsl_ext.dialects.transform.syntax import Case, CaseOf, flag
from xdsl_ext.dialects.transform.types import (
    ANY_PARAM,
    I64_PARAM,
    AnyHandle,
    OpHandle,
    Param,
    ValueHandle,
    misfit,
)


@transform_op
class ParamConstantOp(TransformOp):
    """Makes a parameter from an attribute.

    Consumes nothing, and returns the attribute. Fails definitely if it does not fit the type.
    """

    name = "transform.param.constant"

    value = prop_def()
    param = result_def(Param)

    traits = traits_def(Matcher())

    assembly_format = "$value attr-dict `->` type($param)"

    def __init__(self, value: Attribute, result_type: Attribute = ANY_PARAM):
        super().__init__(result_types=[result_type], properties={"value": value})


@transform_op
class NumAssociationsOp(TransformOp):
    """Counts the entries of a handle of any kind.

    Consumes nothing, returns the count as an `i64` parameter, and never fails.
    """

    name = "transform.num_associations"

    handle = operand_def(AnyHandle)
    num = result_def(Param)

    traits = traits_def(Matcher())

    assembly_format = "$handle attr-dict `:` functional-type(operands, results)"

    def __init__(self, handle: SSAValue):
        super().__init__(operands=[handle], result_types=[I64_PARAM])

    def verify_(self) -> None:
        if message := misfit(self.num.type, IntegerAttr(0, i64)):
            raise InvalidOp(error(self, message))


@transform_op
class GetTypeOp(TransformOp):
    """Takes the type of each value or, with `elemental`, the type of its elements.

    Consumes nothing, returns a type for each value, and never fails.
    """

    name = "transform.get_type"

    elemental = opt_prop_def(UnitAttr)
    value = operand_def(ValueHandle)
    type_param = result_def(Param)

    traits = traits_def(Matcher())

    assembly_format = (
        "(`elemental` $elemental^)? $value attr-dict `:` functional-type(operands, results)"
    )

    def __init__(self, value: SSAValue, *, elemental: bool = False):
        super().__init__(
            operands=[value],
            result_types=[TypeParamType()],
            properties={"elemental": flag(elemental)},
        )


class Predicate(IntEnum):
    eq = 0
    ne = 1
    lt = 2
    le = 3
    gt = 4
    ge = 5


@transform_op
class MatchParamCmpIOp(TransformOp):
    """Compares two lists of signed integers, position by position.

    Consumes nothing and returns nothing. Fails silenceably if a comparison is false or the lengths
    differ, and definitely if the entries are not integers of one type.
    """

    name = "transform.match.param.cmpi"

    T: ClassVar = VarConstraint("T", Param)

    predicate = prop_def(CaseOf(Predicate))
    param = operand_def(T)
    reference = operand_def(T)

    traits = traits_def(Matcher())

    assembly_format = "custom<Case>($predicate) $param `,` $reference attr-dict `:` type($param)"
    custom_directives = (Case,)

    def __init__(self, predicate: Predicate, param: SSAValue, reference: SSAValue):
        super().__init__(
            operands=[param, reference], properties={"predicate": IntegerAttr(predicate.value, i32)}
        )


@transform_op
class AnnotateOp(TransformOp):
    """Sets an attribute on each op: to unit, to the one entry of `param`, or to one entry each.

    Consumes nothing and returns nothing. Fails silenceably if `param` has any other length.
    """

    name = "transform.annotate"

    attribute_name = prop_def(StringAttr, prop_name="name")
    target = operand_def(OpHandle)
    param = opt_operand_def(Param)

    traits = traits_def(ChangesPayload())

    assembly_format = (
        "$target $name attr-dict (`=` $param^)? `:` type($target) (`,` type($param)^)?"
    )

    def __init__(self, target: SSAValue, name: str, param: SSAValue | None = None):
        super().__init__(operands=[target, param], properties={"name": StringAttr(name)})
