"""The `affine-scalrep` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.driver.pipeline import Pass


@dataclass(frozen=True)
class AffineScalrep(Pass):
    """Keep in values the elements that affine loads and stores would pass through memory."""

    name = "affine-scalrep"

    def run(self, ctx: Context, module: ModuleOp) -> None:
        from xdsl_ext.rewrites.affine.scalars import replace_scalars  # It loads isl.

        replace_scalars(module, PatternRewriter(InsertPoint.at_end(module.body.block)))
