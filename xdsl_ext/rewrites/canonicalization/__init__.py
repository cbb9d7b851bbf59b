"""Canonicalisation: the folders of all ops, and the patterns that this package's modules register.

A pattern keeps every value. It may drop a check that could only fail, such as that of a cast.
"""

from collections.abc import Sequence
from importlib import import_module

from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from xdsl_ext.dialects import NAMES
from xdsl_ext.rewrites.canonicalization.patterns import CANONICAL, declared_patterns
from xdsl_ext.rewrites.cleanup.cse import merge_common_ops
from xdsl_ext.rewrites.cleanup.greedy import apply_greedily

for _module in (
    "arith",
    "shaped",
    "slices",
    "tensor",
    "memref",
    "linalg",
    "relayout",
    "loops",
    "scf",
    "affine",
    "cf",
    "vector",
    "transfers",
):
    import_module(f"{__name__}.{_module}")


class _OtherDialects(RewritePattern):
    """An op of a dialect that this package does not define brings its own patterns."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        for pattern in declared_patterns(type(op)):
            if not rewriter.has_done_action and op.dialect_name() not in NAMES:
                pattern.match_and_rewrite(op, rewriter)


PATTERNS = (CANONICAL, _OtherDialects())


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
