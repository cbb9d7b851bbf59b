"""xDSL's parser, taught MLIR's locations and its syntax for xDSL's own ops.

xDSL records no positions, and does not read what MLIR prints with `--mlir-print-debuginfo`: aliases
defined after their use, ranges and fused metadata.
"""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, Self

from xdsl.context import Context
from xdsl.dialects.builtin import (
    FileLineColLoc,
    FusedLoc,
    LocationAttr,
    ModuleOp,
    NoneAttr,
    UnknownLoc,
)
from xdsl.ir import BlockArgument, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap, AffineSet
from xdsl.parser import Parser, ParserState
from xdsl.utils.lexer import Input, Position, Span

from xdsl_ext.compat.affine_expr import SemiAffineParser
from xdsl_ext.compat.amend import SYNTAX
from xdsl_ext.compat.literals import Lexer, LiteralParser, rereading
from xdsl_ext.diagnostics import Source


class _Names(dict[str, tuple[SSAValue, ...]]):
    """xDSL copies all the names in scope for each region. Here a region takes its own back."""

    def copy(self) -> Self:
        return self


class MLIRParser(LiteralParser):
    """Gives each op and block argument that is written without a location its place in the file."""

    affine_parser: type[SemiAffineParser] = SemiAffineParser

    open_ops: list[Position]
    """Where the name of each op that is still being parsed starts, outermost first."""

    def __init__(self, ctx: Context, text: str, name: str) -> None:
        self.source = Source.of(name, text)
        self.open_ops = []
        self._late_aliases: dict[str, LocationAttr] = {}
        super().__init__(ctx, "", name)
        self.ssa_values = _Names()
        self._resume_from(ParserState(Lexer(Input(text, name))))

    def locate(self, position: Position) -> FileLineColLoc:
        return self.source.locate(position)

    def parse_optional_region(
        self, arguments: Sequence[Parser.Argument] | None = None
    ) -> Region | None:
        outer = len(self.ssa_values)
        region = super().parse_optional_region(arguments)
        while len(self.ssa_values) > outer:
            self.ssa_values.popitem()
        return region

    def parse_operation(self) -> Operation:
        op = super().parse_operation()
        start = self.open_ops.pop()
        if isinstance(op.location, UnknownLoc):
            op.location = self.locate(start)
        return op

    def _get_op_by_name(self, name: str) -> type[Operation]:
        op_type = super()._get_op_by_name(name)
        syntax = SYNTAX.get(op_type)
        is_custom = self.lexer.input.content[self.open_ops[-1]] != '"'
        return _stand_in(op_type) if is_custom and syntax and syntax.parse else op_type

    def _parse_generic_operation(self, op_type: type[Operation]) -> Operation:
        op = super()._parse_generic_operation(op_type)
        if (syntax := SYNTAX.get(op_type)) and syntax.from_generic:
            syntax.from_generic(op)
        if isinstance(op, ModuleOp) and "sym_visibility" in op.properties:
            op.attributes["sym_visibility"] = op.properties.pop("sym_visibility")
        return op

    def parse_affine_map(self) -> AffineMap:
        return self.affine_parser(self._parser_state).parse_affine_map()

    def parse_affine_set(self) -> AffineSet:
        return self.affine_parser(self._parser_state).parse_affine_set()

    def _parse_op_result_list(self) -> list[tuple[Span, int]]:
        results = super()._parse_op_result_list()
        self.open_ops.append(self.pos)
        return results

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        super()._register_ssa_definition(name, values, span)
        for value in values:
            if value.name_hint == "":  # what xDSL leaves of `%_1`, and then cannot clone
                value.name_hint = None
            if isinstance(value, BlockArgument) and isinstance(value.location, UnknownLoc):
                value.location = self.locate(span.start)

    def _parse_location(self) -> LocationAttr:
        token = self._current_token.text
        if token.startswith("#") and token in self._alias_positions:
            return self._parse_location_alias()
        if self.parse_optional_keyword("fused"):
            if self.parse_optional_punctuation("<"):
                self.parse_attribute()  # xDSL's FusedLoc has no room for it
                self.parse_punctuation(">")
            parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self._parse_location)
            return FusedLoc(tuple(parts), NoneAttr())
        location = super()._parse_location()
        if isinstance(location, FileLineColLoc) and self.parse_optional_keyword("to"):
            self.parse_optional_integer()  # a range is kept as its start
            self.parse_punctuation(":")
            self.parse_integer()
        return location

    @cached_property
    def _alias_positions(self) -> dict[str, Position]:
        """Where the body of each `#name = loc(...)` starts."""
        definition = re.compile(r"^[ \t]*(#[\w$.-]+)\s*=\s*loc\s*\(", re.MULTILINE)
        return {found[1]: found.end() for found in definition.finditer(self.lexer.input.content)}

    def _parse_location_alias(self) -> LocationAttr:
        name = self._consume_token().text
        if name not in self._late_aliases:
            with rereading(self, self._alias_positions[name]):
                self._late_aliases[name] = self._parse_location()
        return self._late_aliases[name]


@cache
def _stand_in(op_type: type[Operation]) -> type[Operation]:
    """A class with the op's new `parse`, which is all that xDSL's parser asks of it."""

    class StandIn(Operation):
        name = op_type.name

        @classmethod
        def parse(cls, parser: Parser) -> Any:
            parse = SYNTAX[op_type].parse
            return parse and parse(parser)

    return StandIn
