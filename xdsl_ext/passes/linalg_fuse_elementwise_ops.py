"""The `linalg-fuse-elementwise-ops` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.diagnostics import emit
from xdsl_ext.driver.pipeline import Pass
from xdsl_ext.rewrites.cleanup.greedy import apply_greedily
from xdsl_ext.rewrites.elementwise.bypass import resolve_dim
from xdsl_ext.rewrites.elementwise.group import Options
from xdsl_ext.rewrites.elementwise.patterns import Simplify, all_patterns, explain, fusion_patterns


@dataclass(frozen=True)
class LinalgFuseElementwiseOps(Pass):
    """Compute elementwise linalg ops on tensors inside the ops that read them."""

    name = "linalg-fuse-elementwise-ops"

    fuse_named: bool = False
    multi_use: bool = False
    remarks: bool = False
    no_recompute: bool = False

    def run(self, ctx: Context, module: ModuleOp) -> None:
        options = Options(self.fuse_named, self.multi_use, self.no_recompute)
        rewriter = PatternRewriter(InsertPoint.at_end(module.body.block))
        if any(op.name == "tensor.dim" for op in module.walk()):
            # Bottom-up, each size along a chain would hand all its users on to the one before.
            apply_greedily(module, [Simplify(resolve_dim)], rewriter)
        # Neighbours are fused first, because a reshape that moves may come between them.
        for patterns in (fusion_patterns(options), all_patterns(options)):
            apply_greedily(module, patterns, rewriter, bottom_up=True)
        if self.remarks:
            for remark in explain(module, options):
                emit(remark)
