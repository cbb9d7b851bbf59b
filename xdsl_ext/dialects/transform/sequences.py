"""Sequences of transform ops, and calls to the named ones."""

from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import NamedTuple, Self

from xdsl.dialects import transform
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FunctionType,
    IntegerAttr,
    StringAttr,
    SymbolNameConstraint,
    SymbolRefAttr,
    i32,
)
from xdsl.dialects.utils import print_func_argument
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.irdl.declarative_assembly_format import (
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
from xdsl.traits import SymbolTable
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.diagnostics import Diagnostic, InvalidOp, error, op_error
from xdsl_ext.dialects.transform.base import (
    Matcher,
    TransformOp,
    consumes,
    is_consumed,
    transform_op,
)
from xdsl_ext.dialects.transform.regions import (
    Bodies,
    RootedOp,
    YieldOp,
    ancestors,
    consumed_through,
    verify_yields_results,
)
from xdsl_ext.dialects.transform.syntax import Case, CaseOf
from xdsl_ext.dialects.transform.types import AnyHandle, OpHandle, kind_of

CONSUMED = "transform.consumed"
READONLY = "transform.readonly"
WITH_NAMED_SEQUENCE = "transform.with_named_sequence"


class Failures(IntEnum):
    """What a sequence does at a silenceable failure: stop and pass it on, or carry on."""

    propagate = 1
    suppress = 2


@irdl_custom_directive
class Bindings(CustomDirective):
    """Nothing, or `%root, %extra : T, U` with or without parentheses around the types."""

    root: OptionalOperandVariable
    root_type: TypeDirective
    extra: VariadicOperandVariable
    extra_types: TypeDirective

    def parse(self, parser: Parser, state: ParsingState) -> None:
        operands = parser.parse_optional_undelimited_comma_separated_list(
            parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
        )
        types: Sequence[Attribute] = ()
        if operands := operands or ():
            parser.parse_punctuation(":")
            types = parser.parse_optional_comma_separated_list(
                parser.Delimiter.PAREN, parser.parse_type
            ) or parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        self.root.set(state, next(iter(operands), None))
        self.root_type.set(state, types[:1])
        self.extra.set(state, operands[1:])
        self.extra_types.set(state, types[1:])

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        if op.operands:
            state.print_whitespace(printer)
            printer.print_list(op.operands, printer.print_operand)
            types = ", ".join(map(str, op.operand_types))
            printer.print_string(f" : ({types})" if len(op.operands) > 1 else f" : {types}")


@transform_op
class SequenceOp(RootedOp):
    """Runs its body on its operands, or on the payload root if it has none.

    Consumes the operands that its body consumes, and returns what the body yields. With
    `failures(propagate)` it stops at the first silenceable failure and fails with it; with
    `failures(suppress)` it drops the failure and goes on to the next op.
    """

    name = "transform.sequence"

    failure_propagation_mode = prop_def(CaseOf(Failures))
    root = opt_operand_def(OpHandle)
    extra_bindings = var_operand_def(AnyHandle)
    res = var_result_def(OpHandle)
    body = region_def("single_block")

    traits = traits_def(Matcher())
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    assembly_format = (
        "custom<Bindings>($root, type($root), $extra_bindings, type($extra_bindings)) "
        "(`->` type($res)^)? `failures` `(` custom<Case>($failure_propagation_mode) `)` "
        "attr-dict-with-keyword custom<Bodies>($body)"
    )
    custom_directives = (Bindings, Case, Bodies)

    def __init__(
        self,
        operands: Sequence[SSAValue],
        body: Region,
        result_types: Sequence[Attribute] = (),
        failures: Failures = Failures.propagate,
    ):
        super().__init__(
            operands=[operands[:1], operands[1:]],
            result_types=[result_types],
            properties={"failure_propagation_mode": IntegerAttr(failures.value, i32)},
            regions=[body],
        )

    def consumed_operands(self) -> Collection[SSAValue]:
        return consumed_through(self.operands, self.body)

    def verify_(self) -> None:
        self.verify_arguments()
        if self.root is None and self.extra_bindings:
            raise VerifyException("does not expect extra operands when used as top-level")
        block = self.body.block
        for argument in block.args:
            _verify_consumed_once(argument, op_error(self, f"block argument #{argument.index}"))
        for child in block.ops:
            if not isinstance(child, TransformOp) and child is not block.last_op:
                message = "expected children ops to implement TransformOpInterface"
                raise InvalidOp(op_error(self, message).note(child, "op without interface"))
            for result in child.results:
                _verify_consumed_once(result, error(child, f"result #{result.index}"))
        verify_yields_results(
            self, "expects the types of the terminator operands to match the types of the result"
        )


def _verify_consumed_once(handle: SSAValue, subject: Diagnostic) -> None:
    """Any user but a transform op, such as a terminator, is taken to consume the handle."""
    uses = [
        use
        for use in handle.uses
        if not isinstance(use.operation, TransformOp) or consumes(use.operation, handle)
    ]
    if len(uses) > 1:
        found = error(subject.location, f"{subject.message} has more than one potential consumer")
        for use in uses[:2]:
            found = found.note(use.operation, f"used here as operand #{use.index}")
        raise InvalidOp(found)


class _Entry(NamedTuple):
    """One argument or result in a signature. xDSL's parser drops the marks of unnamed ones."""

    argument: Parser.Argument | None
    type: Attribute
    marks: dict[str, Attribute]


def _entry(parser: Parser) -> _Entry:
    argument = parser.parse_optional_argument()
    type = argument.type if argument else parser.parse_type()
    entry = _Entry(argument, type, parser.parse_optional_dictionary_attr_dict())
    location = parser.parse_optional_location()
    if argument:
        argument.location = location
    return entry


def _marks(entries: Sequence[_Entry]) -> list[DictionaryAttr] | None:
    return [DictionaryAttr(e.marks) for e in entries] if any(e.marks for e in entries) else None


def _print_entries(
    printer: Printer,
    entries: Sequence[BlockArgument | Attribute],
    marks: ArrayAttr[DictionaryAttr] | None,
) -> None:
    def print_entry(index: int) -> None:
        entry, attributes = entries[index], marks.data[index] if marks else None
        if isinstance(entry, BlockArgument):
            print_func_argument(printer, entry, attributes)
        else:
            printer.print_attribute(entry)
            printer.print_op_attributes(attributes.data if attributes else {})

    with printer.in_parens():
        printer.print_list(range(len(entries)), print_entry)


@transform_op
class NamedSequenceOp(transform.NamedSequenceOp):
    """A sequence with a name: the entry point, or the callee of `include` or of a matching op.

    An argument marked `transform.consumed` is consumed by each call; one marked
    `transform.readonly` must not be consumed in the body. A sequence that is included, or that has
    no body because a library defines it, must mark each argument. It returns what its body yields,
    and its caller decides what becomes of a silenceable failure. It may not call itself.
    """

    name = "transform.named_sequence"

    sym_name = prop_def(SymbolNameConstraint())
    function_type = prop_def(FunctionType)
    sym_visibility = opt_prop_def(StringAttr)
    arg_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    res_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    body = region_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        visibility = parser.parse_optional_visibility_keyword()
        name = parser.parse_symbol_name()
        inputs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: _entry(parser))
        outputs: list[_Entry] = []
        if parser.parse_optional_punctuation("->"):
            listed = parser.parse_optional_comma_separated_list(
                parser.Delimiter.PAREN, lambda: _entry(parser)
            )
            outputs = [_Entry(None, parser.parse_type(), {})] if listed is None else listed
        attributes = parser.parse_optional_attr_dict_with_keyword()
        body = parser.parse_optional_region([e.argument for e in inputs if e.argument] or None)
        signature = [e.type for e in inputs], [e.type for e in outputs]
        op = cls(name, signature, body or Region(), visibility, _marks(inputs), _marks(outputs))
        op.attributes |= attributes.data if attributes else {}
        return op

    def print(self, printer: Printer) -> None:
        if self.sym_visibility:
            printer.print_string(f" {self.sym_visibility.data}")
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name)
        inputs, outputs = self.function_type.inputs.data, self.function_type.outputs.data
        _print_entries(
            printer, self.body.block.args if self.body.blocks else inputs, self.arg_attrs
        )
        if outputs:
            printer.print_string(" -> ")
            if len(outputs) == 1 and not self.res_attrs:
                printer.print_attribute(outputs[0])
            else:
                _print_entries(printer, outputs, self.res_attrs)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        if self.body.blocks:
            printer.print_string(" ")
            printer.print_region(self.body, print_entry_block_args=False, print_empty_block=False)

    def is_marked(self, index: int, mark: str) -> bool:
        attributes = self.arg_attrs.data if self.arg_attrs else ()
        return index < len(attributes) and mark in attributes[index].data

    def verify_(self) -> None:
        outer = ancestors(self)
        table = next((op for op in outer if op.has_trait(SymbolTable)), None)
        if table is not None and WITH_NAMED_SEQUENCE not in table.attributes:
            message = (
                f"expects the parent symbol table to have the '{WITH_NAMED_SEQUENCE}' attribute"
            )
            raise InvalidOp(error(self, message).note(table, "symbol table operation"))
        for op in outer:
            if isinstance(op, TransformOp | NamedSequenceOp):
                found = error(self, "cannot be defined inside another transform op")
                raise InvalidOp(found.note(op, "ancestor transform op"))
        if len(self.body.blocks) > 1:
            raise VerifyException("expects its body to have at most one block")
        if self.body.blocks:
            self._verify_body(self.body.block)
        self.verify_marks(self, required=not self.body.blocks)

    def _verify_body(self, block: Block) -> None:
        if block.arg_types != self.function_type.inputs.data:
            raise VerifyException("expects the entry block arguments to match its signature")
        if (last := block.last_op) is None:
            raise InvalidOp(error(self, "expected a non-empty body block"))
        if not isinstance(last, YieldOp):
            found = error(self, f"expected '{YieldOp.name}' as terminator")
            raise InvalidOp(found.note(last, "terminator"))
        results = self.function_type.outputs.data
        if len(last.operands) != len(results):
            message = "expected terminator to have as many operands as the parent op has results"
            raise InvalidOp(error(last, message))
        for index, (yielded, result) in enumerate(zip(last.operand_types, results, strict=True)):
            if yielded != result:
                message = (
                    f"the type of the terminator operand #{index} must match the type of the "
                    f"corresponding parent op result ('{yielded}' vs '{result}')"
                )
                raise InvalidOp(error(last, message))

    def verify_marks(self, at: Operation, *, required: bool) -> None:
        """Check `transform.consumed` and `transform.readonly` against the body."""
        for index in range(len(self.function_type.inputs)):
            consumed, readonly = self.is_marked(index, CONSUMED), self.is_marked(index, READONLY)
            if consumed and readonly:
                message = f"argument #{index} cannot be both readonly and consumed"
            elif required and not consumed and not readonly:
                message = (
                    "must provide consumed/readonly status for arguments of external or called ops"
                )
            elif readonly and self.body.blocks and is_consumed(self.body.block.args[index]):
                message = f"argument #{index} is consumed in the body but is not marked as such"
            else:
                continue
            raise InvalidOp(error(at, message))


def find_sequence(user: Operation, name: SymbolRefAttr) -> NamedSequenceOp | None:
    if not any(op.has_trait(SymbolTable) for op in ancestors(user)):
        return None
    found = SymbolTable.lookup_symbol(user, name)
    return found if isinstance(found, NamedSequenceOp) else None


@transform_op
class IncludeOp(TransformOp):
    """Runs a named sequence on its operands.

    Consumes the operands that the sequence marks `transform.consumed`, and returns what it yields.
    `failures(...)` applies to the ops of the sequence, as for `transform.sequence`. Fails
    definitely if the sequence has no body.
    """

    name = "transform.include"

    target = prop_def(SymbolRefAttr)
    failure_propagation_mode = prop_def(CaseOf(Failures))
    arg_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    res_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    arguments = var_operand_def(AnyHandle)
    res = var_result_def(AnyHandle)

    traits = traits_def(Matcher())

    assembly_format = (
        "$target `failures` `(` custom<Case>($failure_propagation_mode) `)` `(` $arguments `)` "
        "attr-dict `:` functional-type($arguments, $res)"
    )
    custom_directives = (Case,)

    def __init__(
        self,
        target: str,
        arguments: Sequence[SSAValue],
        result_types: Sequence[Attribute] = (),
        failures: Failures = Failures.propagate,
    ):
        super().__init__(
            operands=[arguments],
            result_types=[result_types],
            properties={
                "target": SymbolRefAttr(target),
                "failure_propagation_mode": IntegerAttr(failures.value, i32),
            },
        )

    def consumed_operands(self) -> Collection[SSAValue]:
        callee = find_sequence(self, self.target)
        marked = enumerate(self.arguments)
        return [handle for i, handle in marked if callee and callee.is_marked(i, CONSUMED)]

    def verify_(self) -> None:
        if (callee := find_sequence(self, self.target)) is None:
            raise VerifyException("does not reference a named transform sequence")
        inputs, outputs = callee.function_type.inputs, callee.function_type.outputs
        if len(inputs) != len(self.arguments):
            raise InvalidOp(error(self, "incorrect number of operands for callee"))
        for index, (expected, given) in enumerate(zip(inputs, self.operand_types, strict=True)):
            if expected != given:
                raise VerifyException(
                    f"operand type mismatch: expected operand type '{expected}', but provided "
                    f"'{given}' for operand number {index}"
                )
        if len(outputs) != len(self.res):
            raise InvalidOp(error(self, "incorrect number of results for callee"))
        for index, (yielded, result) in enumerate(zip(outputs, self.result_types, strict=True)):
            if kind_of(yielded) is not kind_of(result):
                raise VerifyException(
                    f"type of result #{index} must implement the same transform dialect interface "
                    "as the corresponding callee result"
                )
        callee.verify_marks(callee, required=True)
