"""xDSL's `ml_program` ops have their attributes in another place and one by another name."""

from xdsl.dialects import ml_program
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.printer import Printer

from xdsl_ext.compat.amend import amend

_parse_global = ml_program.GlobalOp.parse
_print_global = ml_program.GlobalOp.print


@amend(ml_program.GlobalOp)
class Global(ml_program.GlobalOp):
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
    assembly_format = "$global_attr `:` type($result) attr-dict"

    def __post_init__(self) -> None:
        if "global" in self.properties:  # MLIR's generic form
            self.properties["global_attr"] = self.properties.pop("global")
        IRDLOperation.__post_init__(self)
