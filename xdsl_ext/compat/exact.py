"""xDSL's parser changes or refuses some of what MLIR reads, and its own tests expect it to."""

import re
from functools import cached_property
from typing import Any

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import DenseArrayBase, StringAttr, UnregisteredAttr, i32
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineMap, AffineSet
from xdsl.irdl import AttrSizedOperandSegments, IRDLOperation
from xdsl.parser import Parser

from xdsl_ext.compat.affine_expr import ExactAffineParser
from xdsl_ext.compat.verbatim import VerbatimAttr

_VERBATIM_ELEMENTS = re.compile(r'sparse<|dense<(?=[\s[]*"(?!0x))')
_OPAQUE_BODY = re.compile(r"<\s*[^\sA-Za-z_]")
"""What follows the name in `#dialect<"text">`, where xDSL expects a second name."""


class ExactParser(Parser):
    """A mixin for a parser that keeps affine maps, attributes and resources as they are written."""

    def parse_affine_map(self) -> AffineMap:
        return ExactAffineParser(self._parser_state).parse_affine_map()

    def parse_affine_set(self) -> AffineSet:
        return ExactAffineParser(self._parser_state).parse_affine_set()

    def _parse_optional_builtin_parametrized_attr(self) -> Attribute | None:
        text = self.lexer.input.content
        if not (opening := _VERBATIM_ELEMENTS.match(text, self.pos)):
            return super()._parse_optional_builtin_parametrized_attr()
        end = self._raw_scan_balanced(opening.end()) + 1
        self._resume_from(end)
        return VerbatimAttr(StringAttr(text[opening.start() : end]), self._parse_attribute_type())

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
        return {("builtin", "__elided__"): "__elided__"}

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

    def _parse_external_resources(self) -> None:
        """Dropped, as in MLIR. They hold such things as the pipeline of a crash report."""

        def entry() -> None:
            self.expect(self.parse_optional_identifier_or_str_literal, "expected a key")
            self.parse_punctuation(":")
            if self.parse_optional_comma_separated_list(self.Delimiter.BRACES, entry) is None:
                self.parse_attribute()

        self.parse_comma_separated_list(self.Delimiter.BRACES, entry)
