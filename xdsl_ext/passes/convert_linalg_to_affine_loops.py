"""The `convert-linalg-to-affine-loops` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.driver.pipeline import Pass


@dataclass(frozen=True)
class ConvertLinalgToAffineLoops(Pass):
    """Turn each structured op on memrefs into `affine.for` loops, or `scf.for` where it must."""

    name = "convert-linalg-to-affine-loops"

    def run(self, ctx: Context, module: ModuleOp) -> None:
        from xdsl_ext.rewrites.linalg_to_loops import lower_linalg_to_loops

        rewriter = PatternRewriter(InsertPoint.at_end(module.body.block))
        lower_linalg_to_loops(module, rewriter, as_affine=True)
