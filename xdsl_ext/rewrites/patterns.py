"""Applying the rewrite patterns and the lowerings of other packages."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern

from xdsl_ext.dialects import load_extensions
from xdsl_ext.dialects.extension import LOWERINGS
from xdsl_ext.rewrites.refusal import Refusal

MAX_REWRITES = 10_000
MAX_REWRITES_PER_OP = 100
"""A pattern that rewrites more often than both allow is taken never to stop."""


def apply_pattern(module: ModuleOp, pattern: RewritePattern) -> bool:
    """Apply it until it matches nowhere, and nothing else. Returns whether the module changed."""
    limit = max(MAX_REWRITES, MAX_REWRITES_PER_OP * sum(1 for _ in module.walk()))
    return PatternRewriteWalker(_Bounded(pattern, limit)).rewrite_module(module)


def apply_lowerings(module: ModuleOp) -> bool:
    load_extensions()
    return bool(LOWERINGS) and apply_pattern(module, _Lowerings())


class _Lowerings(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if lower := LOWERINGS.of(op):
            lower(op, rewriter)


@dataclass
class _Bounded(RewritePattern):
    """Counts the rewrites of a pattern, and gives each new op the location of the old one."""

    pattern: RewritePattern
    limit: int
    rewrites: int = 0

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        created: list[Operation] = []
        rewriter.operation_insertion_handler.append(created.append)
        self.pattern.match_and_rewrite(op, rewriter)
        rewriter.operation_insertion_handler.pop()
        for new in (inner for each in created for inner in each.walk()):
            if isinstance(new.location, UnknownLoc):
                new.location = op.location
        self.rewrites += rewriter.has_done_action
        if self.rewrites > self.limit:
            raise Refusal(op, f"the pattern still matches after {self.limit:,} rewrites")
