"""The lists of sizes in tiling ops, such as `tile_sizes [4, %size]` and `num_threads *(%all)`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias, cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IntegerAttr, i64
from xdsl.dialects.utils import parse_dynamic_index_list_without_types, print_dynamic_index_list
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    OptionalOperandVariable,
    ParsingState,
    PrintingState,
    TypeDirective,
    VariadicOperandVariable,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from xdsl_ext.dialects.mixed import Markers, Mixed, join, split, verify_list

Sizes: TypeAlias = Sequence[Mixed] | SSAValue
"""Integers and handles that each give one size, or a single handle that lists them all."""

_EMPTY, _ = split(())


def listed(static: Markers | None, dynamic: Sequence[SSAValue]) -> tuple[Mixed, ...]:
    """A list whose array the op may leave out."""
    return join(static or _EMPTY, dynamic)


def verify_listed(what: str, static: Markers | None, dynamic: Sequence[SSAValue]) -> None:
    verify_list(what, len(static or ()), static or _EMPTY, dynamic)


@dataclass(frozen=True)
class _Clause:
    keyword: str
    dynamic: VariadicOperandVariable
    static: AttributeVariable
    packed: OptionalOperandVariable | None = None

    def clear(self, state: ParsingState) -> None:
        self.dynamic.set_empty(state)
        if self.packed:
            self.packed.set_empty(state)

    def parse(self, parser: Parser, state: ParsingState) -> None:
        if self.packed and parser.parse_optional_punctuation("*"):
            with parser.in_parens():
                self.packed.set(state, parser.parse_unresolved_operand())
            self.static.set(state, _EMPTY)
        else:
            handles, static = parse_dynamic_index_list_without_types(parser, DYNAMIC_INDEX)
            self.dynamic.set(state, handles)
            self.static.set(state, DenseArrayBase.from_list(i64, static))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        if self.packed and (handle := self.packed.get(op)):
            printer.print_string(f" {self.keyword} *")
            with printer.in_parens():
                printer.print_operand(handle)
        elif static := cast(Markers | None, self.static.get(op)):
            printer.print_string(f" {self.keyword} ")
            print_dynamic_index_list(
                printer, DYNAMIC_INDEX, self.dynamic.get(op), static.get_values()
            )


class _Clauses(CustomDirective):
    """Lists that each follow a keyword, in any order."""

    def clauses(self) -> Sequence[_Clause]:
        raise NotImplementedError

    def parse(self, parser: Parser, state: ParsingState) -> None:
        left = list(self.clauses())
        for clause in left:
            clause.clear(state)
        while found := next((c for c in left if parser.parse_optional_keyword(c.keyword)), None):
            left.remove(found)
            found.parse(parser, state)

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        for clause in self.clauses():
            clause.print(printer, state, op)


@irdl_custom_directive
class ThreadsOrSizes(_Clauses):
    threads: VariadicOperandVariable
    static_threads: AttributeVariable
    packed_threads: OptionalOperandVariable
    sizes: VariadicOperandVariable
    static_sizes: AttributeVariable
    packed_sizes: OptionalOperandVariable

    def clauses(self) -> Sequence[_Clause]:
        return (
            _Clause("num_threads", self.threads, self.static_threads, self.packed_threads),
            _Clause("tile_sizes", self.sizes, self.static_sizes, self.packed_sizes),
        )


@irdl_custom_directive
class SizesAndInterchange(_Clauses):
    sizes: VariadicOperandVariable
    static_sizes: AttributeVariable
    interchange: VariadicOperandVariable
    static_interchange: AttributeVariable

    def clauses(self) -> Sequence[_Clause]:
        return (
            _Clause("tile_sizes", self.sizes, self.static_sizes),
            _Clause("interchange", self.interchange, self.static_interchange),
        )


@irdl_custom_directive
class Size(CustomDirective):
    """An integer or a handle."""

    dynamic: OptionalOperandVariable
    static: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        handle = parser.parse_optional_unresolved_operand()
        size = DYNAMIC_INDEX if handle else parser.parse_integer(allow_boolean=False)
        self.dynamic.set(state, handle)
        self.static.set(state, IntegerAttr(size, i64))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        state.print_whitespace(printer)
        if handle := self.dynamic.get(op):
            printer.print_operand(handle)
        else:
            printer.print_int(cast(IntegerAttr, self.static.get(op)).value.data)


class _Signature(CustomDirective):
    """`functional-type(operands, results)`, which xDSL refuses for several groups of operands.

    A directive has a fixed number of parameters: one for each group in order, then the results.
    """

    def parse(self, parser: Parser, state: ParsingState) -> None:
        *groups, results = cast(list[TypeDirective], list(vars(self).values()))
        start, signature = parser.pos, parser.parse_function_type()
        counts = [len(operands or ()) for operands in state.operands]
        if sum(counts) != len(signature.inputs):
            message = f"expected {sum(counts)} operand types but had {len(signature.inputs)}"
            parser.raise_error(message, start)
        types = iter(signature.inputs)
        for group, count in zip(groups, counts, strict=True):
            group.set(state, list(islice(types, count)))
        results.set(state, signature.outputs.data)

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        state.print_whitespace(printer)
        printer.print_function_type(op.operand_types, op.result_types)


@irdl_custom_directive
class ForallSignature(_Signature):
    target: TypeDirective
    threads: TypeDirective
    sizes: TypeDirective
    packed_threads: TypeDirective
    packed_sizes: TypeDirective
    results: TypeDirective


@irdl_custom_directive
class FuseSignature(_Signature):
    target: TypeDirective
    sizes: TypeDirective
    interchange: TypeDirective
    results: TypeDirective


@irdl_custom_directive
class SlicesSignature(_Signature):
    slices: TypeDirective
    loops: TypeDirective
    results: TypeDirective
