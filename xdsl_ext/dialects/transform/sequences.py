"""Sequences of transform ops, and calls to the named ones."""

from collections.abc import Collection, Sequence
from enum import IntEnum

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, SymbolRefAttr, i32
from xdsl.ir import Attribute, Region, SSAValue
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
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.diagnostics import Diagnostic, InvalidOp, error, op_error
from xdsl_ext.dialects.transform.base import Matcher, TransformOp, consumes, transform_op
from xdsl_ext.dialects.transform.marks import CONSUMED, READONLY
from xdsl_ext.dialects.transform.named import NamedSequenceOp, find_sequence
from xdsl_ext.dialects.transform.regions import (
    Bodies,
    RootedOp,
    consumed_through,
    verify_yields_results,
)
from xdsl_ext.dialects.transform.syntax import Case, CaseOf
from xdsl_ext.dialects.transform.types import AnyHandle, OpHandle, first_mismatch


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
            start = parser.pos
            types = parser.parse_optional_comma_separated_list(
                parser.Delimiter.PAREN, parser.parse_type
            ) or parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
            if len(types) != len(operands):
                parser.raise_error("expected types to be provided for all operands", start)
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
            if not isinstance(child, TransformOp | NamedSequenceOp) and child is not block.last_op:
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
        inputs, outputs = callee.inputs, callee.outputs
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
        if (index := first_mismatch(outputs, self.result_types)) is not None:
            raise VerifyException(
                f"type of result #{index} must implement the same transform dialect interface "
                "as the corresponding callee result"
            )
        for index in range(len(inputs)):
            if not (callee.is_marked(index, CONSUMED) or callee.is_marked(index, READONLY)):
                message = "TransformOpInterface requires memory effects on operands to be specified"
                note = f"argument #{index} is marked neither '{CONSUMED}' nor '{READONLY}'"
                raise InvalidOp(error(self, message).note(callee, note))
