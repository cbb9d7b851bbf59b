"""xDSL's `func`, with functions as values."""

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    FlatSymbolRefAttrConstr,
    FunctionType,
    SymbolRefAttr,
)
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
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
from xdsl.traits import (
    Pure,
    SymbolTable,
)
from xdsl.utils.exceptions import VerifyException

import xdsl_ext.compat.ops.func  # noqa: F401  # pyright: ignore[reportUnusedImport]
from xdsl_ext.compat.dialect import extend
from xdsl_ext.dialects.interfaces import attach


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


attach(func.ReturnOp, Pure())

DIALECT = extend(func.Func, [CallIndirectOp, ConstantOp])
