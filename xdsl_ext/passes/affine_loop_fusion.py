"""The `affine-loop-fusion` pass."""

from dataclasses import dataclass, fields
from math import inf
from typing import Literal, Self

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.arg_spec import ArgSpec

from xdsl_ext.diagnostics import Severity, emit
from xdsl_ext.passes.base import Pass

# The ways in which MLIR lets a flag be set, where xDSL knows only `=true` and `=false`.
_FLAGS = {(): True, (1,): True, ("True",): True, ("TRUE",): True}
_FLAGS |= {(0,): False, ("False",): False, ("FALSE",): False}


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

    @classmethod
    def from_spec(cls, spec: ArgSpec) -> Self:
        options = dict(spec.normalize_parameter_names().parameters)
        for flag in (field.name for field in fields(cls) if field.type is bool):
            if flag in options and options[flag] in _FLAGS:
                options[flag] = (_FLAGS[options[flag]],)
        return super().from_spec(ArgSpec(spec.name, options))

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
