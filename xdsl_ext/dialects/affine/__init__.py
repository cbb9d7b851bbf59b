"""xDSL's `affine`, with the ops that it lacks."""

from xdsl.dialects import affine

from xdsl_ext.compat.amend import extend
from xdsl_ext.dialects.affine.control import bound_groups
from xdsl_ext.dialects.affine.indexing import DelinearizeIndexOp, LinearizeIndexOp, MaxOp
from xdsl_ext.dialects.affine.transfers import DmaStartOp, DmaWaitOp, PrefetchOp

__all__ = [
    "DIALECT",
    "DelinearizeIndexOp",
    "DmaStartOp",
    "DmaWaitOp",
    "LinearizeIndexOp",
    "MaxOp",
    "PrefetchOp",
    "bound_groups",
]

DIALECT = extend(
    affine.Affine,
    [DelinearizeIndexOp, DmaStartOp, DmaWaitOp, LinearizeIndexOp, MaxOp, PrefetchOp],
    [],
)
