"""Tiles of `linalg.pack` and `linalg.unpack`. A *block* is one of the op's own inner tiles."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.indices import Index, at_most, clamp, extent, extents, minimum, read
from xdsl_ext.analysis.indices.multiples import is_multiple
from xdsl_ext.analysis.slices import ONE, ZERO, Box, Span
from xdsl_ext.dialects.linalg import PackOp, UnpackOp
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reshapes import Axis, cast, empty
from xdsl_ext.rewrites.tiling.tileable import Tile, Tileable, as_tileable, extract_box


def _on_blocks(
    builder: IndexBuilder, op: PackOp | UnpackOp, unpacked: SSAValue, packed: SSAValue, box: Box
) -> PackOp | UnpackOp:
    """A copy of the op between a tensor and a box of `packed`, whose blocks may be smaller."""
    rank, part = op.layout.rank, extract_box(builder, packed, box)
    layout = replace(op.layout, tiles=tuple(builder.mixed(span.size) for span in box[rank:]))
    if not layout.fits(shape_of(unpacked), shape_of(part), op.may_be_ragged):
        # Sizes that are constant only in a tile may show blocks of nothing but padding.
        unpacked = cast(builder, unpacked, [DYNAMIC_INDEX] * rank)
    return builder.insert(op.on(unpacked, part, layout), op.result.name_hint)


def _static_block(op: PackOp | UnpackOp, axis: int) -> int | None:
    """The length of the blocks along an axis, if none of them can be all padding."""
    layout = op.layout
    block, count = read(layout.tile_of.get(axis, 1)), extent(op.packed, layout.outer.index(axis))
    is_tight = axis not in layout.inner or extent(op.unpacked, axis).ceildiv(block) == count
    return block.static if is_tight else None


@as_tileable.register(PackOp)
class TileablePack(Tileable):
    """Its loops are the outer axes, so a tile is a set of whole blocks."""

    def __init__(self, op: PackOp) -> None:
        self.pack, self.layout = op, op.layout
        super().__init__(op, extents(op.dest)[: self.layout.rank], [op.dest])

    def written(self, result: int, tile: Tile) -> Box:
        blocks = (Span(ZERO, read(size)) for size in self.layout.tiles)
        return (*super().written(result, tile), *blocks)

    def loops_of(self, result: int) -> Sequence[int | None]:
        return [*super().loops_of(result), *[None] * len(self.layout.inner)]

    def reading(self, operand: int, axis: int, span: Span) -> tuple[int, Span] | None:
        block = _static_block(self.pack, axis) if operand == 0 else None
        if block is None or not is_multiple(span.offset, block):
            return None
        return self.layout.outer.index(axis), Span(span.offset // block, span.size.ceildiv(block))

    def build(
        self, builder: IndexBuilder, tile: Tile, destinations: Sequence[SSAValue]
    ) -> Operation:
        op, layout = self.pack, self.layout
        box = [Span(ZERO, size) for size in extents(op.source)]
        for loop, span in tile.items():
            axis = layout.outer[loop]
            block, size = read(layout.tile_of.get(axis, 1)), box[axis].size
            start, length = span.offset * block, span.size * block
            if op.padding_value and axis in layout.inner and self.extents[loop] * block != size:
                start = clamp(start, size)
                length = clamp(length, size - start)
            box[axis] = Span(start, length)
        source = extract_box(builder, op.source, tuple(box))
        return _on_blocks(builder, op, source, destinations[0], self.written(0, tile))


@as_tileable.register(UnpackOp)
class TileableUnpack(Tileable):
    """A tile that starts in one block and may end in another is sliced out of all of them."""

    def __init__(self, op: UnpackOp) -> None:
        self.unpack, self.layout = op, op.layout
        super().__init__(op, extents(op.dest), [op.dest])

    def reading(self, operand: int, axis: int, span: Span) -> tuple[int, Span] | None:
        if operand != 0 or axis >= self.layout.rank:
            return None
        loop = self.layout.outer[axis]
        if (block := _static_block(self.unpack, loop)) is None:
            return None
        start, length = span.offset * block, span.size * block
        if block == 1 or extent(self.unpack.source, axis) * block == self.extents[loop]:
            return loop, Span(start, length)
        # An empty span at the very end would start past the end of the result.
        rest = self.extents[loop] - start
        return (loop, Span(start, minimum(length, rest))) if at_most(1, span.size) else None

    def build(
        self, builder: IndexBuilder, tile: Tile, destinations: Sequence[SSAValue]
    ) -> Operation:
        op, layout = self.unpack, self.layout
        outer = {axis: Span(ZERO, extent(op.source, n)) for n, axis in enumerate(layout.outer)}
        inner = {axis: Span(ZERO, read(block)) for axis, block in layout.tile_of.items()}
        skipped = [ZERO] * layout.rank
        for axis, span in tile.items():
            if axis in inner:
                outer[axis], inner[axis], skipped[axis] = _blocks(span, inner[axis].size)
            else:
                outer[axis] = span
        box = layout.packed(outer.__getitem__, inner.__getitem__)
        wanted = self.written(0, tile)
        if is_aligned := all(skip == ZERO for skip in skipped):
            dest = extract_box(builder, destinations[0], wanted)
        else:
            sizes = [Axis.of(skip + span.size) for skip, span in zip(skipped, wanted, strict=True)]
            dest = empty(builder, sizes, op.dest)
        new = _on_blocks(builder, op, dest, op.source, tuple(box))
        if is_aligned and new.dest is dest:
            return new
        part = extract_box(builder, new.result, tuple(map(Span, skipped, (s.size for s in wanted))))
        assert isinstance(part.owner, Operation)
        return part.owner


def _blocks(span: Span, block: Index) -> tuple[Span, Span, Index]:
    """The blocks that hold a span, the part to take of each, and how much of that to skip."""
    first, size, length = span.offset // block, span.size.static, block.static
    if length and is_multiple(span.offset, length):
        is_one = at_most(1, span.size) and at_most(span.size, block)
        return Span(first, ONE if is_one else span.size.ceildiv(block)), Span(ZERO, block), ZERO
    skipped = span.offset % block
    if size and length and length % size == 0 and is_multiple(span.offset, size):
        return Span(first, ONE), Span(skipped, span.size), ZERO
    return Span(first, (skipped + span.size).ceildiv(block)), Span(ZERO, block), skipped
