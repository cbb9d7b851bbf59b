"""Tiles of `linalg.softmax`: any set of whole rows."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.aliasing import may_alias
from xdsl_ext.analysis.effects import is_buffer
from xdsl_ext.dialects.linalg import SoftmaxOp
from xdsl_ext.rewrites.indices import IndexBuilder, extents
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.slices import take
from xdsl_ext.rewrites.tiling.tileable import Cutting, Tile, Tileable, recreate


class TileableSoftmax(Tileable):
    def __init__(self, op: SoftmaxOp) -> None:
        super().__init__(op, extents(op.output), [op.output] if op.results else [])
        self.input, self.output, self.dimension = op.input, op.output, op.dimension.value.data

    @property
    def indivisible(self) -> Sequence[int]:
        return [self.dimension]

    def check(self, cutting: Cutting) -> None:
        super().check(cutting)
        distinct = is_buffer(self.output) and self.input is not self.output
        if cutting.sizes and distinct and may_alias(self.input, self.output):
            raise Refusal(self.op, "its output may overlap its input")

    def build(
        self, builder: IndexBuilder, tile: Tile, destinations: Sequence[SSAValue]
    ) -> Operation:
        box = self.written(0, tile)
        wholes = self.input, *(destinations or [self.output])
        parts = {whole: take(builder, whole, box) for whole in dict.fromkeys(wholes)}
        operands = [parts[whole] for whole in wholes]
        return builder.insert(recreate(self.op, operands, [parts[d] for d in destinations]))
