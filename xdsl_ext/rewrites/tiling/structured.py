"""Tiles of a structured op: the same op on a window of each operand."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

from xdsl.dialects import memref, tensor
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.effects import is_buffer
from xdsl_ext.analysis.indices import Index, evaluate, extent
from xdsl_ext.analysis.memory import Memory
from xdsl_ext.analysis.slices import ZERO, Box, Span
from xdsl_ext.dialects.linalg.model import Structured, shape_of
from xdsl_ext.dialects.linalg.named import NamedOp
from xdsl_ext.dialects.linalg.structured import StructuredOp
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling import ordering
from xdsl_ext.rewrites.tiling.generic import as_generic
from xdsl_ext.rewrites.tiling.slices import take
from xdsl_ext.rewrites.tiling.tileable import (
    Tile,
    Tileable,
    TileOrder,
    as_tileable,
    recreate,
    shift,
)
from xdsl_ext.rewrites.tiling.windows import has_window, window


class _Access(NamedTuple):
    """How a tile reads or writes an operand."""

    box: Box
    map: AffineMap
    fits: bool
    """Whether the map finds the right element in the box. If not, the body has to gather it."""


def _loop_extents(model: Structured) -> list[Index]:
    """Static sizes win, then those of the outputs: by them, tiles are shown to cover a result."""
    sizes: dict[int, Index] = {}
    for operand, map in zip(model.operands, model.maps, strict=True):
        for axis, index in enumerate(map.results if shape_of(operand) else ()):
            if isinstance(index, AffineDimExpr):
                known = sizes.get(index.position)
                sizes[index.position] = (
                    known if known and not known.terms else extent(operand, axis)
                )
    return [sizes[loop] for loop in range(model.num_loops)]


@as_tileable.register(StructuredOp)
class TileableStructured(Tileable):
    def __init__(self, op: Operation) -> None:
        model = Structured.of(op)
        assert model is not None
        self.model = model
        super().__init__(model.op, _loop_extents(model), model.outputs if model.op.results else ())

    @property
    def dependent(self) -> Sequence[int]:
        revisiting = (ordering.revisiting(self.model, map) for map in self.model.output_maps)
        return sorted(set(self.model.reduction_loops).union(*revisiting))

    def check(self, order: TileOrder, memory: Memory) -> None:
        super().check(order, memory)
        sizes = {loop: size.static for loop, size in enumerate(self.extents)} | dict(order.sizes)
        for map in self.model.output_maps:
            for index in map.results:
                if index.used_dims() & order.sizes.keys() and not has_window(index, sizes.get):
                    raise Refusal(self.op, f"a tile of an output indexed by {index} is not a slice")
        inner = [loop for loop in range(self.model.num_loops) if sizes[loop] != 1]
        ordering.check(self.model, [*order.sizes, *inner], memory, order.concurrent)

    def written(self, result: int, tile: Tile) -> Box:
        return self._access(len(self.model.inputs) + result, tile).box

    def loops_of(self, result: int) -> Sequence[int | None]:
        model, maps = self.model, self.model.output_maps
        fixed: set[int] = set()
        for map in maps:
            for index in map.results:
                if not isinstance(index, AffineDimExpr) or map.results.count(index) > 1:
                    fixed |= index.used_dims()
        for output in ordering.outputs_behind(model, result)[1:]:
            fixed |= ordering.revisiting(model, maps[output])
        indices = maps[result].results
        loops = (index.position if isinstance(index, AffineDimExpr) else None for index in indices)
        return [None if loop in fixed else loop for loop in loops]

    def build(
        self, builder: IndexBuilder, tile: Tile, destinations: Sequence[SSAValue]
    ) -> Operation:
        model = self.model
        wholes = [*model.inputs, *(destinations or model.outputs)]
        accesses = [self._access(position, tile) for position in range(len(wholes))]
        gathered = [position for position, access in enumerate(accesses) if not access.fits]
        maps = [access.map for access in accesses if access.fits]
        # A gathered operand stays only if some loop would have no extent without it.
        sized = {index for map in maps for index in map.results if isinstance(index, AffineDimExpr)}
        dropped = gathered if len(sized) == model.num_loops else []
        # One subview for equal windows, so that an op that works in place is still seen to.
        subview = cache(partial(take, builder))
        kept = [position for position in range(len(wholes)) if position not in dropped]
        operands: list[SSAValue] = []
        for position in kept:
            whole, box = wholes[position], accesses[position].box
            if is_buffer(whole):
                whole = subview(whole, box) if box else whole
            elif box or position >= len(model.inputs):
                whole = take(builder, whole, box)
            operands.append(whole)
        maps = tuple(accesses[position].map for position in kept)
        # Only a generic op can hold other maps, or another body than its name implies.
        if maps == model.maps and not (model.index_ops and isinstance(self.op, NamedOp)):
            op = recreate(self.op, operands)
        else:
            op = as_generic(model, operands, maps)
        builder.insert(op)
        self._place(builder, op.regions[0].block, tile, gathered, dropped)
        return op

    def _access(self, position: int, tile: Tile) -> _Access:
        operand, map = self.model.operands[position], self.model.maps[position]
        span_of = partial(self.span, tile)
        box: list[Span] = []
        indices, fits = list(map.results), True
        for axis, index in enumerate(map.results if shape_of(operand) else ()):
            if isinstance(index, AffineDimExpr):
                box.append(span_of(index.position))
                continue
            span = Span(ZERO, extent(operand, axis))
            if index.used_dims() & tile.keys():
                if has_window(index, lambda loop: span_of(loop).size.static):
                    span, indices[axis] = window(index, span_of, span.size)
                else:
                    indices[axis], fits = AffineExpr.constant(0), False
            box.append(span)
        return _Access(tuple(box), AffineMap(map.num_dims, map.num_symbols, tuple(indices)), fits)

    def _place(
        self,
        builder: IndexBuilder,
        body: Block,
        tile: Tile,
        gathered: Sequence[int],
        dropped: Sequence[int],
    ) -> None:
        """Give the body of a tile its position in the whole, and the inputs that have no window."""
        for position in gathered:
            self._gather(builder.at(InsertPoint.at_start(body)), body.args[position])
        for position in reversed(dropped):
            builder.rewriter.erase_block_argument(body.args[position])
        for index in [op for op in body.ops if isinstance(op, IndexOp)]:
            if (span := tile.get(index.dim.value.data)) is not None:
                shift(builder.at(InsertPoint.after(index)), index.result, span.offset)

    def _gather(self, builder: IndexBuilder, element: BlockArgument) -> None:
        """Read an element straight from the whole operand, not through a block argument."""
        whole, map = self.model.operands[element.index], self.model.maps[element.index]
        loops = [ZERO] * map.num_dims
        for loop in sorted(map.used_dims()):
            loops[loop] = Index.of(builder.insert(IndexOp(loop)).result)
        indices = [builder.value(evaluate(index, loops)) for index in map.results]
        if is_buffer(whole):
            load = memref.LoadOp.get(whole, indices)
        else:
            load = tensor.ExtractOp(whole, indices, element.type)
        builder.rewriter.replace_all_uses_with(element, builder.insert(load).results[0])
