"""What xDSL's `func` ops lack: some properties, and attributes in a declaration's signature."""

from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType, UnitAttr
from xdsl.dialects.utils import print_func_argument, print_func_output
from xdsl.irdl import IRDLOperation, ParsePropInAttrDict, opt_prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from xdsl_ext.compat.amend import amend
from xdsl_ext.compat.exact import ExactParser
from xdsl_ext.compat.rereading import rereading

_parse_func = func.FuncOp.parse
_print_func = func.FuncOp.print


@amend(func.CallOp)
class Call:
    arg_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    res_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    no_inline = opt_prop_def(UnitAttr)

    irdl_options = (ParsePropInAttrDict(),)


def _parse_declared_attributes(parser: Parser) -> list[DictionaryAttr]:
    """The attributes in `private @name(T {...}, ...)`."""

    def argument() -> DictionaryAttr:
        parser.parse_optional_argument() or parser.parse_type()  # pyright: ignore[reportUnusedExpression]
        attributes = parser.parse_optional_attr_dict()
        parser.parse_optional_location()
        return DictionaryAttr(attributes)

    parser.parse_optional_visibility_keyword()
    parser.parse_symbol_name()
    return parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)


def _print_signature(
    printer: Printer,
    print_entry: Callable[[Printer, Any, DictionaryAttr | None], None],
    entries: Iterable[object],
    attributes: ArrayAttr[DictionaryAttr] | None,
) -> None:
    with printer.in_parens():
        pairs = zip_longest(entries, attributes or ())
        printer.print_list(pairs, lambda pair: print_entry(printer, *pair))


@amend(func.FuncOp)
class Func(func.FuncOp):
    def __post_init__(self) -> None:
        if "no_inline" in self.properties:  # among the attributes, it is printed and MLIR finds it
            self.attributes["no_inline"] = self.properties.pop("no_inline")
        IRDLOperation.__post_init__(self)

    @classmethod
    def parse(cls, parser: Parser) -> func.FuncOp:
        start = parser.pos
        op = _parse_func(parser)
        if op.is_declaration and isinstance(parser, ExactParser):
            with rereading(parser, start):
                attributes = _parse_declared_attributes(parser)
            if any(entry.data for entry in attributes):
                op.arg_attrs = ArrayAttr(attributes)
        return op

    def print(self, printer: Printer) -> None:
        inputs, outputs = self.function_type.inputs, self.function_type.outputs
        loses_attributes = self.is_declaration and (self.arg_attrs or self.res_attrs)
        lacks_parentheses = any(isinstance(type, FunctionType) for type in outputs)
        if not (loses_attributes or lacks_parentheses):
            return _print_func(self, printer)
        printer.print_string(f" {self.sym_visibility.data} " if self.sym_visibility else " ")
        printer.print_symbol_name(self.sym_name)
        if self.is_declaration:
            _print_signature(printer, print_func_output, inputs, self.arg_attrs)
        else:
            _print_signature(printer, print_func_argument, self.args, self.arg_attrs)
        printer.print_string(" -> ")
        _print_signature(printer, print_func_output, outputs, self.res_attrs)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        if not self.is_declaration:
            printer.print_string(" ")
            printer.print_region(self.body, print_entry_block_args=False, print_empty_block=False)
