"""The `affine-super-vectorize` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.driver.pipeline import Pass


@dataclass(frozen=True)
class AffineSuperVectorize(Pass):
    """Vectorise the innermost `affine.for` of each nest whose iterations are independent."""

    name = "affine-super-vectorize"

    virtual_vector_size: int = 8

    def __post_init__(self) -> None:
        if self.virtual_vector_size < 1:
            raise ValueError("virtual-vector-size must be positive")

    def run(self, ctx: Context, module: ModuleOp) -> None:
        from xdsl_ext.rewrites.vectorization.loops import vectorize_loops

        rewriter = PatternRewriter(InsertPoint.at_end(module.body.block))
        vectorize_loops(module, self.virtual_vector_size, rewriter)
