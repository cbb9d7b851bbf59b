"""The patterns behind the ops that fuse elementwise linalg ops."""

from xdsl.pattern_rewriter import RewritePattern

from xdsl_ext.dialects.transform.fusion import (
    EraseUnnecessaryInputsPatternsOp,
    FuseElementwiseOpsPatternsOp,
)
from xdsl_ext.rewrites.elementwise.group import Options
from xdsl_ext.rewrites.elementwise.patterns import all_patterns, input_patterns
from xdsl_ext.schedule.registry import pattern_set


@pattern_set(EraseUnnecessaryInputsPatternsOp)
def erase_unnecessary_inputs(op: EraseUnnecessaryInputsPatternsOp) -> list[RewritePattern]:
    return input_patterns()


@pattern_set(FuseElementwiseOpsPatternsOp)
def fuse_elementwise_ops(op: FuseElementwiseOpsPatternsOp) -> list[RewritePattern]:
    flags = op.fuse_named, op.multi_use, op.no_recompute
    return all_patterns(Options(*(flag is not None for flag in flags)))
