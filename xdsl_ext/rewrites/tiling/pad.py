"""Tiles of `tensor.pad`: the part of the source under the tile, padded to the tile's size."""

from collections.abc import Sequence

from xdsl.dialects import tensor
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Index, clamp, extents, read
from xdsl_ext.analysis.slices import Span
from xdsl_ext.dialects.mixed import as_shape, join, split
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.tiling.slices import take
from xdsl_ext.rewrites.tiling.tileable import Tile, Tileable, as_tileable, shift


@as_tileable.register(tensor.PadOp)
class TileablePad(Tileable):
    def __init__(self, op: tensor.PadOp) -> None:
        self.pad = op
        self.low = [read(entry) for entry in join(op.static_low, op.low)]
        self.high = [read(entry) for entry in join(op.static_high, op.high)]
        super().__init__(op, extents(op.result), ())

    def build(
        self, builder: IndexBuilder, tile: Tile, destinations: Sequence[SSAValue]
    ) -> Operation:
        inside = [Span(Index(0), size) for size in extents(self.pad.source)]
        low, high = list(self.low), list(self.high)
        for axis, span in tile.items():
            start, limit = span.offset - low[axis], inside[axis].size
            first, end = clamp(start, limit), clamp(start + span.size, limit)
            inside[axis] = Span(first, end - first)
            low[axis] = clamp(start * -1, span.size)
            high[axis] = span.size - low[axis] - (end - first)
        source = take(builder, self.pad.source, tuple(inside))
        static_low, lows = split([builder.mixed(amount) for amount in low])
        static_high, highs = split([builder.mixed(amount) for amount in high])
        shape = as_shape([builder.mixed(span.size) for span in self.written(0, tile)])
        whole = self.pad.result.type
        type = TensorType(whole.element_type, shape, whole.encoding)
        region, nofold = self.pad.region.clone(), self.pad.nofold
        op = tensor.PadOp(source, lows, highs, region, static_low, static_high, type, nofold)
        op.attributes |= self.pad.attributes
        builder.insert(op, self.pad.result.name_hint)
        inner = builder.at(InsertPoint.at_start(region.block))
        for axis, span in tile.items():
            shift(inner, region.block.args[axis], span.offset)
        return op
