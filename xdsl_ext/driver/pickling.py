"""A module in a form that another process can be sent.

`pickle` follows the list of a block's ops by recursion, so it fails on all but small modules.
"""

from collections import defaultdict
from io import StringIO
from typing import Any, NamedTuple, Self

from xdsl.dialects.builtin import Builtin, ModuleOp, UnregisteredAttr, UnregisteredOp
from xdsl.ir import Attribute, Dialect, Operation, TypeAttribute

from xdsl_ext.compat.printer import MLIRPrinter
from xdsl_ext.driver.context import new_context
from xdsl_ext.driver.reading import parse_unverified


class PortableModule(NamedTuple):
    text: str
    classes: tuple[Any, ...]
    """Of the ops and attributes of dialects that are not installed."""

    @classmethod
    def of(cls, module: ModuleOp) -> Self:
        used: dict[Any, None] = dict.fromkeys(map(type, module.walk()))

        class Printer(MLIRPrinter):
            def print_attribute(self, attribute: Attribute) -> None:
                used[type(attribute)] = None
                super().print_attribute(attribute)

        printer = Printer(stream := StringIO(), print_generic_format=True, print_debuginfo=True)
        printer.print_op(module)
        printer.print_metadata([Builtin])
        ctx = new_context()

        def is_known(kind: Any) -> bool:
            if "." not in kind.name or kind.name.startswith("builtin."):
                return True
            if issubclass(kind, Operation):
                return issubclass(kind, UnregisteredOp) or ctx.get_optional_op(kind.name) is kind
            find = (
                ctx.get_optional_type if issubclass(kind, TypeAttribute) else ctx.get_optional_attr
            )
            return issubclass(kind, UnregisteredAttr) or find(kind.name) is kind

        return cls(stream.getvalue(), tuple(kind for kind in used if not is_known(kind)))

    def load(self) -> ModuleOp:
        members = defaultdict[str, tuple[list[Any], list[Any]]](lambda: ([], []))
        for kind in self.classes:
            ops, attributes = members[kind.name.partition(".")[0]]
            (ops if issubclass(kind, Operation) else attributes).append(kind)
        dialects = [Dialect(name, *kinds) for name, kinds in members.items()]
        return parse_unverified(new_context(True, dialects), self.text, "<pickle>")
