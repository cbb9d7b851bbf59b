"""Directives for the parts of MLIR's assembly formats that xDSL's cannot express."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import (
    IntegerAttr,
    IntegerType,
    TensorType,
    UnrankedTensorType,
    VectorType,
    i1,
    i64,
)
from xdsl.ir import Attribute, Data
from xdsl.irdl import IRDLOperation
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    RegionVariable,
    TypeDirective,
    irdl_custom_directive,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import SingleBlockImplicitTerminator
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xdsl_ext.compat.syntax import parse_body, parse_case


@irdl_custom_directive
class Body(CustomDirective):
    """`$region`, which in xDSL's formats does not supply the op's implicit terminator."""

    region: RegionVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        (trait,) = state.op_type.get_traits_of_type(SingleBlockImplicitTerminator)
        self.region.set(state, parse_body(parser, trait.op_type.create))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        self.region.print(printer, state, op)


def enum_case(names: Sequence[str], width: IntegerType = i64) -> type[CustomDirective]:
    """The directive `Case`: one of `names`, held as its position among them."""

    @irdl_custom_directive
    class Case(CustomDirective):
        number: AttributeVariable

        def parse(self, parser: Parser, state: ParsingState) -> None:
            is_next = parser.lexer.input.content.startswith(tuple(names), parser.pos)
            if is_next or not self.number.is_optional:
                self.number.set(state, IntegerAttr(parse_case(parser, names), width))

        def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
            if isa(number := self.number.get(op), IntegerAttr):
                state.print_whitespace(printer)
                printer.print_string(names[number.value.data])

    return Case


def with_element_type(type: Attribute, element: Attribute) -> Attribute:
    """The scalar, vector or tensor type that has the shape of `type` and holds `element`."""
    if isa(type, VectorType):
        return VectorType(element, type.shape, type.scalable_dims)
    if isa(type, TensorType):
        return TensorType(element, type.shape, type.encoding)
    return UnrankedTensorType(element) if isinstance(type, UnrankedTensorType) else element


@irdl_custom_directive
class TestedType(CustomDirective):
    """The one type of an op's operands. Its result is a boolean of the same shape."""

    operands: TypeDirective
    result: TypeDirective

    def parse(self, parser: Parser, state: ParsingState) -> None:
        type = parser.parse_type()
        self.operands.set(state, [type] * len(state.operands))
        self.result.set(state, [with_element_type(type, i1)])

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        state.print_whitespace(printer)
        printer.print_attribute(op.operand_types[0])


class BracketedEnum(Data[str]):
    """An attribute such as `#gpu.thread<x>`. xDSL's `EnumAttribute` has no brackets."""

    CASES: ClassVar[Sequence[str]]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return cls.CASES[parse_case(parser, cls.CASES)]

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")

    def verify(self) -> None:
        if self.data not in self.CASES:
            raise VerifyException(f"expected one of {', '.join(self.CASES)}")
