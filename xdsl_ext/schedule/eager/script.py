"""The text of a schedule that was written in Python."""

import re
from collections.abc import Collection, Mapping, Sequence
from io import StringIO
from textwrap import wrap

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Block, Operation, Region, SSAValue

from xdsl_ext.compat.printer import MLIRPrinter
from xdsl_ext.diagnostics import name_of
from xdsl_ext.dialects.transform.base import ChangesPayload, TransformOp, is_consumed
from xdsl_ext.dialects.transform.marks import CONSUMED, READONLY, WITH_NAMED_SEQUENCE
from xdsl_ext.dialects.transform.named import NamedSequenceOp
from xdsl_ext.dialects.transform.regions import YieldOp
from xdsl_ext.dialects.transform.sequences import IncludeOp
from xdsl_ext.dialects.transform.types import ANY_OP, Kind, kind_of
from xdsl_ext.schedule.handles import Payload

ENTRY_POINT = "__transform_main"
_COMMENT_WIDTH = 92


def empty_script() -> tuple[ModuleOp, NamedSequenceOp]:
    """A transform module, and its entry point."""
    block = Block([YieldOp()], arg_types=[ANY_OP])
    block.args[0].name_hint = "root"
    entry = NamedSequenceOp(ENTRY_POINT, ([ANY_OP], []), Region(block))
    return ModuleOp([entry], {WITH_NAMED_SEQUENCE: UnitAttr()}), entry


def only_navigates(op: Operation) -> bool:
    """Whether the op serves only to give its results."""
    if not isinstance(op, TransformOp) or op.regions or isinstance(op, IncludeOp):
        return False
    return bool(op.results) and not op.has_trait(ChangesPayload) and not op.consumed_operands()


def identifier(text: str) -> str:
    """The nearest name that a value can have. The printer keeps an ending `_1` for itself."""
    return re.sub(r"^(?=\d|$)|_(?=\d+$)", "v", re.sub(r"\W", "_", text, flags=re.ASCII))


def name_for(handle: SSAValue, entries: Payload) -> str:
    """A name that says what the handle lists: `%matmul`, `%generics`, `%main`."""
    ops = [entry for entry in entries if isinstance(entry, Operation)]
    if len(names := {name_of(op) for op in ops}) != 1:
        nouns = {Kind.VALUE: "value", Kind.PARAM: "param", Kind.OP: "ops" if ops else "none"}
        return nouns[kind_of(handle.type) or Kind.OP]
    if len(ops) == 1 and isinstance(symbol := ops[0].get_attr_or_prop("sym_name"), StringAttr):
        return identifier(symbol.data)
    name = names.pop().rpartition(".")[2]
    return identifier({"for": "loop"}.get(name, name) + "s" * (len(ops) > 1))


def spell_script(entry: NamedSequenceOp, comments: Mapping[Operation, Sequence[str]]) -> str:
    """The module around `entry`, less the ops that navigate to what nothing needs."""
    mark = CONSUMED if is_consumed(entry.body.block.args[0]) else READONLY
    entry.properties["arg_attrs"] = ArrayAttr([DictionaryAttr({mark: UnitAttr()})])
    unneeded: set[Operation] = set()
    for op in entry.body.walk(reverse=True):
        users = (use.operation for result in op.results for use in result.uses)
        if only_navigates(op) and unneeded.issuperset(users):
            unneeded.add(op)
    module = entry.parent_op()
    assert module is not None
    _Printer(text := StringIO(), unneeded, comments).print_op(module)
    return re.sub(r" +\n", "\n", text.getvalue()) + "\n"


class _Printer(MLIRPrinter):
    def __init__(
        self,
        stream: StringIO,
        unneeded: Collection[Operation],
        comments: Mapping[Operation, Sequence[str]],
    ):
        super().__init__(stream)
        self._unneeded = unneeded
        self._comments = comments

    def print_block(
        self, block: Block, print_block_args: bool = True, print_block_terminator: bool = True
    ) -> None:
        """A step's comments go before the ops that lead up to it, after an empty line."""
        if not isinstance(block.last_op, YieldOp):
            return super().print_block(block, print_block_args, print_block_terminator)
        if print_block_args:
            self.print_string("\n")
            self.print_block_name(block)
            with self.in_parens():
                self.print_list(block.args, self.print_block_argument)
            self.print_string(":")
        paragraph: list[Operation] = []
        separator = ""
        with self.indented():
            for op in (op for op in block.ops if op not in self._unneeded):
                paragraph.append(op)
                if only_navigates(op):
                    continue
                if comments := self._comments.get(op):
                    lines = (line for text in comments for line in _lines(text))
                    self.print_string(separator + "".join(f"\n// {line}" for line in lines))
                for each in paragraph:
                    self.print_string("\n")
                    self.print_op(each)
                paragraph, separator = [], "\n"


def _lines(text: str) -> list[str]:
    return [part for line in text.splitlines() for part in wrap(line, _COMMENT_WIDTH) or [""]]
