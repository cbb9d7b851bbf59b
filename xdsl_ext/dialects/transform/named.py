"""Named sequences, the functions of the transform dialect."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from xdsl.dialects import transform
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FunctionType,
    StringAttr,
    SymbolNameConstraint,
    SymbolRefAttr,
)
from xdsl.dialects.utils import print_func_argument
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region
from xdsl.irdl import opt_prop_def, prop_def, region_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import SymbolTable
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.diagnostics import InvalidOp, error
from xdsl_ext.dialects.transform.base import TransformOp, is_consumed, transform_op
from xdsl_ext.dialects.transform.marks import CONSUMED, READONLY, WITH_NAMED_SEQUENCE
from xdsl_ext.dialects.transform.regions import YieldOp, ancestors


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
        start = parser.pos
        body = parser.parse_optional_region([e.argument for e in inputs if e.argument] or None)
        if body is not None and not body.blocks:
            parser.raise_error("expected non-empty function body", start)
        signature = [e.type for e in inputs], [e.type for e in outputs]
        op = cls(name, signature, body or Region(), visibility, _marks(inputs), _marks(outputs))
        op.attributes |= attributes.data if attributes else {}
        return op

    def print(self, printer: Printer) -> None:
        if self.sym_visibility:
            printer.print_string(f" {self.sym_visibility.data}")
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name)
        inputs, outputs = self.inputs, self.outputs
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

    @property
    def inputs(self) -> Sequence[Attribute]:
        return self.function_type.inputs.data

    @property
    def outputs(self) -> Sequence[Attribute]:
        return self.function_type.outputs.data

    def is_marked(self, index: int, mark: str) -> bool:
        attributes = self.arg_attrs.data if self.arg_attrs else ()
        return index < len(attributes) and mark in attributes[index].data

    def consumes(self, index: int) -> bool:
        """Whether an argument is marked as consumed, or is consumed in the body."""
        arguments = self.body.block.args[index : index + 1] if self.body.blocks else ()
        return self.is_marked(index, CONSUMED) or any(map(is_consumed, arguments))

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
            self._verify_no_recursion()
        self.verify_marks(required=not self.body.blocks)

    def _verify_body(self, block: Block) -> None:
        if block.arg_types != self.inputs:
            raise VerifyException("expects the entry block arguments to match its signature")
        if (last := block.last_op) is None:
            raise InvalidOp(error(self, "expected a non-empty body block"))
        if not isinstance(last, YieldOp):
            found = error(self, f"expected '{YieldOp.name}' as terminator")
            raise InvalidOp(found.note(last, "terminator"))
        results = self.outputs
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

    def _verify_no_recursion(self) -> None:
        callers: dict[NamedSequenceOp, NamedSequenceOp] = {}
        pending: list[NamedSequenceOp] = [self]
        while pending and self not in callers:
            caller = pending.pop()
            for callee in caller._included():
                if callee not in callers:
                    callers[callee] = caller
                    pending.append(callee)
        if self in callers:
            found = error(caller := callers[self], "recursion not allowed in named sequences")
            while caller is not self:
                found = found.note(caller := callers[caller], "operation on recursion stack")
            raise InvalidOp(found)

    def _included(self) -> Iterator["NamedSequenceOp"]:
        for op in self.body.walk():
            name = op.properties.get("target") if op.name == "transform.include" else None
            if isinstance(name, SymbolRefAttr) and (callee := find_sequence(op, name)):
                yield callee

    def verify_marks(self, *, required: bool) -> None:
        """Check `transform.consumed` and `transform.readonly` against the body."""
        for index in range(len(self.inputs)):
            consumed, readonly = self.is_marked(index, CONSUMED), self.is_marked(index, READONLY)
            if consumed and readonly:
                message = f"argument #{index} cannot be both readonly and consumed"
            elif required and not consumed and not readonly:
                message = (
                    "must provide consumed/readonly status for arguments of external or called ops"
                )
            elif readonly and self.consumes(index):
                message = f"argument #{index} is consumed in the body but is not marked as such"
            else:
                continue
            raise InvalidOp(error(self, message))


def find_sequence(user: Operation, name: SymbolRefAttr) -> NamedSequenceOp | None:
    """The sequence that `user` refers to by this name."""
    table = next((op for op in ancestors(user) if op.has_trait(SymbolTable)), None)
    if table is None:
        return None
    # The table may hold the payload too, so the answer is kept on the user while it stays right.
    known: dict[SymbolRefAttr, Operation | None] = vars(user).setdefault("_sequences", {})
    found = known.get(name)
    if not (isinstance(found, NamedSequenceOp) and _is_named(found, name, table)):
        found = known[name] = SymbolTable.lookup_symbol(table, name)
    return found if isinstance(found, NamedSequenceOp) else None


def _is_named(sequence: NamedSequenceOp, name: SymbolRefAttr, table: Operation) -> bool:
    last = (name.root_reference, *name.nested_references)[-1]
    return sequence.sym_name == last and table.is_ancestor(sequence)
