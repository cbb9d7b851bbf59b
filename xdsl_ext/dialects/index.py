"""MLIR's `index` dialect: arithmetic on values of type `index`."""

from xdsl.dialects.arith import CMPI_COMPARISON_OPERATIONS
from xdsl.dialects.builtin import BoolAttr, IndexType, IntegerAttr, IntegerType, i1
from xdsl.ir import Data, Dialect, SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.traits import AlwaysSpeculatable, NoMemoryEffect, Pure

from xdsl_ext.dialects.arith import CAST, verify_index_cast
from xdsl_ext.dialects.syntax import parse_case
from xdsl_ext.dialects.traits import DIVIDES


class BinaryOperation(IRDLOperation):
    """Does on indices what the `arith` op of nearly the same name does."""

    lhs = operand_def(IndexType)
    rhs = operand_def(IndexType)
    result = result_def(IndexType)

    traits = traits_def(NoMemoryEffect())

    assembly_format = "$lhs `,` $rhs attr-dict"

    def __init__(self, lhs: SSAValue, rhs: SSAValue):
        super().__init__(operands=[lhs, rhs], result_types=[IndexType()])


BINARY_OPS: dict[str, type[BinaryOperation]] = {
    name: irdl_op_definition(
        type(
            f"{name.title()}Op",
            (BinaryOperation,),
            {"name": f"index.{name}", "traits": traits_def(speculation)},
        )
    )
    for family, speculation in (
        (("add", "sub", "mul", "mins", "minu", "maxs", "maxu"), AlwaysSpeculatable()),
        (("divs", "divu", "ceildivs", "ceildivu", "floordivs", "rems", "remu"), DIVIDES),
        (("and", "or", "xor", "shl", "shrs", "shru"), AlwaysSpeculatable()),
    )
    for name in family
}
"""The class of each binary op, by its name without `index.`."""


@irdl_attr_definition
class PredicateAttr(Data[str], SpacedOpaqueSyntaxAttribute):
    """A predicate of `arith.cmpi`, by its name."""

    name = "index.cmp_predicate"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        return CMPI_COMPARISON_OPERATIONS[parse_case(parser, CMPI_COMPARISON_OPERATIONS)]

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)


@irdl_op_definition
class CmpOp(IRDLOperation):
    name = "index.cmp"

    pred = prop_def(PredicateAttr)
    lhs = operand_def(IndexType)
    rhs = operand_def(IndexType)
    result = result_def(i1)

    traits = traits_def(Pure())

    assembly_format = "$pred `(` $lhs `,` $rhs `)` attr-dict"

    def __init__(self, predicate: str, lhs: SSAValue, rhs: SSAValue):
        super().__init__(
            operands=[lhs, rhs], properties={"pred": PredicateAttr(predicate)}, result_types=[i1]
        )


class _Cast(IRDLOperation):
    input = operand_def(IndexType | IntegerType)
    result = result_def(IndexType | IntegerType)

    traits = traits_def(Pure())

    assembly_format = f"$input {CAST}"

    def __init__(self, input: SSAValue, result_type: IndexType | IntegerType):
        super().__init__(operands=[input], result_types=[result_type])

    def verify_(self) -> None:
        verify_index_cast(self)


@irdl_op_definition
class CastSOp(_Cast):
    """Converts to or from an integer, extending the sign."""

    name = "index.casts"


@irdl_op_definition
class CastUOp(_Cast):
    """Converts to or from an integer, extending with zeros."""

    name = "index.castu"


@irdl_op_definition
class ConstantOp(IRDLOperation):
    name = "index.constant"

    value = prop_def(IntegerAttr[IndexType])
    result = result_def(IndexType)

    traits = traits_def(Pure())

    assembly_format = "attr-dict $value"

    def __init__(self, value: int):
        super().__init__(
            properties={"value": IntegerAttr(int(value), IndexType())}, result_types=[IndexType()]
        )


@irdl_op_definition
class BoolConstantOp(IRDLOperation):
    name = "index.bool.constant"

    value = prop_def(BoolAttr)
    result = result_def(i1)

    traits = traits_def(Pure())

    assembly_format = "attr-dict qualified($value)"

    def __init__(self, value: bool):
        super().__init__(properties={"value": BoolAttr.from_bool(value)}, result_types=[i1])


@irdl_op_definition
class SizeOfOp(IRDLOperation):
    """The number of bits in an index."""

    name = "index.sizeof"

    result = result_def(IndexType)

    traits = traits_def(Pure())

    assembly_format = "attr-dict"

    def __init__(self):
        super().__init__(result_types=[IndexType()])


DIALECT = Dialect(
    "index",
    [*BINARY_OPS.values(), BoolConstantOp, CastSOp, CastUOp, CmpOp, ConstantOp, SizeOfOp],
    [PredicateAttr],
)
