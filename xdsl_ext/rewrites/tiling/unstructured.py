"""Tiles of the ops that have no indexing maps: `tensor.pad` and `linalg.softmax`."""

from collections.abc import Sequence

from xdsl.dialects import tensor
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.effects import is_buffer
from xdsl_ext.analysis.indices import Index, clamp, extents, read
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.slices import Span
from xdsl_ext.dialects.linalg import SoftmaxOp
from xdsl_ext.dialects.mixed import as_shape, join, split
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.tileable import (
    Tile,
    Tileable,
    TileOrder,
    as_tileable,
    extract_box,
    recreate,
    shift,
)


@as_tileable.register(tensor.PadOp)
class TileablePad(Tileable):
    """A tile is the part of the source under it, padded to its size."""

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
        source = extract_box(builder, self.pad.source, tuple(inside))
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


@as_tileable.register(SoftmaxOp)
class TileableSoftmax(Tileable):
    """A tile is any set of whole rows."""

    def __init__(self, op: SoftmaxOp) -> None:
        super().__init__(op, extents(op.output), [op.output] if op.results else [])
        self.input, self.output, self.dimension = op.input, op.output, op.dimension.value.data

    @property
    def indivisible(self) -> Sequence[int]:
        return [self.dimension]

    def loops_along(self, operand: int) -> Sequence[int | None]:
        return self.loops_of(0)

    def check(self, order: TileOrder, memory: MemoryAnalysis) -> None:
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
        parts = {whole: extract_box(builder, whole, box) for whole in dict.fromkeys(wholes)}
        return builder.insert(recreate(self.op, [parts[whole] for whole in wholes]))
