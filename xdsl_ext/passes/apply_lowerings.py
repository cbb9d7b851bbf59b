"""The `apply-lowerings` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.driver.pipeline import Pass
from xdsl_ext.rewrites.patterns import apply_lowerings


@dataclass(frozen=True)
class ApplyLowerings(Pass):
    """Lower the ops of other packages as the native engine does."""

    name = "apply-lowerings"

    def run(self, ctx: Context, module: ModuleOp) -> None:
        apply_lowerings(module)
