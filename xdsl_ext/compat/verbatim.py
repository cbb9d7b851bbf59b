"""Gap: xDSL has no sparse constants, dense strings, or strings with a type."""

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, BuiltinAttribute, TypedAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.printer import Printer


@irdl_attr_definition
class VerbatimAttr(TypedAttribute, BuiltinAttribute):
    """`text : type`, where nothing looks into the text and it is printed as it was read."""

    name = "verbatim"

    text: StringAttr
    type: Attribute

    def print_without_type(self, printer: Printer) -> None:
        printer.print_string(self.text.data, indent=0)

    def print_builtin(self, printer: Printer) -> None:
        self.print_without_type(printer)
        printer.print_string(" : ")
        printer.print_attribute(self.type)
