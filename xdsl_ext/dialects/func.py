"""xDSL's `func`, with functions as values."""

from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FlatSymbolRefAttrConstr,
    FunctionType,
    SymbolRefAttr,
    UnitAttr,
)
from xdsl.dialects.utils import print_func_argument, print_func_output
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.irdl.declarative_assembly_format import (
    CustomDirective,
    ParsingState,
    PrintingState,
    TypeDirective,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure, SymbolTable
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import amend, extend
from xdsl_ext.compat.exact import ExactParser
from xdsl_ext.compat.literals import rereading
from xdsl_ext.dialects.interfaces import attach, invariant

_parse_func = func.FuncOp.parse

_print_func = func.FuncOp.print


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
    """xDSL drops the attributes in a declaration's signature, and has no `no_inline`."""

    def from_generic(self) -> None:
        if "no_inline" in self.properties:  # among the attributes, it is printed and MLIR finds it
            self.attributes["no_inline"] = self.properties.pop("no_inline")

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


@invariant(func.FuncOp)
def verify_func(op: func.FuncOp) -> None:
    if op.sym_visibility and op.sym_visibility.data not in ("public", "private", "nested"):
        raise VerifyException("visibility expected to be one of public, private, nested")
    for what, attributes, types in (
        ("argument", op.arg_attrs, op.function_type.inputs),
        ("result", op.res_attrs, op.function_type.outputs),
    ):
        if attributes is not None and len(attributes) != len(types):
            raise VerifyException(f"expects an attribute dictionary for each {what}")


attach(func.ReturnOp, Pure())


@amend(func.CallOp)
class Call:
    """xDSL's has no `no_inline`, and no attributes of arguments or results."""

    arg_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    res_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    no_inline = opt_prop_def(UnitAttr)

    irdl_options = (ParsePropInAttrDict(),)


@irdl_op_definition
class ConstantOp(IRDLOperation):
    """A function, as a value."""

    name = "func.constant"

    value = prop_def(FlatSymbolRefAttrConstr)
    result = result_def(FunctionType)

    traits = traits_def(Pure())

    assembly_format = "attr-dict $value `:` type($result)"

    def __init__(self, function: func.FuncOp):
        super().__init__(
            properties={"value": SymbolRefAttr(function.sym_name)},
            result_types=[function.function_type],
        )

    def verify_(self) -> None:
        function = SymbolTable.lookup_symbol(self, self.value)
        if not isinstance(function, func.FuncOp):
            raise VerifyException(f"reference to undefined function '{self.value.string_value()}'")
        if function.function_type != self.result.type:
            raise VerifyException("reference to function with mismatched type")


@irdl_custom_directive
class CalleeType(CustomDirective):
    """The type of the callee, from which those of the arguments and results follow."""

    operands: TypeDirective
    results: TypeDirective

    def parse(self, parser: Parser, state: ParsingState) -> None:
        type = parser.parse_function_type()
        self.operands.set(state, [type, *type.inputs])
        self.results.set(state, type.outputs.data)

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        state.print_whitespace(printer)
        printer.print_attribute(op.operand_types[0])


@irdl_op_definition
class CallIndirectOp(IRDLOperation):
    """Calls a function that is a value. As any call, it declares no effects and may have all."""

    name = "func.call_indirect"

    callee = operand_def(FunctionType)
    arguments = var_operand_def()
    res = var_result_def()

    assembly_format = """
        $callee `(` $arguments `)` attr-dict `:` custom<CalleeType>(type(operands), type($res))
    """
    custom_directives = (CalleeType,)

    def __init__(self, callee: SSAValue[FunctionType], arguments: Sequence[SSAValue]):
        super().__init__(operands=[callee, arguments], result_types=[callee.type.outputs.data])

    def verify_(self) -> None:
        if self.callee.type != FunctionType.from_lists(self.arguments.types, self.result_types):
            raise VerifyException("expects arguments and results of the callee's types")


DIALECT = extend(func.Func, [CallIndirectOp, ConstantOp])
