"""xDSL's `tensor`, with the ops that it lacks.

xDSL calls most of its ops pure, though they fail on an index or a size that is out of range. Their
models say so.
"""

from xdsl.dialects import tensor

from xdsl_ext.compat.amend import extend
from xdsl_ext.dialects.tensor.access import (
    GatherOp,
    ParallelInsertSliceOp,
    ScatterOp,
    extract_slice,
    insert_slice,
)
from xdsl_ext.dialects.tensor.creation import GenerateOp
from xdsl_ext.dialects.tensor.shaping import BitcastOp, RankOp

__all__ = [
    "DIALECT",
    "BitcastOp",
    "GatherOp",
    "GenerateOp",
    "ParallelInsertSliceOp",
    "RankOp",
    "ScatterOp",
    "extract_slice",
    "insert_slice",
]

DIALECT = extend(
    tensor.Tensor, [BitcastOp, GatherOp, GenerateOp, ParallelInsertSliceOp, RankOp, ScatterOp]
)
