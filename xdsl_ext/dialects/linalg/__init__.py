"""The linalg dialect of MLIR 22, without the Winograd ops."""

from typing import cast

from xdsl.dialects.linalg import Linalg
from xdsl.dialects.linalg.ops import GenericOp, IndexOp, YieldOp
from xdsl.irdl import irdl_op_definition

from xdsl_ext.compat.amend import extend, graft
from xdsl_ext.dialects.linalg import generic, named
from xdsl_ext.dialects.linalg.attributes import (
    ElementwiseKind,
    ElementwiseKindAttr,
    TypeFn,
    TypeFnAttr,
)
from xdsl_ext.dialects.linalg.contractions import BatchReduceMatmulOp, ContractOp, MatmulOp
from xdsl_ext.dialects.linalg.elementwise import ElementwiseOp
from xdsl_ext.dialects.linalg.layout import BroadcastOp, TransposeOp
from xdsl_ext.dialects.linalg.map_reduce import MapOp, ReduceOp
from xdsl_ext.dialects.linalg.relayout import PackOp, UnpackOp
from xdsl_ext.dialects.linalg.softmax import SoftmaxOp
from xdsl_ext.dialects.linalg.table import MATMULS, ROWS, WINDOWED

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
    "PackOp",
    "ReduceOp",
    "SoftmaxOp",
    "TransposeOp",
    "TypeFn",
    "UnpackOp",
    "YieldOp",
]

_FAMILIES: dict[str, type[named.NamedOp]] = {
    **dict.fromkeys(MATMULS, MatmulOp),
    **dict.fromkeys(WINDOWED, named.WindowedOp),
    "batch_reduce_matmul": BatchReduceMatmulOp,
    "copy": named.CopyOp,
    "fill": named.FillOp,
    "quantized_matmul": named.QuantizedMatmulOp,
}

_STOCK = {op.name: op for op in Linalg.operations}


def _define(mnemonic: str) -> type[named.NamedOp]:
    name = f"linalg.{mnemonic}"
    op = type(
        mnemonic.title().replace("_", "") + "Op",
        (_FAMILIES.get(mnemonic, named.NamedOp),),
        {"name": name, "__doc__": ROWS[mnemonic], "__module__": __name__},
    )
    op = irdl_op_definition(cast(type[named.NamedOp], op))
    return graft(_STOCK[name])(op) if name in _STOCK else op


NAMED_OPS = {mnemonic: _define(mnemonic) for mnemonic in ROWS}
"""By name without the dialect: `NAMED_OPS["batch_matmul"]([a, b], [c])`."""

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
        PackOp,
        ReduceOp,
        SoftmaxOp,
        TransposeOp,
        UnpackOp,
        *NAMED_OPS.values(),
    ],
    [ElementwiseKindAttr, TypeFnAttr],
)
