"""An op class for each row of the table."""

from typing import cast

from xdsl.dialects.linalg import Linalg
from xdsl.irdl import irdl_op_definition

from xdsl_ext.compat.amend import graft
from xdsl_ext.dialects.linalg import named
from xdsl_ext.dialects.linalg.contractions import BatchReduceMatmulOp, MatmulOp
from xdsl_ext.dialects.linalg.table import MATMULS, ROWS, WINDOWED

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
