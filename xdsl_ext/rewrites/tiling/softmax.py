"""Tiles of `linalg.softmax`: any set of whole rows."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.effects import is_buffer
from xdsl_ext.analysis.indices import extents
from xdsl_ext.analysis.memory import Memory
from xdsl_ext.dialects.linalg import SoftmaxOp
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.slices import take
from xdsl_ext.rewrites.tiling.tileable import Tile, Tileable, TileOrder, as_tileable, recreate


@as_tileable.register(SoftmaxOp)
class TileableSoftmax(Tileable):
    def __init__(self, op: SoftmaxOp) -> None:
        super().__init__(op, extents(op.output), [op.output] if op.results else [])
        self.input, self.output, self.dimension = op.input, op.output, op.dimension.value.data

    @property
    def indivisible(self) -> Sequence[int]:
        return [self.dimension]

    def check(self, order: TileOrder, memory: Memory) -> None:
        super().check(order, memory)
        if not (order.sizes and is_buffer(self.output)):
            return
        if not memory.assume_injective(self.output):
            raise Refusal(self.op, "the elements of its output may overlap")
        in_place = self.input is self.output
        if not in_place and not memory.assume_disjoint(self.input, self.output):
            raise Refusal(self.op, "its output may overlap its input")

    def build(
        self, builder: IndexBuilder, tile: Tile, destinations: Sequence[SSAValue]
    ) -> Operation:
        box = self.written(0, tile)
        wholes = self.input, *(destinations or [self.output])
        parts = {whole: take(builder, whole, box) for whole in dict.fromkeys(wholes)}
        return builder.insert(recreate(self.op, [parts[whole] for whole in wholes]))
