"""xDSL's `scf`, with `forall` and `scope`."""

from collections.abc import Iterator, Sequence

from xdsl.dialects import scf
from xdsl.traits import RecursiveMemoryEffect

from xdsl_ext.compat.dialect import extend
from xdsl_ext.compat.ops.scf import allow_yield_in
from xdsl_ext.dialects.interfaces import (
    Bounds,
    Branch,
    LoopLike,
    RegionBranch,
    RunsOneRegion,
    SequentialLoop,
    attach,
)
from xdsl_ext.dialects.scf.forall import ForallOp, InParallelOp
from xdsl_ext.dialects.scf.scope import ScopeOp

__all__ = ["DIALECT", "ForallOp", "InParallelOp", "ScopeOp"]


class _ForLoop(SequentialLoop):
    def bounds(self, op: scf.ForOp) -> Sequence[Bounds] | None:
        return None if "unsignedCmp" in op.properties else [Bounds(op.lb, op.ub, op.step)]


class _ParallelLoop(LoopLike):
    is_parallel = True

    def bounds(self, op: scf.ParallelOp) -> Sequence[Bounds]:
        return list(map(Bounds, op.lowerBound, op.upperBound, op.step))


class _WhileLoop(LoopLike, RegionBranch):
    def branches(self, op: scf.WhileOp) -> Iterator[Branch]:
        before, after = op.before_region.block, op.after_region.block
        assert before.last_op is not None and after.last_op is not None
        for source in (op, after.last_op):
            yield Branch(source, range(len(source.operands)), before.args)
        for targets in (after.args, op.results):
            yield Branch(before.last_op, range(1, 1 + len(targets)), targets)


attach(scf.ExecuteRegionOp, RecursiveMemoryEffect(), RunsOneRegion())
attach(scf.ForOp, _ForLoop())
attach((scf.IfOp, scf.IndexSwitchOp), RunsOneRegion())
attach(scf.ParallelOp, _ParallelLoop())
attach(scf.WhileOp, _WhileLoop())

allow_yield_in(ScopeOp)

DIALECT = extend(scf.Scf, [ForallOp, InParallelOp, ScopeOp], [])
