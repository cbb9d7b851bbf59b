"""The `inline` pass."""

from dataclasses import dataclass
from math import inf

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.diagnostics import Severity, emit
from xdsl_ext.driver.pipeline import Pass
from xdsl_ext.rewrites.inlining import inline_calls


@dataclass(frozen=True)
class Inline(Pass):
    """Replace calls by the bodies of their functions, and erase the private ones left unused."""

    name = "inline"

    inlining_threshold: int | None = None
    remarks: bool = False

    def run(self, ctx: Context, module: ModuleOp) -> None:
        percent = self.inlining_threshold
        refusals = inline_calls(module, inf if percent is None else percent / 100)
        for refusal in refusals if self.remarks else ():
            emit(refusal.diagnostic(Severity.REMARK, "not inlined: "))
