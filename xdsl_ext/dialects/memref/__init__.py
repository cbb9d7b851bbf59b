"""xDSL's `memref`, with the ops that it lacks."""

from xdsl.dialects import memref

from xdsl_ext.compat.amend import extend
from xdsl_ext.dialects.memref.access import AtomicYieldOp, GenericAtomicRMWOp, PrefetchOp
from xdsl_ext.dialects.memref.allocation import ReallocOp
from xdsl_ext.dialects.memref.views import DistinctObjectsOp, ReshapeOp, TransposeOp

__all__ = [
    "DIALECT",
    "AtomicYieldOp",
    "DistinctObjectsOp",
    "GenericAtomicRMWOp",
    "PrefetchOp",
    "ReallocOp",
    "ReshapeOp",
    "TransposeOp",
]

DIALECT = extend(
    memref.MemRef,
    [
        AtomicYieldOp,
        DistinctObjectsOp,
        GenericAtomicRMWOp,
        PrefetchOp,
        ReallocOp,
        ReshapeOp,
        TransposeOp,
    ],
)
