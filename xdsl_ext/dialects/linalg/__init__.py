"""The linalg dialect of MLIR 22, without the packing and Winograd ops."""

from xdsl.dialects.linalg import Linalg
from xdsl.dialects.linalg.ops import GenericOp, IndexOp, YieldOp

from xdsl_ext.compat.dialect import extend
from xdsl_ext.dialects.linalg import generic
from xdsl_ext.dialects.linalg.attributes import (
    ElementwiseKind,
    ElementwiseKindAttr,
    TypeFn,
    TypeFnAttr,
)
from xdsl_ext.dialects.linalg.catalogue import NAMED_OPS
from xdsl_ext.dialects.linalg.contractions import ContractOp
from xdsl_ext.dialects.linalg.elementwise import ElementwiseOp
from xdsl_ext.dialects.linalg.layout import BroadcastOp, TransposeOp
from xdsl_ext.dialects.linalg.map_reduce import MapOp, ReduceOp
from xdsl_ext.dialects.linalg.softmax import SoftmaxOp

__all__ = [
    "DIALECT",
    "NAMED_OPS",
    "BroadcastOp",
    "ContractOp",
    "ElementwiseKind",
    "ElementwiseOp",
    "GenericOp",
    "IndexOp",
    "MapOp",
    "ReduceOp",
    "SoftmaxOp",
    "TransposeOp",
    "TypeFn",
    "YieldOp",
]

DIALECT = extend(
    Linalg,
    [
        generic.GenericOp,
        generic.IndexOp,
        generic.YieldOp,
        BroadcastOp,
        ContractOp,
        ElementwiseOp,
        MapOp,
        ReduceOp,
        SoftmaxOp,
        TransposeOp,
        *NAMED_OPS.values(),
    ],
    [ElementwiseKindAttr, TypeFnAttr],
)
