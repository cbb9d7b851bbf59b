"""The pieces of custom syntax that linalg ops have in common."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

from xdsl.dialects.builtin import DenseArrayBase, i32, i64
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import AttrSizedOperandSegments, IRDLOperation
from xdsl.parser import Parser
from xdsl.printer import Printer

from xdsl_ext.dialects.linalg.operands import result_types_for

Op = TypeVar("Op", bound=Operation)


class Clauses(NamedTuple):
    """`<{properties}> {attributes} ins(...) outs(...)`, of which each is optional."""

    attributes: dict[str, Attribute]
    inputs: Sequence[SSAValue]
    outputs: Sequence[SSAValue]

    @staticmethod
    def parse(parser: Parser) -> "Clauses":
        return Clauses(
            parser.parse_optional_properties_dict() | parser.parse_optional_attr_dict(),
            _parse_operands(parser, "ins"),
            _parse_operands(parser, "outs"),
        )

    @property
    def operands(self) -> tuple[SSAValue, ...]:
        return (*self.inputs, *self.outputs)

    def create(
        self,
        op_type: type[Op],
        body: Region,
        result_types: Sequence[Attribute] | None = None,
    ) -> Op:
        """Make the op without checks, which are its verifier's job."""
        if result_types is None:
            result_types = result_types_for(self.outputs)
        sizes = segment_sizes(len(self.inputs), len(self.outputs))
        properties, attributes = split_attributes(op_type, self.attributes)
        properties |= split_attributes(op_type, sizes)[0]
        return op_type.create(
            operands=self.operands,
            result_types=result_types,
            properties=properties,
            attributes=attributes,
            regions=[body],
        )


@cache
def segment_sizes(inputs: int, outputs: int) -> Mapping[str, Attribute]:
    sizes = DenseArrayBase.from_list(i32, (inputs, outputs))
    return {AttrSizedOperandSegments.attribute_name: sizes}


def split_attributes(
    op_type: type[Operation], entries: Mapping[str, Attribute]
) -> tuple[dict[str, Attribute], dict[str, Attribute]]:
    """The properties and the other attributes, which share one printed dictionary."""
    is_defined = issubclass(op_type, IRDLOperation)
    names = op_type.get_irdl_definition().properties if is_defined else ()
    return (
        {name: entry for name, entry in entries.items() if name in names},
        {name: entry for name, entry in entries.items() if name not in names},
    )


def _parse_operands(parser: Parser, keyword: str) -> Sequence[SSAValue]:
    if not parser.parse_optional_keyword(keyword):
        return ()
    position = parser.pos
    with parser.in_parens():
        operands = parser.parse_comma_separated_list(
            parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    return parser.resolve_operands(operands, types, position)


def print_operands(
    printer: Printer,
    inputs: Sequence[SSAValue],
    outputs: Sequence[SSAValue],
    colon: str = " : ",
) -> None:
    for keyword, operands in (("ins", inputs), ("outs", outputs)):
        if operands:
            printer.print_string(f" {keyword}")
            with printer.in_parens():
                printer.print_list(operands, printer.print_ssa_value)
                printer.print_string(colon)
                printer.print_list((o.type for o in operands), printer.print_attribute)


def parse_extra_attributes(parser: Parser) -> dict[str, Attribute]:
    """`attrs = {...}`, if it is there."""
    if not parser.parse_optional_keyword("attrs"):
        return {}
    parser.parse_punctuation("=")
    return parser.parse_optional_attr_dict()


def parse_result_types(parser: Parser) -> Sequence[Attribute]:
    if not parser.parse_optional_punctuation("->"):
        return ()
    types = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    if types is not None:
        return types
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)


def parse_dimensions(parser: Parser, name: str) -> dict[str, Attribute]:
    """`name = [1, 2] {attributes}`, as one dictionary."""
    parser.parse_keyword(name)
    parser.parse_punctuation("=")
    position = parser.pos
    values = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
    if any(abs(value) >= 2**63 for value in values):
        parser.raise_error("integer value too large", position)
    return parser.parse_optional_attr_dict() | {name: dimensions_attr(values)}


def print_dimensions(printer: Printer, name: str, values: Sequence[int]) -> None:
    printer.print_string(f" {name} = {list(values)}")


def dimensions_attr(values: Sequence[int] | Attribute) -> Attribute:
    if isinstance(values, Attribute):
        return values
    return DenseArrayBase.from_list(i64, values)
