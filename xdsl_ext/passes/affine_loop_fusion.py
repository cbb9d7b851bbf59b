"""The `affine-loop-fusion` pass."""

from dataclasses import dataclass
from math import inf
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.diagnostics import Severity, emit
from xdsl_ext.driver.pipeline import Pass


@dataclass(frozen=True)
class AffineLoopFusion(Pass):
    """Fuse affine loop nests wherever every dependence keeps its order."""

    name = "affine-loop-fusion"

    mode: Literal["greedy", "producer", "sibling"] = "greedy"
    maximal: bool = False
    compute_tolerance: float | int = 0.3
    remarks: bool = False
    assume_distinct_arguments: bool = True

    def __post_init__(self) -> None:
        if not self.compute_tolerance >= 0:
            raise ValueError("compute-tolerance cannot be negative")

    def run(self, ctx: Context, module: ModuleOp) -> None:
        # These load isl, which listing the passes should not wait for.
        from xdsl_ext.analysis.polyhedral.cost import Tolerance
        from xdsl_ext.analysis.polyhedral.search import Policy
        from xdsl_ext.rewrites.affine.patterns import fuse_loops

        tolerance = Tolerance(inf if self.maximal else self.compute_tolerance, strides=self.maximal)
        policy = Policy(self.mode != "sibling", self.mode != "producer", tolerance)
        refusals = fuse_loops(module, policy, self.assume_distinct_arguments)
        for refusal in refusals if self.remarks else ():
            emit(refusal.diagnostic(Severity.REMARK, "not fused: "))
