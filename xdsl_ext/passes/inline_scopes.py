"""The `inline-scopes` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.diagnostics import DiagnosticError
from xdsl_ext.dialects.scf import ScopeOp
from xdsl_ext.passes.base import Pass
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.scopes import inline_scope


@dataclass(frozen=True)
class InlineScopes(Pass):
    """Replace each `scf.scope` by its body, so that stock MLIR can read the module."""

    name = "inline-scopes"

    def run(self, ctx: Context, module: ModuleOp) -> None:
        for scope in [op for op in module.walk() if isinstance(op, ScopeOp)]:
            try:
                inline_scope(scope, PatternRewriter(scope))
            except Refusal as refusal:
                raise DiagnosticError(refusal.diagnostic()) from None
