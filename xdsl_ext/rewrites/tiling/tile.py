"""Replacing an op by loops over its tiles."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, ArrayAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.dominance import is_visible
from xdsl_ext.analysis.indices import Index, Range, maximum, minimum, read
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.slices import ONE, ZERO, Span
from xdsl_ext.diagnostics import emit, warning
from xdsl_ext.dialects.linalg.model import shape_of
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.dialects.scf.forall import ForallOp
from xdsl_ext.dialects.tensor import ParallelInsertSliceOp
from xdsl_ext.dialects.vector import VectorScaleOp
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.loops.counted import ForNest
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.tileable import Tile, Tileable, TileOrder, as_tileable, build_slice


@dataclass(frozen=True)
class Tiled:
    """The op that computes one tile, and the loops around it from the outermost."""

    op: Operation
    loops: Sequence[Operation]


@dataclass(frozen=True)
class TiledLoop:
    """One loop of an op, in `count` tiles of up to `size` iterations."""

    loop: int
    extent: Index
    size: Index
    count: Index

    @cached_property
    def uniform(self) -> int | None:
        """The size of every tile, if it is static."""
        size = self.size.static
        return size if size is not None and self.count * size == self.extent else None

    def span(self, start: Index) -> Span:
        """The tile at `start`. A thread that is left no work gets an empty one at the end."""
        if self.uniform is not None:
            return Span(start, self.size)
        if self.count != self.extent.ceildiv(self.size):
            start = minimum(start, self.extent)
        return Span(start, minimum(self.extent - start, self.size))


@dataclass(frozen=True)
class Tiling:
    """A plan to tile one op. It stays good while other ops are tiled."""

    op: Operation
    amounts: dict[int, Index]
    """For each loop to tile, outermost first, the size of its tiles or else their number."""
    counts: bool
    forall: bool
    mapping: ArrayAttr[Attribute] | None
    vscale: Operation | None
    """The op that scalable sizes are multiples of, yet to be inserted."""
    noalias: Collection[SSAValue]

    def apply(self, rewriter: PatternRewriter) -> Tiled:
        if not self.amounts:
            return Tiled(self.op, ())
        tileable = _require_tileable(self.op)
        tiled_loops = self.tiled_loops(tileable)
        for loop in (loop for loop in self.amounts if loop in tileable.indivisible):
            message = f"axis #{loop} can only be computed whole, so it gets a single tile"
            emit(warning(self.op, message))
        mark_noalias(self.noalias, rewriter)
        builder = IndexBuilder.before(self.op, rewriter)
        if self.vscale is not None:
            builder.insert(self.vscale, "vscale")
        for extent in tileable.extents:
            builder.mixed(extent)  # Outside the loops.
        destinations = tileable.destinations or _empty_results(builder, tileable)
        if self.forall:
            tiled = _in_forall(builder, tileable, tiled_loops, destinations, self.mapping)
        else:
            tiled = in_for_nest(builder, tileable, tiled_loops, destinations)
        rewriter.replace(self.op, (), tiled.loops[0].results)
        return tiled

    def tiled_loops(self, tileable: Tileable) -> list[TiledLoop]:
        tiled_loops: list[TiledLoop] = []
        for loop, amount in self.amounts.items():
            extent = tileable.extents[loop]
            other = extent.ceildiv(amount)
            size, count = (other, amount) if self.counts else (amount, other)
            whole = loop in tileable.indivisible
            tiled_loops.append(
                TiledLoop(loop, extent, extent, ONE)
                if whole
                else TiledLoop(loop, extent, size, count)
            )
        return tiled_loops


def plan_tiling(
    op: Operation,
    amounts: Sequence[Mixed],
    *,
    interchange: Sequence[int] = (),
    scalable: Collection[int] = (),
    forall: bool = False,
    counts: bool = False,
    mapping: ArrayAttr[Attribute] | None = None,
) -> Tiling:
    """Plan to split each loop of `op` into tiles of the given size; 0 leaves a loop whole.

    With `counts`, the amounts are numbers of tiles, which needs `forall`. `interchange`
    permutes the first loops. Amounts past the last loop are ignored.
    """
    tileable = _require_tileable(op)
    rank = len(tileable.extents)
    order = [*interchange, *range(len(interchange), rank)]
    if sorted(order) != list(range(len(order))):
        raise Refusal(op, f"the interchange {list(interchange)} is not a permutation")
    vscale = VectorScaleOp() if scalable else None
    chosen: dict[int, Index] = {}
    for loop in order:
        if loop < min(rank, len(amounts)) and (amount := read_size(amounts[loop], op)) != ZERO:
            # A run may give 0 or less, with which the loop would skip the op.
            amount = maximum(amount, ONE)
            chosen[loop] = (
                amount * Index.of(vscale.result) if vscale and loop in scalable else amount
            )
    if mapping and sum(entry.name != "gpu.mask" for entry in mapping) != len(chosen):
        raise Refusal(op, f"the mapping needs one entry for each of the {len(chosen)} tiled loops")
    memory = MemoryAnalysis(op)
    tiling = Tiling(op, chosen, counts, forall, mapping, vscale, memory.assumed)
    sizes = {axis.loop: axis.uniform for axis in tiling.tiled_loops(tileable) if axis.count != ONE}
    for loop in (loop for loop in sizes if forall and loop in tileable.dependent):
        reason = (
            f"tiling is not thread safe at axis #{loop}, along which the op reduces; "
            "'tile_reduction_using_forall' is the transform that gives each thread a partial result"
        )
        raise Refusal(op, reason)
    if chosen:
        tileable.check(TileOrder(sizes, concurrent=forall and bool(sizes)), memory)
    return tiling


def plan_scalarization(op: Operation) -> Tiling:
    """Plan to tile by 1 each loop of `op` that has no static trip count."""
    return plan_tiling(op, [1 if extent.terms else 0 for extent in _require_tileable(op).extents])


def read_size(size: Mixed, op: Operation) -> Index:
    """A number of iterations of `op`, as an index that can be used where `op` is."""
    index = read(size)
    if index.static is None:
        if isinstance(size, SSAValue) and not is_visible(size, op):
            raise Refusal(op, "a size is not defined before it").note(size, "size defined here")
        return index
    if index.constant < 0:
        raise Refusal(op, f"expected sizes to be non-negative, but got {index.constant}")
    return Index(index.constant)


def _require_tileable(op: Operation) -> Tileable:
    if (tileable := as_tileable(op)) is None:
        raise Refusal(
            op, "only structured ops, softmax, pad, packs and ops with a tiling rule can be tiled"
        )
    return tileable


def _empty_results(builder: IndexBuilder, tileable: Tileable) -> list[SSAValue]:
    """Tensors to gather the tiles in, for an op that takes no destination."""
    empties: list[SSAValue] = []
    for result in tileable.op.results:
        axes = zip(tileable.result_extents(result.index), shape_of(result), strict=True)
        sizes = [builder.value(extent) for extent, size in axes if size == DYNAMIC_INDEX]
        empties.append(builder.insert(tensor.EmptyOp(sizes, result.type)).tensor)
    return empties


def _tile(tiled_loops: Sequence[TiledLoop], starts: Iterable[Index]) -> Tile:
    pairs = zip(tiled_loops, starts, strict=True)
    return {axis.loop: axis.span(start) for axis, start in pairs if axis.count != ONE}


def in_for_nest(
    builder: IndexBuilder,
    tileable: Tileable,
    tiled_loops: Sequence[TiledLoop],
    destinations: Sequence[SSAValue],
) -> Tiled:
    ranges = [
        Range(ZERO, ONE, ONE)
        if axis.loop in tileable.indivisible
        else Range(ZERO, axis.extent, axis.size)
        for axis in tiled_loops
    ]
    nest = ForNest(builder, ranges, destinations)
    tile = _tile(tiled_loops, map(Index.of, nest.variables))
    op, results = tileable.update(nest.inside, tile, nest.carried)
    nest.close(results)
    return Tiled(op, nest.loops)


def open_forall(
    builder: IndexBuilder,
    tiled_loops: Sequence[TiledLoop],
    destinations: Sequence[SSAValue],
    mapping: ArrayAttr[Attribute] | None,
) -> tuple[ForallOp, IndexBuilder, Tile]:
    """An empty loop over the tiles, a builder inside it, and the tile of an iteration."""
    counts = [builder.mixed(axis.count) for axis in tiled_loops]
    loop = ForallOp(
        [0] * len(tiled_loops), counts, [1] * len(tiled_loops), destinations, mapping=mapping
    )
    builder.insert(loop).terminator.location = builder.location
    threads = zip(tiled_loops, loop.induction_variables, strict=True)
    tile = _tile(tiled_loops, (Index.of(thread) * axis.size for axis, thread in threads))
    return loop, builder.at(InsertPoint.before(loop.terminator)), tile


def _in_forall(
    builder: IndexBuilder,
    tileable: Tileable,
    tiled_loops: Sequence[TiledLoop],
    destinations: Sequence[SSAValue],
    mapping: ArrayAttr[Attribute] | None,
) -> Tiled:
    loop, builder, tile = open_forall(builder, tiled_loops, destinations, mapping)
    op = tileable.build(builder, tile, loop.output_arguments)
    inserts = builder.at(InsertPoint.at_end(loop.terminator.region.block))
    for part, whole in zip(op.results, loop.output_arguments, strict=True):
        box = build_slice(builder, tileable.written(part.index, tile), whole)
        inserts.insert(ParallelInsertSliceOp(part, whole, box))
    return Tiled(op, [loop])
