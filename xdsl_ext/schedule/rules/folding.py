"""The patterns that fold away sizes of 1, views and slices, by the op that stands for them."""

from collections.abc import Sequence

from xdsl.dialects import affine, memref, tensor
from xdsl.pattern_rewriter import RewritePattern

from xdsl_ext.dialects.affine import MaxOp
from xdsl_ext.dialects.transform import folding_patterns as sets
from xdsl_ext.dialects.transform.cleanup import PatternsOp
from xdsl_ext.rewrites import aliases, unit_dims
from xdsl_ext.rewrites.canonicalization import PATTERNS
from xdsl_ext.rewrites.canonicalization.patterns import CANONICAL, PatternSet
from xdsl_ext.rewrites.canonicalization.tensor import FoldEmpty
from xdsl_ext.rewrites.vectorization.transfers import FOLD_SLICES
from xdsl_ext.schedule.registry import pattern_set


def _canonical(*classes: type) -> RewritePattern:
    patterns = PatternSet()
    patterns.on(*classes)(CANONICAL.match_and_rewrite)
    return patterns


_SIZES = _canonical(tensor.DimOp, memref.DimOp)
_RESHAPES = _canonical(tensor.CollapseShapeOp, tensor.ExpandShapeOp)
_SETS: dict[type[PatternsOp], Sequence[RewritePattern]] = {
    sets.FoldMemrefAliasesOp: [aliases.FOLD_VIEWS],
    sets.FoldSubsetsOp: [aliases.MERGE_SLICES, FOLD_SLICES],
    sets.ForLoopCanonicalizationOp: [_canonical(affine.MinOp, MaxOp), _SIZES],
    sets.MergeSlicesOp: [aliases.MERGE_SLICES],
    sets.ResolveDimsOp: [_SIZES],
    sets.TilingCanonicalizationOp: PATTERNS,
    sets.UnitDimsViaReshapesOp: [unit_dims.VIA_RESHAPES, _RESHAPES, FoldEmpty(), _SIZES],
    sets.UnitDimsViaSlicesOp: [unit_dims.VIA_SLICES, FoldEmpty(), _SIZES],
}

for _op_type in _SETS:
    pattern_set(_op_type)(lambda op: _SETS[type(op)])
