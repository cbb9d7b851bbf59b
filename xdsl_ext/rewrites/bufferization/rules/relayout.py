"""`linalg.pack` and `linalg.unpack`, which take no memrefs and so become transposing copies.

The whole tiles are copied in one go, so that the inner loops have constant trip counts. Each axis
that its tile may not divide doubles the number of copies.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from xdsl.dialects import memref

from xdsl_ext.analysis.indices import extent, read
from xdsl_ext.dialects.linalg import PackOp, TransposeOp, UnpackOp
from xdsl_ext.dialects.mixed import Mixed, Slice, as_shape, split
from xdsl_ext.dialects.shapes import grouped
from xdsl_ext.rewrites.bufferization import layouts
from xdsl_ext.rewrites.bufferization.emitter import Emitter
from xdsl_ext.rewrites.bufferization.liveness import Liveness, Write
from xdsl_ext.rewrites.bufferization.rule import rule
from xdsl_ext.rewrites.bufferization.rules.updates import Update
from xdsl_ext.rewrites.reshapes import reassociation


class _Run(NamedTuple):
    """Consecutive tiles along one axis, of each of which the first `length` elements are data."""

    first: Mixed
    tiles: Mixed
    length: Mixed


@rule(PackOp, UnpackOp)
class Relayout(Update[PackOp | UnpackOp]):
    def analyse(self, liveness: Liveness) -> None:
        op, layout = self.op, self.op.layout
        liveness.read(op, op.source)
        self.writes = [liveness.write(Write(op, op.dest, op.result), overwrites=True)]
        self.padding = op.padding_value if isinstance(op, PackOp) else None
        self.exact = [
            axis
            for position, axis in enumerate(layout.outer)
            if extent(op.packed, position) * read(layout.tile_of.get(axis, 1))
            == extent(op.unpacked, axis)
        ]
        """The axes that are known to fill their tiles."""

    def rewrite(self, emitter: Emitter) -> None:
        op, layout = self.op, self.op.layout
        buffers = emitter.buffer(op.source), emitter.buffer(op.result)
        self.unpacked, self.packed = buffers if isinstance(op, PackOp) else buffers[::-1]
        for position, tile in enumerate(layout.tiles, layout.rank):
            if not isinstance(tile, int):
                emitter.require(tile, "sgt", 0, "a tile size is not positive")
                size = emitter.size(self.packed, position)
                emitter.require(size, "eq", tile, "a tile size disagrees with the packed shape")
        runs = [list(self._runs(emitter, axis)) for axis in range(layout.rank)]
        for box in product(*runs):
            self._copy(emitter, box)
        emitter.replace(op)

    def _runs(self, emitter: Emitter, axis: int) -> Iterator[_Run]:
        """The whole tiles of an axis and its partial one. Fills all but the former with padding."""
        layout = self.op.layout
        position, tile = layout.outer.index(axis), layout.tile_of.get(axis, 1)
        size, count = emitter.size(self.unpacked, axis), emitter.size(self.packed, position)
        may_be_short = self.op.may_be_ragged and axis in layout.inner and axis not in self.exact
        room = emitter.multiply(count, tile)
        if room != size and not (may_be_short and isinstance(room, int) and isinstance(size, int)):
            message = f"dimension {axis} does not fit the packed shape"
            emitter.require(size, "sle" if may_be_short else "eq", room, message)
        whole = emitter.divide(size, tile) if may_be_short else count
        if whole != 0 and size != 0:
            yield _Run(0, whole, tile)
        if not may_be_short:
            return
        if self.padding is not None and (padded := emitter.subtract(count, whole)) != 0:
            offsets, sizes = list[Mixed]([0] * len(layout.axes)), emitter.sizes(self.packed)
            offsets[position], sizes[position] = whole, padded
            if 0 not in sizes:
                emitter.fill(self.padding, emitter.subview(self.packed, _box(offsets, sizes)))
        if (rest := emitter.subtract(size, emitter.multiply(whole, tile))) != 0:
            one_if_any = emitter.divide(emitter.add(rest, emitter.subtract(tile, 1)), tile)
            yield _Run(whole, one_if_any, rest)

    def _copy(self, emitter: Emitter, runs: Sequence[_Run]) -> None:
        layout, order = self.op.layout, self.op.layout.split_order
        sizes = layout.packed(lambda axis: runs[axis].tiles, lambda axis: runs[axis].length)
        firsts = layout.packed(lambda axis: runs[axis].first, lambda _: 0)
        tiled = emitter.subview(self.packed, _box(firsts, sizes))
        starts = [
            emitter.multiply(run.first, layout.tile_of.get(n, 1)) for n, run in enumerate(runs)
        ]
        lengths = [emitter.multiply(run.tiles, run.length) for run in runs]
        split_sizes = [sizes[axis] for axis in order]
        groups = grouped(range(len(order)), layout.widths)
        flat = emitter.subview(self.unpacked, _box(starts, lengths))
        if layout.inner:
            static, dynamic = split(split_sizes)
            expansion = memref.ExpandShapeOp.create(
                operands=[flat, *dynamic],
                result_types=[layouts.expanded(flat.type, groups, as_shape(split_sizes))],
                properties={
                    "reassociation": reassociation(layout.widths),
                    "static_output_shape": static,
                },
            )
            flat = emitter.value(expansion, "expanded")
        if isinstance(self.op, PackOp):
            emitter.insert(TransposeOp(flat, tiled, [*map(order.index, range(len(order)))]))
        else:
            emitter.insert(TransposeOp(tiled, flat, order))


def _box(offsets: Sequence[Mixed], sizes: Sequence[Mixed]) -> Slice:
    return Slice(offsets, sizes, [1] * len(sizes))
