"""The `affine-loop-unroll-jam` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.diagnostics import Severity, emit
from xdsl_ext.driver.pipeline import Pass


@dataclass(frozen=True)
class AffineLoopUnrollJam(Pass):
    """Unroll the outermost loop of each affine nest, and let the copies share the inner loops."""

    name = "affine-loop-unroll-jam"

    unroll_jam_factor: int = 4
    remarks: bool = False

    def __post_init__(self) -> None:
        if self.unroll_jam_factor < 1:
            raise ValueError("unroll-jam-factor must be positive")

    def run(self, ctx: Context, module: ModuleOp) -> None:
        from xdsl_ext.rewrites.affine.drivers import jam_nests  # It loads isl.

        refusals = jam_nests(module, self.unroll_jam_factor)
        for refusal in refusals if self.remarks else ():
            emit(refusal.diagnostic(Severity.REMARK))
