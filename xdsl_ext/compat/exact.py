"""xDSL's parser changes or refuses some of what MLIR reads, and its own tests expect it to."""

import re
from functools import cached_property
from typing import Any

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import AnyFloat, DenseArrayBase, StringAttr, UnregisteredAttr, i32
from xdsl.ir import Attribute, BuiltinAttribute, Operation, TypedAttribute
from xdsl.irdl import AttrSizedOperandSegments, IRDLOperation, irdl_attr_definition
from xdsl.printer import Printer
from xdsl.utils.lexer import Span

from xdsl_ext.compat.affine_expr import ExactAffineParser
from xdsl_ext.compat.literals import float_literal
from xdsl_ext.compat.parser import MLIRParser
from xdsl_ext.compat.resources import ELIDED

_VERBATIM_ELEMENTS = re.compile(r'sparse<|dense<(?=[\s[]*"(?!0x))')
_BLOB = re.compile('"(0x[0-9a-fA-F]{8,})"')
_OPAQUE_BODY = re.compile(r"<\s*[^\sA-Za-z_]")
"""What follows the name in `#dialect<"text">`, where xDSL expects a second name."""


@irdl_attr_definition
class VerbatimAttr(TypedAttribute, BuiltinAttribute):
    """`text : type`, where nothing looks into the text and it is printed as it was read.

    It holds sparse constants, dense strings and strings with a type, which xDSL does not have.
    """

    name = "verbatim"

    text: StringAttr
    type: Attribute

    def print_without_type(self, printer: Printer) -> None:
        printer.print_string(self.text.data, indent=0)

    def print_builtin(self, printer: Printer) -> None:
        self.print_without_type(printer)
        printer.print_string(" : ")
        printer.print_attribute(self.type)


class ExactParser(MLIRParser):
    """Keeps affine maps, attributes and resources as they are written."""

    affine_parser = ExactAffineParser

    def _parse_optional_builtin_parametrized_attr(self) -> Attribute | None:
        text = self.lexer.input.content
        if not (opening := _VERBATIM_ELEMENTS.match(text, self.pos)):
            return super()._parse_optional_builtin_parametrized_attr()
        end = self._raw_scan_balanced(opening.end()) + 1
        self._resume_from(end)
        return VerbatimAttr(StringAttr(text[opening.start() : end]), self._parse_attribute_type())

    def _parse_builtin_densearray_attr(self) -> DenseArrayBase | None:
        """xDSL does not read the floats that it prints as their bits."""
        start = self.pos
        self.parse_characters("<", " in dense array")
        type = self.parse_attribute()
        if not (isinstance(type, AnyFloat) and self.parse_optional_punctuation(":")):
            self._resume_from(start)
            return super()._parse_builtin_densearray_attr()
        numbers = self.parse_comma_separated_list(
            self.Delimiter.NONE, self._parse_bool_int_or_float
        )
        self.parse_characters(">", " in dense array")
        return DenseArrayBase.from_list(type, [float_literal(self, *n, type) for n in numbers])

    def _parse_optional_complex(self) -> tuple[Any, Span] | None:
        """One part may be written as bits and the other not, so the type checks each."""
        start = self.pos
        if not self.parse_optional_punctuation("("):
            return None
        real, _ = self._parse_bool_int_or_float()
        self.parse_punctuation(",")
        imaginary, _ = self._parse_bool_int_or_float()
        span = Span(start, self.pos + 1, self.lexer.input)
        self.parse_punctuation(")")
        return (real, imaginary), span

    def _parse_attribute_entry(self) -> tuple[str, Attribute]:
        """Outside a dictionary, a colon after a string belongs to the op."""
        name, value = super()._parse_attribute_entry()
        if isinstance(value, StringAttr | UnregisteredAttr) and self.parse_optional_punctuation(
            ":"
        ):
            return name, VerbatimAttr(StringAttr(str(value)), self.parse_type())
        return name, value

    def _parse_extended_type_or_attribute(self, attr_or_dialect_name: str, is_type: bool) -> Any:
        name = attr_or_dialect_name
        if "." not in name and _OPAQUE_BODY.match(self.lexer.input.content, self.pos):
            lookup = self.ctx.get_optional_type if is_type else self.ctx.get_optional_attr
            if (kind := lookup(f"{name}.")) and issubclass(kind, UnregisteredAttr):
                return kind(f"{name}.", is_type, True, self._parse_dialect_symbol_body())
        return super()._parse_extended_type_or_attribute(name, is_type)

    def _parse_generic_operation(self, op_type: type[Operation]) -> Operation:
        """An op without operands need not say that each group of them is empty."""
        op = super()._parse_generic_operation(op_type)
        if isinstance(op, IRDLOperation) and not op.operands:
            definition = op.get_irdl_definition()
            for option in definition.options:
                if isinstance(option, AttrSizedOperandSegments):
                    zeros = DenseArrayBase.from_list(i32, [0] * len(definition.operands))
                    option.container(op).setdefault(option.attribute_name, zeros)
        return op

    @cached_property
    def _resource_keys(self) -> dict[tuple[str, str], str]:
        """All modules share one store of resources, in which a name may have been taken."""
        return {("builtin", ELIDED): ELIDED}

    def _parse_dialect_resource_handle(
        self, dialect_name: str, interface: OpAsmDialectInterface
    ) -> str:
        """xDSL reads no quotes, and gives a name that is taken a new key at each mention."""
        name = self.expect(
            self.parse_optional_identifier_or_str_literal, "expected a resource name"
        )
        if (dialect_name, name) not in self._resource_keys:
            self._resource_keys[dialect_name, name] = interface.declare_resource(name)
        return self._resource_keys[dialect_name, name]

    def _parse_resource(self, dialect_name: str, interface: OpAsmDialectInterface) -> None:
        """xDSL looks only at the first two characters of the data."""
        name = self._parse_dialect_resource_handle(dialect_name, interface)
        self.parse_punctuation(":")
        found = _BLOB.match(self.lexer.input.content, self.pos)
        if not found or len(blob := found[1]) % 2:
            self.raise_error("expected a hex string: four bytes of alignment, then data")
        self._consume_token()
        interface.parse_resource(name, blob)

    @cached_property
    def external_resources(self) -> list[str]:
        """The entries as text. They hold such things as the pipeline of a crash report."""
        return []

    def _parse_external_resources(self) -> None:
        def entry() -> str:
            key = self._current_token.text
            self.expect(self.parse_optional_identifier_or_str_literal, "expected a key")
            self.parse_punctuation(":")
            inner = self.parse_optional_comma_separated_list(self.Delimiter.BRACES, entry)
            value = self.parse_attribute() if inner is None else f"{{ {', '.join(inner)} }}"
            return f"{key}: {value}"

        self.external_resources.extend(
            self.parse_comma_separated_list(self.Delimiter.BRACES, entry)
        )
