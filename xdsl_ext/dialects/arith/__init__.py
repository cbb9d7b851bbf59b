"""xDSL's `arith`, with the ops that it lacks. Folders are in `integers.py` and `floats.py`."""

from enum import IntEnum

from xdsl.dialects import arith
from xdsl.dialects.builtin import I64, IntegerAttr, UnitAttr, i1, i64
from xdsl.ir import Operation
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    ParamAttrConstraint,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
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
from xdsl.traits import NoMemoryEffect, Pure
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import amend, extend
from xdsl_ext.compat.exact import VerbatimAttr
from xdsl_ext.dialects.arith import floats
from xdsl_ext.dialects.arith.casts import (
    CAST,
    FASTMATH,
    IndexCastUIOp,
    ScalingExtFOp,
    ScalingTruncFOp,
    verify_index_cast,
)
from xdsl_ext.dialects.folding import Folder
from xdsl_ext.dialects.interfaces import Elementwise, attach, invariant
from xdsl_ext.dialects.shapes import with_element_type
from xdsl_ext.dialects.syntax import TestedType, enum_case
from xdsl_ext.dialects.traits import DIVIDES

__all__ = [
    "ATOMIC_KINDS",
    "CAST",
    "DIALECT",
    "FASTMATH",
    "AtomicKind",
    "IndexCastUIOp",
    "RemfOp",
    "ScalingExtFOp",
    "ScalingTruncFOp",
    "verify_index_cast",
]


class AtomicKind(IntEnum):
    """How `affine.parallel` reduces and `memref.atomic_rmw` combines. Ops hold the bare number."""

    addf = 0
    addi = 1
    andi = 2
    assign = 3
    maximumf = 4
    maxnumf = 5
    maxs = 6
    maxu = 7
    minimumf = 8
    minnumf = 9
    mins = 10
    minu = 11
    mulf = 12
    muli = 13
    ori = 14
    xori = 15

    @property
    def attribute(self) -> IntegerAttr[I64]:
        return IntegerAttr(int(self), i64)


ATOMIC_KINDS = tuple(AtomicKind.__members__)

_CONSTANTS = arith.ConstantOp.get_irdl_definition().properties["value"].constr


@amend(arith.ConstantOp)
class Constant:
    """xDSL has no sparse constants."""

    value = prop_def(
        _CONSTANTS | ParamAttrConstraint(VerbatimAttr, (AnyAttr(), VarConstraint("T", AnyAttr())))
    )


@invariant(arith.ConstantOp)
def verify_constant(op: arith.ConstantOp) -> None:
    value = op.properties["value"]
    if isinstance(value, VerbatimAttr) and not value.text.data.startswith("sparse"):
        raise VerifyException("value must be an integer, float, or elements attribute")


@amend(arith.DivSIOp, arith.DivUIOp, arith.ShRSIOp, arith.ShRUIOp)
class Exact:
    """xDSL has no `exact` flag."""

    isExact = opt_prop_def(UnitAttr)

    assembly_format = "$lhs `,` $rhs (`exact` $isExact^)? attr-dict `:` type($result)"


attach(arith.RemUIOp, NoMemoryEffect())
attach((arith.DivSIOp, arith.CeilDivSIOp, arith.FloorDivSIOp, arith.RemSIOp), DIVIDES)
attach((arith.DivUIOp, arith.CeilDivUIOp, arith.RemUIOp), DIVIDES)


@irdl_op_definition
class RemfOp(arith.FloatingPointLikeBinaryOperation):
    """The remainder of a division, with the sign of the dividend."""

    name = "arith.remf"

    traits = traits_def(Pure(), Folder(floats.fold_remainder))


# xDSL's tests of its own passes hold it as an unregistered op, and expect it back in that form.
RemfOp.print = Operation.print


@amend(arith.CmpiOp)
class Cmpi:
    """xDSL's gives a scalar, whatever it compares."""

    result = result_def(arith.boolLike)

    assembly_format = """
        custom<Case>($predicate) `,` $lhs `,` $rhs attr-dict
        `:` custom<TestedType>(type(operands), type($result))
    """
    custom_directives = (enum_case(arith.CMPI_COMPARISON_OPERATIONS), TestedType)


@amend(arith.CmpfOp)
class Cmpf:
    """xDSL's gives a scalar, whatever it compares."""

    result = result_def(arith.boolLike)

    assembly_format = f"""
        custom<Case>($predicate) `,` $lhs `,` $rhs {FASTMATH} attr-dict
        `:` custom<TestedType>(type(operands), type($result))
    """
    custom_directives = (enum_case(arith.CMPF_COMPARISON_OPERATIONS), TestedType)


_PREDICATES = {
    "arith.cmpi": arith.CMPI_COMPARISON_OPERATIONS,
    "arith.cmpf": arith.CMPF_COMPARISON_OPERATIONS,
}


@invariant(arith.CmpiOp, arith.CmpfOp)
def verify_comparison(op: arith.CmpiOp | arith.CmpfOp) -> None:
    if not 0 <= op.predicate.value.data < len(_PREDICATES[op.name]):
        raise VerifyException("has an unknown predicate")
    if op.lhs.type != op.rhs.type or op.result.type != with_element_type(op.lhs.type, i1):
        raise VerifyException("expects operands of one type, and a result of their shape")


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
    """xDSL's condition is a scalar."""

    cond = operand_def(arith.boolLike)

    assembly_format = (
        "$cond `,` $lhs `,` $rhs attr-dict `:` custom<SelectTypes>(type($cond), type($result))"
    )
    custom_directives = (SelectTypes,)


@invariant(arith.SelectOp)
def verify_select(op: arith.SelectOp) -> None:
    if op.cond.type not in (i1, with_element_type(op.result.type, i1)):
        raise VerifyException("expected condition type to have the same shape as the result")


DIALECT = extend(arith.Arith, [IndexCastUIOp, RemfOp, ScalingExtFOp, ScalingTruncFOp])

attach((op for op in DIALECT.operations if op is not arith.ConstantOp), Elementwise())
