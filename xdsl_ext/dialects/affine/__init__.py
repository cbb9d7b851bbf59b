"""xDSL's `affine`, with the ops that it lacks."""

from collections.abc import Sequence

from xdsl.dialects import affine
from xdsl.traits import NoMemoryEffect, RecursiveMemoryEffect

from xdsl_ext.compat.atomic_kind import AtomicKind
from xdsl_ext.compat.dialect import extend
from xdsl_ext.compat.ops.affine import bound_groups
from xdsl_ext.dialects.affine.indexing import (
    DelinearizeIndexOp,
    LinearizeIndexOp,
    MaxOp,
    map_folder,
)
from xdsl_ext.dialects.affine.transfers import DmaStartOp, DmaWaitOp, PrefetchOp
from xdsl_ext.dialects.interfaces import (
    AffineBound,
    Bounds,
    LoopLike,
    RunsOneRegion,
    SequentialLoop,
    attach,
)
from xdsl_ext.dialects.traits import APPLIES_MAP, MAY_TRAP, Reads, Writes

__all__ = [
    "DIALECT",
    "AtomicKind",
    "DelinearizeIndexOp",
    "DmaStartOp",
    "DmaWaitOp",
    "LinearizeIndexOp",
    "MaxOp",
    "PrefetchOp",
    "bound_groups",
]


class _ForLoop(SequentialLoop):
    def bounds(self, op: affine.ForOp) -> Sequence[Bounds]:
        lower = AffineBound(op.lowerBoundMap.data, op.lowerBoundOperands)
        upper = AffineBound(op.upperBoundMap.data, op.upperBoundOperands)
        return [Bounds(lower, upper, op.step.value.data)]


class _ParallelLoop(LoopLike):
    is_parallel = True


attach((affine.ApplyOp, affine.MinOp), NoMemoryEffect(), APPLIES_MAP, map_folder(min))
attach(affine.ForOp, RecursiveMemoryEffect(), _ForLoop())
attach(affine.IfOp, MAY_TRAP, RunsOneRegion())
attach((affine.LoadOp, affine.VectorLoadOp), Reads("memref"))
attach(affine.ParallelOp, RecursiveMemoryEffect(), _ParallelLoop())
attach((affine.StoreOp, affine.VectorStoreOp), Writes("memref"))

DIALECT = extend(
    affine.Affine,
    [DelinearizeIndexOp, DmaStartOp, DmaWaitOp, LinearizeIndexOp, MaxOp, PrefetchOp],
    [],
)
