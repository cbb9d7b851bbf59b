"""Dropping the results of an `affine.min` or `affine.max` that never decide it."""

from xdsl.dialects import affine
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index, at_most
from xdsl_ext.analysis.indices.algebra import combine
from xdsl_ext.analysis.indices.multiples import known_divisor
from xdsl_ext.analysis.indices.reading import results_of
from xdsl_ext.dialects.affine import MaxOp
from xdsl_ext.rewrites.indices import IndexBuilder


def simplify_extreme(op: affine.MinOp | MaxOp, rewriter: PatternRewriter) -> bool:
    """Returns whether the op was replaced."""
    sign, results = -1 if isinstance(op, MaxOp) else 1, results_of(op.map.data, op.operands)
    kept = list(dict.fromkeys(results))
    for result in list(kept):
        if any(_is_nonnegative((result - other) * sign) for other in kept if other != result):
            kept.remove(result)
    if len(kept) == len(results) > 1:
        return False
    extreme = combine("max" if sign < 0 else "min", *kept)
    rewriter.replace(op, (), [IndexBuilder.before(op, rewriter).value(extreme)])
    return True


def _is_nonnegative(index: Index) -> bool:
    """A multiple of 32 that is above -32 is at least 0."""
    return at_most(0, index + max(known_divisor(index) - 1, 0))
