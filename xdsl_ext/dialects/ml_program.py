"""xDSL's `ml_program`, with access to mutable globals."""

from xdsl.dialects import ml_program
from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, NoMemoryEffect, SymbolTable
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import amend, extend
from xdsl_ext.dialects.interfaces import attach

_parse_global = ml_program.GlobalOp.parse

_print_global = ml_program.GlobalOp.print


@amend(ml_program.GlobalOp)
class Global(ml_program.GlobalOp):
    """xDSL drops its attributes."""

    @classmethod
    def parse(cls, parser: Parser) -> ml_program.GlobalOp:  # pyright: ignore[reportIncompatibleMethodOverride]
        op = _parse_global(parser)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        _print_global(self, printer)
        printer.print_op_attributes(self.attributes)


@amend(ml_program.GlobalLoadConstantOp)
class GlobalLoadConstant(ml_program.GlobalLoadConstantOp):
    """xDSL drops its attributes, and calls the property `global` by another name."""

    assembly_format = "$global_attr `:` type($result) attr-dict"

    def from_generic(self) -> None:
        if "global" in self.properties:
            self.properties["global_attr"] = self.properties.pop("global")


attach(ml_program.GlobalLoadConstantOp, NoMemoryEffect())


def _global(op: Operation, symbol: SymbolRefAttr, value: SSAValue) -> ml_program.GlobalOp:
    """The global that `op` names, which must hold a value like `value`."""
    found = SymbolTable.lookup_symbol(op, symbol)
    if not isinstance(found, ml_program.GlobalOp):
        raise VerifyException(f"undefined global: {symbol}")
    if found.type != value.type:
        raise VerifyException(f"cannot access global typed '{found.type}' as '{value.type}'")
    return found


@irdl_op_definition
class GlobalLoadOp(IRDLOperation):
    name = "ml_program.global_load"

    symbol = prop_def(SymbolRefAttr, prop_name="global")
    result = result_def()

    traits = traits_def(MemoryReadEffect())

    assembly_format = "$global `:` type($result) attr-dict"

    def __init__(self, symbol: SymbolRefAttr, result_type: Attribute):
        super().__init__(properties={"global": symbol}, result_types=[result_type])

    def verify_(self) -> None:
        _global(self, self.symbol, self.result)


@irdl_op_definition
class GlobalStoreOp(IRDLOperation):
    name = "ml_program.global_store"

    symbol = prop_def(SymbolRefAttr, prop_name="global")
    value = operand_def()

    traits = traits_def(MemoryWriteEffect())

    assembly_format = "$global `=` $value `:` type($value) attr-dict"

    def __init__(self, symbol: SymbolRefAttr, value: SSAValue):
        super().__init__(operands=[value], properties={"global": symbol})

    def verify_(self) -> None:
        if not _global(self, self.symbol, self.value).is_mutable:
            raise VerifyException(f"cannot store to an immutable global {self.symbol}")


DIALECT = extend(ml_program.MLProgram, [GlobalLoadOp, GlobalStoreOp])
