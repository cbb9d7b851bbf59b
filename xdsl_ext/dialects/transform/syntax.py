"""Pieces of syntax that several transform ops share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self, TypeAlias, cast

from typing_extensions import TypeVar
from xdsl.dialects.builtin import (
    I32,
    ArrayAttr,
    DenseArrayBase,
    IntegerAttr,
    StringAttr,
    UnitAttr,
    i32,
    i64,
)
from xdsl.ir import Attribute
from xdsl.irdl import AttrConstraint, IntConstraint, IRDLOperation, VerificationContext
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

CaseAttr: TypeAlias = IntegerAttr[I32]
INTEGERS = DenseArrayBase.constr(i64)
SIGNATURE = " attr-dict `:` functional-type(operands, results)"


def integers(values: Sequence[int]) -> Attribute | None:
    return DenseArrayBase.from_list(i64, values) if values else None


def flag(present: bool) -> UnitAttr | None:
    return UnitAttr() if present else None


def string(text: str | None) -> StringAttr | None:
    return None if text is None else StringAttr(text)


def strings(items: Iterable[str]) -> ArrayAttr[StringAttr]:
    return ArrayAttr(map(StringAttr, items))


@dataclass(frozen=True)
class CaseOf(AttrConstraint[CaseAttr]):
    """Accepts the `i32` constants that stand for the members of an enumeration."""

    cases: type[IntEnum]

    def verify(self, attr: Attribute, constraint_context: VerificationContext) -> None:
        if attr not in [IntegerAttr(case.value, i32) for case in self.cases]:
            names = ", ".join(f"{case.value} ({case.name})" for case in self.cases)
            raise VerifyException(f"expected one of {names} as an i32, but got {attr}")

    def mapping_type_vars(
        self, type_var_mapping: Mapping[TypeVar, AttrConstraint | IntConstraint]
    ) -> Self:
        return self


@irdl_custom_directive
class Case(CustomDirective):
    """A property constrained by `CaseOf`, written as the name of the member, quoted or not."""

    property: AttributeVariable

    def _cases(self, op_type: type[IRDLOperation]) -> type[IntEnum]:
        definition = op_type.get_irdl_definition().properties[self.property.name]
        return cast(CaseOf, definition.constr).cases

    def is_anchorable(self) -> bool:
        return True

    def is_present(self, op: IRDLOperation) -> bool:
        return self.property.is_present(op)

    def can_start_optional_group(self) -> bool:
        return True

    def parse_optional(self, parser: Parser, state: ParsingState) -> None:
        quoted = parser.parse_optional_str_literal()
        for case in self._cases(state.op_type):
            if case.name == quoted or (quoted is None and parser.parse_optional_keyword(case.name)):
                return self.property.set(state, IntegerAttr(case.value, i32))
        if quoted is not None:
            self._complain(parser, state)

    def parse(self, parser: Parser, state: ParsingState) -> None:
        self.parse_optional(parser, state)
        if self.property.name not in state.properties:
            self._complain(parser, state)

    def _complain(self, parser: Parser, state: ParsingState) -> None:
        names = ", ".join(case.name for case in self._cases(state.op_type))
        parser.raise_error(f"expected '{self.property.name}' to be one of [{names}]")

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        state.print_whitespace(printer)
        number = cast(CaseAttr, self.property.get(op)).value.data
        printer.print_identifier_or_string_literal(self._cases(type(op))(number).name)
