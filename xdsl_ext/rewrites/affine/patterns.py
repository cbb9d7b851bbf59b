"""The patterns that fuse every nest of a module, and then shrink the temporaries between them."""

from dataclasses import dataclass, field

from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern

from xdsl_ext.analysis.affine_values import band
from xdsl_ext.analysis.effects import WRITE
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.polyhedral.search import Policy
from xdsl_ext.rewrites.affine.generation import fuse
from xdsl_ext.rewrites.affine.planning import Plan, plan_fusion
from xdsl_ext.rewrites.affine.shrinking import plan_shrinking, shrink
from xdsl_ext.rewrites.refusal import Refusal


@dataclass(frozen=True)
class FuseNests(RewritePattern):
    """Fuse a nest with all those before it that can join. The loops inside meet it again."""

    memory: MemoryAnalysis
    policy: Policy
    refusals: dict[Operation, list[Refusal]] = field(default_factory=dict[Operation, list[Refusal]])
    """From the latest attempt on each nest."""
    written: set[object] = field(default_factory=set[object])
    """The ops that define the buffers that fused nests write."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not band(op):
            return
        plan = plan_fusion(op, self.memory, self.policy)
        if not isinstance(plan, Plan):
            self.refusals[op] = plan
            return
        for body in plan.fused.bodies:
            for effect in self.memory.effects(body.op):
                if effect.kind is WRITE and effect.target is not None:
                    self.written.add(effect.target.owner)
        fuse(plan, rewriter)


@dataclass(frozen=True)
class ShrinkTemporaries(RewritePattern):
    """This comes after all fusion, because reusing a cell adds dependences."""

    memory: MemoryAnalysis
    allocations: set[object]
    order: dict[Operation, int]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if (
            isinstance(op, memref.AllocOp | memref.AllocaOp)
            and op in self.allocations
            and self.memory.is_temporary(op.memref)
            and (plan := plan_shrinking(op, self.memory, self.order))
        ):
            shrink(plan, rewriter)


def fuse_loops(module: ModuleOp, policy: Policy, distinct_arguments: bool) -> list[Refusal]:
    """Returns the reasons why the nests that remain were not fused, in program order."""
    memory = MemoryAnalysis(module, may_assume=distinct_arguments)
    fusing = FuseNests(memory, policy)
    # In reverse, a consumer is matched before its producers, and a nest before the loops in it.
    PatternRewriteWalker(fusing, walk_reverse=True).rewrite_module(module)
    order = {op: position for position, op in enumerate(module.walk())}
    shrinking = ShrinkTemporaries(memory, fusing.written, order)
    PatternRewriteWalker(shrinking, apply_recursively=False).rewrite_module(module)
    return [refusal for op in order for refusal in fusing.refusals.get(op, ())]
