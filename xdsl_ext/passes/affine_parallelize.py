"""The `affine-parallelize` pass."""

from dataclasses import dataclass
from math import inf

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.diagnostics import Severity, emit
from xdsl_ext.driver.pipeline import Pass


@dataclass(frozen=True)
class AffineParallelize(Pass):
    """Turn each `affine.for` that carries no dependence into an `affine.parallel`."""

    name = "affine-parallelize"

    max_nested: int | None = None
    remarks: bool = False

    def run(self, ctx: Context, module: ModuleOp) -> None:
        from xdsl_ext.rewrites.affine.drivers import parallelize_loops  # It loads isl.

        refusals = parallelize_loops(module, inf if self.max_nested is None else self.max_nested)
        for refusal in refusals if self.remarks else ():
            emit(refusal.diagnostic(Severity.REMARK, "not parallel: "))
