"""The patterns behind `transform.apply_patterns.canonicalization`."""

from collections.abc import Sequence
from functools import cache

from xdsl.dialects.builtin import ShapedType
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.traits import HasCanonicalizationPatternsTrait
from xdsl.transforms.canonicalization_patterns import arith, cf, memref, scf

from xdsl_ext.analysis.loops import Loop
from xdsl_ext.rewrites.loops.inline import promote_if_one_iteration

_LEFT_OUT = (
    # These change results, within what the fast-math flags allow.
    arith.FoldConstsByReassociation,
    arith.SelectFoldCmpfPattern,
    # These never finish on a cycle of empty blocks.
    cf.SimplifyPassThroughBr,
    cf.SimplifyPassThroughCondBranch,
    cf.SimplifyPassThroughSwitch,
    # This may give the new view another layout.
    memref.MemRefSubviewOfSubviewFolding,
    # `TrivialLoop` and the driver do the work of these.
    scf.RehoistConstInLoops,
    scf.SimplifyTrivialLoops,
)


@cache
def _declared(op_type: type[Operation]) -> Sequence[RewritePattern]:
    traits = op_type.get_traits_of_type(HasCanonicalizationPatternsTrait)
    patterns = (pattern for trait in traits for pattern in trait.get_patterns(op_type))
    return [pattern for pattern in patterns if not isinstance(pattern, _LEFT_OUT)]


class Declared(RewritePattern):
    """The patterns that an op's own definition lists, in xDSL or in a plugin."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if op.name == "arith.cmpi" and isinstance(op.results[0].type, ShapedType):
            return  # xDSL would replace it by a scalar.
        for pattern in _declared(type(op)):
            if not rewriter.has_done_action:
                pattern.match_and_rewrite(op, rewriter)


class TrivialLoop(RewritePattern):
    """Removes a loop that runs once, or not at all."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if loop := Loop.of(op):
            if any(range.trips == 0 for range in loop.ranges):
                rewriter.replace(op, (), loop.inits)
            else:
                promote_if_one_iteration(loop, rewriter)
