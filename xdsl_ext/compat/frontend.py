"""Gaps: `xdsl-opt` reads IR without positions, and shows a failed pass as a traceback."""

import sys
from dataclasses import dataclass
from functools import cache
from types import TracebackType
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.frontend.mlir import MLIRFrontend

from xdsl_ext.compat.parser import LocatingParser
from xdsl_ext.diagnostics import DiagnosticError


@dataclass(frozen=True)
class LocatingFrontend(MLIRFrontend):
    def parse(self, ctx: Context, input: IO[bytes], input_name: str = "input") -> ModuleOp:
        _print_diagnostics_plainly()
        parser = LocatingParser(ctx, input.read().decode("utf-8-sig"), input_name)
        return parser.parse_module(not self.no_implicit_module)


@cache
def _print_diagnostics_plainly() -> None:
    """Let an uncaught `DiagnosticError`, and nothing else, end the tool without a traceback."""
    previous = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, DiagnosticError):
            print(error, file=sys.stderr)
        else:
            previous(kind, error, trace)

    sys.excepthook = hook
