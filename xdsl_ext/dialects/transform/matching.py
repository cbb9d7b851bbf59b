"""Transform ops that test the payload, and ops that run such tests on every op of it."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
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

from xdsl_ext.diagnostics import InvalidOp, error, op_error
from xdsl_ext.dialects.transform.base import (
    AllowsAliases,
    Consumes,
    Matcher,
    TransformOp,
    transform_op,
)
from xdsl_ext.dialects.transform.marks import CONSUMED, READONLY
from xdsl_ext.dialects.transform.named import NamedSequenceOp, find_sequence
from xdsl_ext.dialects.transform.syntax import flag, strings
from xdsl_ext.dialects.transform.types import AnyHandle, Kind, OpHandle, first_mismatch, kind_of


@transform_op
class MatchOperationEmptyOp(TransformOp):
    """Tests that a handle lists no op.

    Consumes nothing and returns nothing. Fails silenceably on one op, and definitely on several.
    """

    name = "transform.match.operation_empty"

    operand_handle = operand_def(OpHandle)

    traits = traits_def(Matcher())

    assembly_format = "$operand_handle attr-dict `:` type($operand_handle)"

    def __init__(self, handle: SSAValue):
        super().__init__(operands=[handle])


@transform_op
class MatchOperationNameOp(TransformOp):
    """Tests that an op has one of the given names.

    Consumes nothing and returns nothing. Fails silenceably if it has another name, and definitely
    unless the handle has exactly one op.
    """

    name = "transform.match.operation_name"

    op_names = prop_def(ArrayAttr[StringAttr])
    operand_handle = operand_def(OpHandle)

    traits = traits_def(Matcher())

    assembly_format = "$operand_handle $op_names attr-dict `:` type($operand_handle)"

    def __init__(self, handle: SSAValue, op_names: Sequence[str]):
        super().__init__(operands=[handle], properties={"op_names": strings(op_names)})


def _resolve(user: Operation, name: SymbolRefAttr, role: str) -> NamedSequenceOp:
    if (sequence := find_sequence(user, name)) is None:
        raise InvalidOp(error(user, f"unresolved {role} symbol {name}"))
    return sequence


@transform_op
class CollectMatchingOp(TransformOp):
    """Runs a named sequence, the matcher, on every op in `root`, itself included, in post-order.

    Consumes nothing, and returns what the matcher yields wherever it succeeds. Fails silenceably
    if a handle that it yields does not have exactly one entry, and definitely if it has no body or
    holds an op that is not allowed in a matcher.
    """

    name = "transform.collect_matching"

    matcher = prop_def(SymbolRefAttr)
    root = operand_def(OpHandle)
    res = var_result_def(AnyHandle)

    assembly_format = "$matcher `in` $root attr-dict `:` functional-type($root, $res)"

    def __init__(self, root: SSAValue, matcher: str, result_types: Sequence[Attribute]):
        super().__init__(
            operands=[root],
            result_types=[result_types],
            properties={"matcher": SymbolRefAttr(matcher)},
        )

    def verify_(self) -> None:
        matcher = _resolve(self, self.matcher, "matcher")
        if [kind_of(type) for type in matcher.inputs] != [Kind.OP]:
            message = "expected the matcher to take one operation handle argument"
        elif not matcher.is_marked(0, READONLY):
            message = "expected the matcher argument to be marked readonly"
        elif len(matcher.outputs) != len(self.res):
            message = (
                f"expected the matcher to yield as many values as op has results "
                f"({len(self.res)}), got {len(matcher.outputs)}"
            )
        elif (index := first_mismatch(matcher.outputs, self.result_types)) is not None:
            message = f"mismatching type interfaces for matcher result and op result #{index}"
        else:
            return
        raise InvalidOp(error(self, message))


@irdl_custom_directive
class Flags(CustomDirective):
    """The names of two unit properties, each optional, in either order."""

    first: AttributeVariable
    second: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        for variable in (self.second, self.first, self.second):
            if parser.parse_optional_keyword(variable.name):
                variable.set(state, UnitAttr())

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        for variable in (self.first, self.second):
            if variable.is_present(op):
                printer.print_string(f" {variable.name}")


@irdl_custom_directive
class Pairs(CustomDirective):
    """`@matcher -> @action, ...`"""

    matchers: AttributeVariable
    actions: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        def pair() -> tuple[SymbolRefAttr, SymbolRefAttr]:
            matcher = SymbolRefAttr(parser.parse_symbol_name())
            parser.parse_punctuation("->")
            return matcher, SymbolRefAttr(parser.parse_symbol_name())

        pairs = parser.parse_comma_separated_list(parser.Delimiter.NONE, pair)
        self.matchers.set(state, ArrayAttr(matcher for matcher, _ in pairs))
        self.actions.set(state, ArrayAttr(action for _, action in pairs))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        assert isinstance(op, ForeachMatchOp)
        state.print_whitespace(printer)
        printer.print_string(", ".join(f"{matcher} -> {action}" for matcher, action in op.pairs))


@transform_op
class ForeachMatchOp(TransformOp):
    """For each op nested in `root`, in post-order, runs the action of the first matcher to succeed.

    Matchers and actions are named sequences. A matcher takes the op and the forwarded inputs, and
    its action takes what it yields. With `restrict_root`, the ops of `root` are tried too.

    Consumes `root`, and returns it anew, followed by what the actions yield. Fails silenceably, at
    the end, if an action did. Fails definitely if a sequence has no body, if a matcher holds an op
    that is not allowed there, or if, without `flatten_results`, an action yields a handle that does
    not have exactly one entry.
    """

    name = "transform.foreach_match"

    restrict_root = opt_prop_def(UnitAttr)
    flatten_results = opt_prop_def(UnitAttr)
    matchers = prop_def(ArrayAttr[SymbolRefAttr])
    actions = prop_def(ArrayAttr[SymbolRefAttr])
    root = operand_def(OpHandle)
    forwarded_inputs = var_operand_def(AnyHandle)
    updated = result_def(OpHandle)
    forwarded_outputs = var_result_def(AnyHandle)

    traits = traits_def(Consumes("root"), AllowsAliases())

    assembly_format = (
        "custom<Flags>($restrict_root, $flatten_results) `in` $root (`,` $forwarded_inputs^)? "
        "custom<Pairs>($matchers, $actions) attr-dict `:` functional-type(operands, results)"
    )
    custom_directives = (Flags, Pairs)

    def __init__(
        self,
        root: SSAValue,
        pairs: Sequence[tuple[str, str]],
        forwarded_inputs: Sequence[SSAValue] = (),
        output_types: Sequence[Attribute] = (),
        *,
        restrict_root: bool = False,
        flatten_results: bool = False,
    ):
        super().__init__(
            operands=[root, forwarded_inputs],
            result_types=[root.type, output_types],
            properties={
                "restrict_root": flag(restrict_root),
                "flatten_results": flag(flatten_results),
                "matchers": ArrayAttr(SymbolRefAttr(matcher) for matcher, _ in pairs),
                "actions": ArrayAttr(SymbolRefAttr(action) for _, action in pairs),
            },
        )

    @property
    def pairs(self) -> list[tuple[SymbolRefAttr, SymbolRefAttr]]:
        return list(zip(self.matchers, self.actions, strict=True))

    def verify_(self) -> None:
        if len(self.matchers) != len(self.actions):
            raise VerifyException("expected the same number of matchers and actions")
        if not self.matchers.data:
            raise VerifyException("expected at least one match/action pair")
        for matcher, action in self.pairs:
            self._verify_pair(matcher, action)

    def _verify_pair(self, first: SymbolRefAttr, second: SymbolRefAttr) -> None:
        matcher, action = _resolve(self, first, "matcher"), _resolve(self, second, "action")
        matcher.verify_marks(required=True)
        action.verify_marks(required=True)
        outputs = self.forwarded_outputs.types
        consumed = [i for i in range(len(matcher.inputs)) if matcher.is_marked(i, CONSUMED)]
        if len(self.operands) != len(matcher.inputs):
            problem = error(
                self,
                f"the number of operands ({len(self.operands)}) doesn't match the number of "
                f"matcher arguments ({len(matcher.inputs)}) for {first}",
            ).note(matcher, "symbol declaration")
        elif consumed:
            problem = op_error(
                self, f"does not expect matcher symbol to consume its operand #{consumed[0]}"
            ).note(matcher, "symbol declaration")
        elif (index := first_mismatch(self.operand_types, matcher.inputs)) is not None:
            problem = error(
                self,
                f"mismatching type interfaces for operand and matcher argument #{index} of "
                f"matcher {first}",
            ).note(matcher, "symbol declaration")
        elif len(matcher.outputs) != len(action.inputs):
            problem = error(
                self,
                f"mismatching number of matcher results and action arguments between {first} "
                f"({len(matcher.outputs)}) and {second} ({len(action.inputs)})",
            )
        elif (index := first_mismatch(matcher.outputs, action.inputs)) is not None:
            problem = error(
                self,
                f"mismatching type interfaces for matcher result and action argument #{index} of "
                f"matcher {first} and action {second}",
            )
        elif len(action.outputs) != len(outputs):
            problem = error(
                self,
                f"the number of action results ({len(action.outputs)}) for {second} doesn't match "
                f"the number of extra op results ({len(outputs)})",
            ).note(action, "symbol declaration")
        elif (index := first_mismatch(action.outputs, outputs)) is not None:
            problem = error(
                self,
                f"mismatching type interfaces for action result #{index} of action {second} and "
                "op result",
            ).note(action, "symbol declaration")
        else:
            return
        raise InvalidOp(problem)
