"""What xDSL's `arith` ops lack: flags, attributes, and operands that are vectors or tensors."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    I32,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    UnitAttr,
    container_of,
    i1,
    i32,
)
from xdsl.ir import Operation
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    ParamAttrConstraint,
    VarConstraint,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
)
from xdsl.irdl.declarative_assembly_format import (
    CustomDirective,
    ParsingState,
    PrintingState,
    TypeDirective,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.compat.amend import amend
from xdsl_ext.compat.directives import TestedType, enum_case
from xdsl_ext.compat.verbatim import VerbatimAttr

FASTMATH = "(`fastmath` `` $fastmath^)?"
CAST = "attr-dict `:` type($input) `to` type($result)"
INTEGERS = container_of(IntegerType)
INDICES = arith.signlessIntegerLike | MemRefType.constr(IntegerType | IndexType)

RoundingCase = enum_case(
    ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"), i32
)


_CONSTANTS = arith.ConstantOp.get_irdl_definition().properties["value"].constr


@amend(arith.ConstantOp)
class Constant:
    value = prop_def(
        _CONSTANTS | ParamAttrConstraint(VerbatimAttr, (AnyAttr(), VarConstraint("T", AnyAttr())))
    )


@amend(arith.DivSIOp, arith.DivUIOp, arith.ShRSIOp, arith.ShRUIOp)
class Exact:
    isExact = opt_prop_def(UnitAttr)

    assembly_format = "$lhs `,` $rhs (`exact` $isExact^)? attr-dict `:` type($result)"


@amend(arith.CmpiOp)
class Cmpi:
    result = result_def(arith.boolLike)

    assembly_format = """
        custom<Case>($predicate) `,` $lhs `,` $rhs attr-dict
        `:` custom<TestedType>(type(operands), type($result))
    """
    custom_directives = (enum_case(arith.CMPI_COMPARISON_OPERATIONS), TestedType)


@amend(arith.CmpfOp)
class Cmpf:
    result = result_def(arith.boolLike)

    assembly_format = f"""
        custom<Case>($predicate) `,` $lhs `,` $rhs {FASTMATH} attr-dict
        `:` custom<TestedType>(type(operands), type($result))
    """
    custom_directives = (enum_case(arith.CMPF_COMPARISON_OPERATIONS), TestedType)


@irdl_custom_directive
class SelectTypes(CustomDirective):
    """The type of the result, after that of the condition unless it is `i1`."""

    condition: TypeDirective
    result: TypeDirective

    def parse(self, parser: Parser, state: ParsingState) -> None:
        first = parser.parse_type()
        both = parser.parse_optional_punctuation(",")
        self.condition.set(state, [first if both else i1])
        self.result.set(state, [parser.parse_type() if both else first])

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        if self.condition.get(op)[0] != i1:
            self.condition.print(printer, state, op)
            printer.print_string(",")
        self.result.print(printer, state, op)


@amend(arith.SelectOp)
class Select:
    cond = operand_def(arith.boolLike)

    assembly_format = (
        "$cond `,` $lhs `,` $rhs attr-dict `:` custom<SelectTypes>(type($cond), type($result))"
    )
    custom_directives = (SelectTypes,)


@amend(arith.FPToSIOp, arith.FPToUIOp)
class FloatToInteger:
    input = operand_def(arith.floatingPointLike)
    result = result_def(INTEGERS)


@amend(arith.SIToFPOp, arith.UIToFPOp)
class IntegerToFloat:
    input = operand_def(INTEGERS)
    result = result_def(arith.floatingPointLike)


@amend(arith.ExtFOp)
class ExtF:
    fastmath = opt_prop_def(arith.FastMathFlagsAttr)

    assembly_format = f"$input {FASTMATH} {CAST}"


@amend(arith.TruncFOp)
class TruncF:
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
    input = operand_def(INTEGERS)
    result = result_def(INTEGERS)

    def verify_(self) -> None:
        if _growth(self) <= 0:
            raise VerifyException("Destination bit-width must be larger than the input bit-width")


@amend(arith.TruncIOp)
class TruncI(IRDLOperation):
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
    input = operand_def(INDICES)
    result = result_def(INDICES)

    verify_ = verify_index_cast
