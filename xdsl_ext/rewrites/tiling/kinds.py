"""The kinds of op that can be tiled."""

from xdsl.dialects import tensor
from xdsl.ir import Operation

from xdsl_ext.dialects.linalg import SoftmaxOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.rewrites.tiling.pad import TileablePad
from xdsl_ext.rewrites.tiling.softmax import TileableSoftmax
from xdsl_ext.rewrites.tiling.structured import TileableStructured
from xdsl_ext.rewrites.tiling.tileable import Tileable


def as_tileable(op: Operation) -> Tileable | None:
    """A view of `op` as it is now; it goes stale when the op's operands change."""
    if (model := Structured.of(op)) is not None:
        return TileableStructured(model)
    if isinstance(op, tensor.PadOp):
        return TileablePad(op)
    return TileableSoftmax(op) if isinstance(op, SoftmaxOp) else None
