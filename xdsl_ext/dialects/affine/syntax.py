"""The syntax by which affine ops apply maps to values.

xDSL reads every value in `%A[%i, symbol(%n)]` as a symbol, and does not know `symbol(...)`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from xdsl.dialects.builtin import AffineMapAttr, IndexType
from xdsl.ir import SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSet,
    AffineSymExpr,
)
from xdsl.irdl import IRDLOperation
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    VariadicOperandVariable,
    irdl_custom_directive,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from xdsl_ext.compat.affine_expr import ExactAffineParser, scaled


def input_count(applied: AffineMap | AffineSet) -> int:
    return applied.num_dims + applied.num_symbols


def parse_inputs(parser: Parser, applied: AffineMap | AffineSet) -> list[UnresolvedOperand]:
    """`(%dimension, ...)[%symbol, ...]`, where an empty list may be left out."""
    inputs: list[UnresolvedOperand] = []
    for what, delimiter, count in (
        ("dim", parser.Delimiter.PAREN, applied.num_dims),
        ("symbol", parser.Delimiter.SQUARE, applied.num_symbols),
    ):
        position = parser.pos
        values = parser.parse_optional_comma_separated_list(
            delimiter, parser.parse_unresolved_operand
        )
        if len(values or ()) != count:
            holder = "affine map" if isinstance(applied, AffineMap) else "integer set"
            message = f"{what} operand count and {holder} {what} count must match"
            parser.raise_error(message, position)
        inputs += values or ()
    return inputs


def resolve_indices(parser: Parser, operands: Iterable[UnresolvedOperand]) -> list[SSAValue]:
    return [parser.resolve_operand(operand, IndexType()) for operand in operands]


def print_inputs(
    printer: Printer, applied: AffineMap | AffineSet, inputs: Sequence[SSAValue]
) -> None:
    printer.print_operands(inputs[: applied.num_dims])
    if applied.num_symbols:
        with printer.in_square_brackets():
            printer.print_list(inputs[applied.num_dims :], printer.print_ssa_value)


@irdl_custom_directive
class AppliedMap(CustomDirective):
    """`#map (%dimension, ...)[%symbol, ...]`"""

    map: AttributeVariable
    inputs: VariadicOperandVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        position = parser.pos
        if not isinstance(attribute := parser.parse_attribute(), AffineMapAttr):
            parser.raise_error("Expected affine map attr", position)
        self.map.set(state, attribute)
        self.inputs.set(state, parse_inputs(parser, attribute.data))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        attribute = self.map.get(op)
        assert isinstance(attribute, AffineMapAttr)
        self.map.print(printer, state, op)
        printer.print_string(" ")
        print_inputs(printer, attribute.data, self.inputs.get(op))


@dataclass
class InlineMapParser:
    """Parses expressions over values, such as `%i + symbol(%n)`, that make up one map."""

    parser: Parser
    _dims: list[UnresolvedOperand] = field(default_factory=list[UnresolvedOperand])
    _symbols: list[UnresolvedOperand] = field(default_factory=list[UnresolvedOperand])
    _leaves: dict[tuple[str, int], AffineExpr] = field(
        default_factory=dict[tuple[str, int], AffineExpr]
    )

    def expression(self) -> AffineExpr:
        state = self.parser._parser_state  # pyright: ignore[reportPrivateUsage]
        return ExactAffineParser(state).parse_expression(self._leaf)

    def finish(
        self, results: Iterable[AffineExpr]
    ) -> tuple[AffineMapAttr, list[UnresolvedOperand]]:
        """The map with these results, and its inputs."""
        map = AffineMap(len(self._dims), len(self._symbols), tuple(results))
        return AffineMapAttr(map), self._dims + self._symbols

    def _leaf(self) -> AffineExpr | None:
        if self.parser.parse_optional_keyword("symbol"):
            with self.parser.in_parens():
                operand = self.parser.parse_unresolved_operand()
            inputs, make = self._symbols, AffineExpr.symbol
        elif operand := self.parser.parse_optional_unresolved_operand():
            inputs, make = self._dims, AffineExpr.dimension
        else:
            return None
        # As in MLIR, the first mention of a value decides which of the two it is.
        key = operand.operand_name, operand.index
        if key not in self._leaves:
            self._leaves[key] = make(len(inputs))
            inputs.append(operand)
        return self._leaves[key]


def parse_subscripts(parser: Parser) -> tuple[AffineMapAttr, list[UnresolvedOperand]]:
    """`[%i + 1, symbol(%n)]`, as a map and its inputs."""
    inline = InlineMapParser(parser)
    results = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, inline.expression)
    return inline.finish(results)


def print_subscripts(printer: Printer, map: AffineMap, inputs: Sequence[SSAValue]) -> None:
    with printer.in_square_brackets():
        InlineMapPrinter(printer, map, inputs).print_list(map.results)


@irdl_custom_directive
class Subscripts(CustomDirective):
    """`[%i + 1, symbol(%n)]`"""

    map: AttributeVariable
    inputs: VariadicOperandVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        map, inputs = parse_subscripts(parser)
        self.map.set(state, map)
        self.inputs.set(state, inputs)

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        attribute = self.map.get(op)
        assert isinstance(attribute, AffineMapAttr)
        print_subscripts(printer, attribute.data, self.inputs.get(op))


@dataclass
class InlineMapPrinter:
    """Prints results of a map with its inputs in the place of dimensions and symbols."""

    printer: Printer
    map: AffineMap
    inputs: Sequence[SSAValue]

    def print_list(self, exprs: Iterable[AffineExpr]) -> None:
        self.printer.print_list(exprs, self._sum)

    def _sum(self, expr: AffineExpr) -> None:
        match expr:
            case AffineBinaryOpExpr(AffineBinaryOpKind.Add, lhs, rhs):
                self._sum(lhs)
                self.printer.print_string(" - " if _is_negated(rhs) else " + ")
                self._product(scaled(rhs, -1) if _is_negated(rhs) else rhs)
            case _:
                self._product(expr)

    def _product(self, expr: AffineExpr) -> None:
        match expr:
            case AffineBinaryOpExpr(AffineBinaryOpKind.Mul, lhs, AffineConstantExpr(-1)):
                self.printer.print_string("-")
                self._atom(lhs)
            case AffineBinaryOpExpr(kind, lhs, rhs) if kind is not AffineBinaryOpKind.Add:
                self._product(lhs)
                self.printer.print_string(f" {kind.get_token()} ")
                self._atom(rhs)
            case _:
                self._atom(expr)

    def _atom(self, expr: AffineExpr) -> None:
        match expr:
            case AffineConstantExpr(value):
                self.printer.print_int(value)
            case AffineDimExpr(position):
                self.printer.print_ssa_value(self.inputs[position])
            case AffineSymExpr(position):
                with self.printer.delimited("symbol(", ")"):
                    self.printer.print_ssa_value(self.inputs[self.map.num_dims + position])
            case _:
                with self.printer.in_parens():
                    self._sum(expr)


def _is_negated(expr: AffineExpr) -> bool:
    match expr:
        case AffineConstantExpr(factor) | AffineBinaryOpExpr(
            AffineBinaryOpKind.Mul, _, AffineConstantExpr(factor)
        ):
            return factor < 0
        case _:
            return False
