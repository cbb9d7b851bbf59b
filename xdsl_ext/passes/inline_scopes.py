"""The `inline-scopes` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.dialects.scf import ScopeOp
from xdsl_ext.driver.pipeline import Pass
from xdsl_ext.rewrites.scopes import inline_scope


@dataclass(frozen=True)
class InlineScopes(Pass):
    """Replace each `scf.scope` by its body, so that stock MLIR can read the module."""

    name = "inline-scopes"

    def run(self, ctx: Context, module: ModuleOp) -> None:
        for scope in [op for op in module.walk() if isinstance(op, ScopeOp)]:
            inline_scope(scope, PatternRewriter(scope))
