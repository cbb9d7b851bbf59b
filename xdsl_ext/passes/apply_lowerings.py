"""The `apply-lowerings` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.diagnostics import DiagnosticError
from xdsl_ext.passes.base import Pass
from xdsl_ext.rewrites.patterns import apply_lowerings
from xdsl_ext.rewrites.refusal import Refusal


@dataclass(frozen=True)
class ApplyLowerings(Pass):
    """Lower the ops of other packages as the native engine does."""

    name = "apply-lowerings"

    def run(self, ctx: Context, module: ModuleOp) -> None:
        try:
            apply_lowerings(module)
        except Refusal as refusal:
            raise DiagnosticError(refusal.diagnostic()) from None
