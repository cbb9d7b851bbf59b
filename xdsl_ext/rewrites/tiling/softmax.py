"""Tiles of `linalg.softmax`: any set of whole rows."""

from collections.abc import Sequence
from functools import cached_property

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.aliasing import may_alias
from xdsl_ext.analysis.effects import is_buffer
from xdsl_ext.rewrites.indices import Index, IndexBuilder, extents
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.slices import take
from xdsl_ext.rewrites.tiling.tileable import Cutting, Tile, Tileable, recreate


class TileableSoftmax(Tileable):
    def __init__(self, op: Operation) -> None:
        self.op = op
        self.input, self.output = op.operands

    @cached_property
    def extents(self) -> Sequence[Index]:
        return extents(self.output)

    @property
    def destinations(self) -> Sequence[SSAValue]:
        return [self.output] if self.op.results else []

    @property
    def indivisible(self) -> Sequence[int]:
        dimension = self.op.properties["dimension"]
        assert isinstance(dimension, IntegerAttr)
        return [dimension.value.data]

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
