"""Pieces of MLIR's custom syntax that many ops share, as functions and as directives."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, UnitAttr, i1, i64
from xdsl.dialects.utils import parse_assignment, print_assignment
from xdsl.ir import Attribute, Block, BlockArgument, Data, Operation, Region, SSAValue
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
from xdsl.traits import IsTerminator, SingleBlockImplicitTerminator
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xdsl_ext.dialects.shapes import with_element_type


def parse_arrow_types(parser: Parser) -> list[Attribute]:
    """Nothing, `-> T` or `-> (T, U)`."""
    if parser.parse_optional_punctuation("->") is None:
        return []
    types = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    return [parser.parse_type()] if types is None else list(types)


def print_arrow_types(printer: Printer, types: Sequence[Attribute]) -> None:
    if types:
        printer.print_string(" -> ")
        with printer.in_parens():
            printer.print_list(types, printer.print_attribute)


def parse_indices(parser: Parser, delimiter: Parser.Delimiter) -> list[SSAValue]:
    """Values of type `index`, such as `(%i, %j)`."""
    return parser.parse_comma_separated_list(delimiter, lambda: parser.parse_operand(IndexType()))


def parse_induction_variables(parser: Parser) -> list[Parser.Argument]:
    """`(%i, %j)`, as the arguments of a loop's body."""
    return parser.parse_comma_separated_list(
        parser.Delimiter.PAREN,
        lambda: parser.parse_argument(expect_type=False).resolve(IndexType()),
    )


def parse_carried(parser: Parser, keyword: str) -> tuple[list[Parser.Argument], Sequence[SSAValue]]:
    """Nothing or `keyword(%argument = %initial, ...) -> (T, ...)`."""
    if parser.parse_optional_keyword(keyword) is None:
        return [], []
    position = parser.pos
    pairs = parser.parse_comma_separated_list(
        parser.Delimiter.PAREN, lambda: parse_assignment(parser)
    )
    types = parse_arrow_types(parser)
    initial = parser.resolve_operands([value for _, value in pairs], types, position)
    return [name.resolve(type) for (name, _), type in zip(pairs, types, strict=True)], initial


def print_carried(
    printer: Printer, keyword: str, arguments: Sequence[BlockArgument], initial: Sequence[SSAValue]
) -> None:
    if initial:
        printer.print_string(f" {keyword}")
        with printer.in_parens():
            pairs = zip(arguments, initial, strict=False)
            printer.print_list(pairs, lambda pair: print_assignment(printer, *pair))
        print_arrow_types(printer, [value.type for value in initial])


def parse_body(
    parser: Parser,
    terminator: Callable[[], Operation],
    arguments: Sequence[Parser.Argument] | None = None,
) -> Region:
    """A region from which a terminator without operands may have been left out."""
    region = parser.parse_region(arguments)
    if not region.blocks:
        region.add_block(Block())
    block = region.blocks[-1]
    last = block.last_op
    if last is None or not last.has_trait(IsTerminator, value_if_unregistered=False):
        block.add_op(terminator())
    return region


def print_body(printer: Printer, region: Region) -> None:
    """Print a region without its arguments, and without a terminator that says nothing."""
    last = region.blocks[-1].last_op if region.blocks else None
    says_something = last is not None and bool(
        last.operands or last.attributes or any(r.blocks and r.ops for r in last.regions)
    )
    printer.print_string(" ")
    printer.print_region(
        region,
        print_entry_block_args=False,
        print_empty_block=False,
        print_block_terminators=says_something,
    )


def parse_case(parser: AttrParser, names: Sequence[str]) -> int:
    """One of `names`, with or without quotes, as its position among them."""
    position = parser.pos
    name = parser.parse_optional_identifier_or_str_literal() or ""
    if name not in names:
        parser.raise_error(f"expected one of {', '.join(names)}", position)
    return names.index(name)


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


def parse_flag(parser: Parser, keyword: str, name: str) -> dict[str, UnitAttr]:
    """An optional keyword, as the property that it sets."""
    return {name: UnitAttr()} if parser.parse_optional_keyword(keyword) else {}
