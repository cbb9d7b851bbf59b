"""How `xdsl-opt` reads and prints MLIR with this package: by its parser and its printer."""

from dataclasses import dataclass
from typing import IO
from weakref import WeakSet

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.frontend.mlir import MLIRFrontend
from xdsl.ir import Operation
from xdsl.syntax_printer import SyntaxPrinter
from xdsl.targets.mlir import MLIRTarget
from xdsl.traits import IsolatedFromAbove

from xdsl_ext.compat.amend import REPLACED
from xdsl_ext.compat.parser import MLIRParser
from xdsl_ext.compat.printer import MLIRPrinter

_left_generic = WeakSet[Operation]()
"""Ops that came in the only form in which xDSL has them, and so go out in it."""


class _Parser(MLIRParser):
    def _parse_generic_operation(self, op_type: type[Operation]) -> Operation:
        op = super()._parse_generic_operation(op_type)
        if REPLACED.get(op_type, op_type).print is Operation.print:
            _left_generic.add(op)
        return op


class _Printer(MLIRPrinter):
    def needs_generic_form(self, op: Operation) -> bool:
        return op in _left_generic or super().needs_generic_form(op)

    def print_op_with_default_format(self, op: Operation) -> None:
        """Number the values inside an op as xDSL does, which may take it for isolated."""
        stock = REPLACED.get(type(op))
        if not (stock and stock.has_trait(IsolatedFromAbove)) or op.has_trait(IsolatedFromAbove):
            return super().print_op_with_default_format(op)
        self.enter_scope()
        super().print_op_with_default_format(op)
        self.exit_scope()


class _ColorPrinter(SyntaxPrinter, _Printer):
    pass


@dataclass(frozen=True)
class Frontend(MLIRFrontend):
    def parse(self, ctx: Context, input: IO[bytes], input_name: str = "input") -> ModuleOp:
        parser = _Parser(ctx, input.read().decode("utf-8-sig"), input_name)
        return parser.parse_module(not self.no_implicit_module)


@dataclass(frozen=True)
class Target(MLIRTarget):
    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        printer = (_ColorPrinter if self.syntax_highlight else _Printer)(
            stream=output,
            print_generic_format=self.print_generic_format,
            print_properties_as_attributes=self.print_properties_as_attributes,
            print_debuginfo=self.print_debuginfo,
        )
        printer.print_op(module)
        printer.print_metadata(ctx.loaded_dialects)
        output.write("\n\n")
