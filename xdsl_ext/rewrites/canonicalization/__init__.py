"""Canonicalisation: the folders of all ops, and the patterns that this package's modules register.

A pattern keeps every value. It may drop a check that could only fail, such as that of a cast.
"""

from collections.abc import Sequence

from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from xdsl_ext.rewrites.canonicalization import tensor  # noqa: F401
from xdsl_ext.rewrites.canonicalization.patterns import CANONICAL
from xdsl_ext.rewrites.cleanup.canonicalization import Declared, TrivialLoop
from xdsl_ext.rewrites.cleanup.cse import merge_common_ops
from xdsl_ext.rewrites.cleanup.greedy import apply_greedily

PATTERNS = (CANONICAL, Declared(), TrivialLoop())


def canonicalize(
    root: Operation,
    rewriter: PatternRewriter | None = None,
    patterns: Sequence[RewritePattern] = (),
    *,
    cse: bool = False,
) -> None:
    """Simplify the ops inside `root`, with these `patterns` too, until nothing changes."""
    rewriter = rewriter or PatternRewriter(InsertPoint.at_end(Block()))
    apply_greedily(root, [*patterns, *PATTERNS], rewriter)
    while cse and merge_common_ops(root, rewriter):
        apply_greedily(root, [*patterns, *PATTERNS], rewriter)
