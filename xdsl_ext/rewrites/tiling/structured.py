"""Tiles of a structured op: the same op on a *window* of each operand, the slice that it uses."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

from xdsl.dialects import memref, tensor
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.effects import is_buffer
from xdsl_ext.analysis.indices import Index, as_linear, at_most, clamp, evaluate, extent
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.slices import ZERO, Box, Span
from xdsl_ext.dialects.linalg.model import Structured, shape_of
from xdsl_ext.dialects.linalg.named import NamedOp
from xdsl_ext.dialects.linalg.structured import StructuredOp
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling import ordering
from xdsl_ext.rewrites.tiling.generic import as_generic
from xdsl_ext.rewrites.tiling.tileable import (
    Tile,
    Tileable,
    TileOrder,
    as_tileable,
    extract_box,
    recreate,
    shift,
)


class Access(NamedTuple):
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


class TileableStructured(Tileable):
    def __init__(self, op: Operation) -> None:
        model = Structured.of(op)
        assert model is not None
        self.model, self.own_maps = model, model.maps
        super().__init__(model.op, _loop_extents(model), model.outputs if model.op.results else ())

    @property
    def dependent(self) -> Sequence[int]:
        dependent = (
            ordering.output_dependence_loops(self.model, map) for map in self.model.output_maps
        )
        return sorted(set(self.model.reduction_loops).union(*dependent))

    def check(self, order: TileOrder, memory: MemoryAnalysis) -> None:
        super().check(order, memory)
        sizes = {loop: size.static for loop, size in enumerate(self.extents)} | dict(order.sizes)
        for map in self.model.output_maps:
            for index in map.results:
                if index.used_dims() & order.sizes.keys() and not _has_window(index, sizes.get):
                    raise Refusal(self.op, f"a tile of an output indexed by {index} is not a slice")
        inner = [loop for loop in range(self.model.num_loops) if sizes[loop] != 1]
        ordering.check(self.model, [*order.sizes, *inner], memory, order.concurrent)

    def written(self, result: int, tile: Tile) -> Box:
        return self.access(len(self.model.inputs) + result, tile).box

    def loops_of(self, result: int) -> Sequence[int | None]:
        model, maps = self.model, self.model.output_maps
        fixed: set[int] = set()
        for map in maps:
            for index in map.results:
                if not isinstance(index, AffineDimExpr) or map.results.count(index) > 1:
                    fixed |= index.used_dims()
        for output in ordering.outputs_feeding(model, result)[1:]:
            fixed |= ordering.output_dependence_loops(model, maps[output])
        indices = maps[result].results
        loops = (index.position if isinstance(index, AffineDimExpr) else None for index in indices)
        return [None if loop in fixed else loop for loop in loops]

    def loops_along(self, operand: int) -> Sequence[int | None]:
        if not (map := self.model.maps[operand]).is_projected_permutation():
            return super().loops_along(operand)
        return [index.position for index in map.results if isinstance(index, AffineDimExpr)]

    def build(
        self, builder: IndexBuilder, tile: Tile, destinations: Sequence[SSAValue]
    ) -> Operation:
        model = self.model
        wholes = [*model.inputs, *(destinations or model.outputs)]
        accesses = [self.access(position, tile) for position in range(len(wholes))]
        gathered = [position for position, access in enumerate(accesses) if not access.fits]
        maps = [access.map for access in accesses if access.fits]
        # A gathered operand stays only if some loop would have no extent without it.
        sized = {index for map in maps for index in map.results if isinstance(index, AffineDimExpr)}
        dropped = gathered if len(sized) == model.num_loops else []
        # One subview for equal windows, so that an op that works in place is still seen to.
        subview = cache(partial(extract_box, builder))
        kept = [position for position in range(len(wholes)) if position not in dropped]
        operands: list[SSAValue] = []
        for position in kept:
            whole, box = wholes[position], accesses[position].box
            if is_buffer(whole):
                whole = subview(whole, box) if box else whole
            elif position >= len(model.inputs):
                whole = self.output_tile(builder, whole, accesses[position])
            elif box:
                whole = extract_box(builder, whole, box)
            operands.append(whole)
        maps = tuple(accesses[position].map for position in kept)
        # Only a generic op can hold other maps, or another body than its name implies.
        if maps == self.own_maps and not (model.index_ops and isinstance(self.op, NamedOp)):
            op = recreate(self.op, operands)
        else:
            op = as_generic(model, operands, maps)
        builder.insert(op)
        self._place(builder, op.regions[0].block, tile, gathered, dropped)
        return op

    def output_tile(self, builder: IndexBuilder, whole: SSAValue, access: Access) -> SSAValue:
        return extract_box(builder, whole, access.box)

    def access(self, position: int, tile: Tile) -> Access:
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
                if _has_window(index, lambda loop: span_of(loop).size.static):
                    span, indices[axis] = _window(index, span_of, span.size)
                else:
                    indices[axis], fits = AffineExpr.constant(0), False
            box.append(span)
        return Access(tuple(box), AffineMap(map.num_dims, map.num_symbols, tuple(indices)), fits)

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


# Not as a decorator, which would hide the class from the type checker.
as_tileable.register(StructuredOp, TileableStructured)


def _has_window(index: AffineExpr, size_of: Callable[[int], int | None]) -> bool:
    """Whether one index serves in every tile's window.

    It must be linear, and a loop that runs backwards needs a static size to count down from.
    """
    linear = as_linear(index)
    return linear is not None and all(
        factor > 0 or size_of(loop) is not None for loop, factor in linear.factors.items()
    )


def _window(
    index: AffineExpr, span_of: Callable[[int], Span], extent: Index
) -> tuple[Span, AffineExpr]:
    """The window of an index that has one, on an axis of size `extent`, and the index into it."""
    linear = as_linear(index)
    assert linear is not None
    offset, size, start = Index(linear.constant), Index(1), 0
    for loop, factor in linear.factors.items():
        span = span_of(loop)
        offset += span.offset * factor
        size += (span.size - 1) * abs(factor)
        if factor < 0:
            start -= (span.size.constant - 1) * factor
    offset -= start
    if not all(at_most(1, span_of(loop).size) for loop in linear.factors):
        # An empty tile reads nothing, but its window must still lie inside the operand.
        size = clamp(size, extent)
        offset = clamp(offset, extent - size)
    if start != linear.constant:
        terms = (AffineDimExpr(loop) * factor for loop, factor in linear.factors.items())
        index = sum(terms, AffineExpr.constant(0)) + start
    return Span(offset, size), index
