"""Tiling reduction loops so that the tiles, or the positions within a tile, are independent.

The partial results of an output have its axes, and then one for each loop that is split.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.dialects import tensor
from xdsl.dialects.builtin import ArrayAttr, TensorType
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Index, at_most
from xdsl_ext.analysis.slices import ONE, ZERO, Span
from xdsl_ext.dialects.linalg import ReduceOp
from xdsl_ext.dialects.linalg.model import shape_of
from xdsl_ext.dialects.mixed import Mixed, Slice, as_shape
from xdsl_ext.dialects.tensor import ParallelInsertSliceOp
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reductions.partial import (
    Combiner,
    drop_assumptions,
    plan_combiners,
    require_reduction,
    results_of,
)
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import Axis, axes_of
from xdsl_ext.rewrites.tiling.structured import Access, TileableStructured
from xdsl_ext.rewrites.tiling.tile import (
    Tiled,
    TiledLoop,
    Tiling,
    in_for_nest,
    open_forall,
    plan_tiling,
)
from xdsl_ext.rewrites.tiling.tileable import Tile, build_slice


@dataclass(frozen=True)
class TiledReduction:
    fills: Sequence[Operation]
    """For each output, the op that starts its partial results."""
    op: Operation
    merges: Sequence[Operation]
    loops: Sequence[Operation]


@dataclass(frozen=True)
class ReductionTiling:
    tiling: Tiling
    split: Sequence[int]
    """The loops along which there are partial results."""
    combiners: Sequence[Combiner]
    forall: bool

    def apply(self, rewriter: PatternRewriter) -> TiledReduction:
        op = self.tiling.op
        builder, tileable = IndexBuilder.before(op, rewriter), TileableStructured(op)
        tiled_loops = self.tiling.tiled_loops(tileable)
        for extent in tileable.extents:
            builder.mixed(extent)  # Outside the loops.
        widths = {each.loop: each.count if self.forall else _longest(each) for each in tiled_loops}
        added = [Axis(as_shape([builder.mixed(widths[n])])[0], widths[n]) for n in self.split]
        outputs = list(zip(self.combiners, tileable.destinations, strict=True))
        fills = [combiner.fill(builder, axes_of(output) + added) for combiner, output in outputs]
        partials = results_of(fills)
        if self.forall:
            tiled = self._by_tile(builder, tileable, tiled_loops, partials)
        else:
            tiled = in_for_nest(builder, _ByLane(op, partials, self.split), tiled_loops, partials)
        drop_assumptions(tiled.op)
        merges: list[Operation] = []
        for (combiner, output), partial in zip(outputs, tiled.loops[0].results, strict=True):
            axes = range(len(shape_of(output)), len(shape_of(partial)))
            merges.append(builder.insert(ReduceOp(partial, output, axes, combiner.body(builder))))
        rewriter.replace(op, (), results_of(merges))
        return TiledReduction(fills, tiled.op, merges, tiled.loops)

    def _by_tile(
        self,
        builder: IndexBuilder,
        tileable: TileableStructured,
        tiled_loops: Sequence[TiledLoop],
        partials: Sequence[SSAValue],
    ) -> Tiled:
        """Each iteration of an `scf.forall` reduces its tile into a partial result of its own."""
        loop, builder, tile = open_forall(builder, tiled_loops, partials, self.tiling.mapping)
        threads = {each.loop: thread for each, thread in zip(tiled_loops, loop.induction_variables)}
        own = [Span(Index.of(threads[number]), ONE) for number in self.split]
        inserts = builder.at(InsertPoint.at_end(loop.terminator.region.block))
        places, starts = list[Slice](), list[SSAValue]()
        for output, whole in zip(tileable.destinations, loop.output_arguments, strict=True):
            box = tileable.written(len(starts), {})
            places.append(at := build_slice(builder, (*box, *own), whole))
            element = SSAValue.get(output, type=TensorType).type.element_type
            type = TensorType(element, as_shape(at.sizes[: len(box)]))
            start = tensor.ExtractSliceOp(whole, at.offsets, at.sizes, at.strides, type)
            starts.append(builder.insert(start, "partial").result)
        op = _Into(tileable.op).build(builder, tile, starts)
        for part, whole, at in zip(op.results, loop.output_arguments, places, strict=True):
            inserts.insert(ParallelInsertSliceOp(part, whole, at))
        return Tiled(op, [loop])


class _Into(TileableStructured):
    """Tiles whose destinations are already just what they write."""

    def output_tile(self, builder: IndexBuilder, whole: SSAValue, access: Access) -> SSAValue:
        return whole


class _ByLane(TileableStructured):
    """The op with a partial result for each position in a tile, so the split loops are parallel."""

    def __init__(self, op: Operation, partials: Sequence[SSAValue], split: Sequence[int]) -> None:
        super().__init__(op)
        model, lanes = self.model, tuple(map(AffineDimExpr, split))
        maps = (AffineMap(map.num_dims, 0, map.results + lanes) for map in model.output_maps)
        self.model = replace(
            model,
            outputs=tuple(partials),
            maps=(*model.maps[: len(model.inputs)], *maps),
            iterators=tuple(
                IteratorType.PARALLEL if loop in split else iterator
                for loop, iterator in enumerate(model.iterators)
            ),
        )
        self.split = split

    def access(self, position: int, tile: Tile) -> Access:
        if position >= len(self.model.inputs):
            tile = {**tile, **{n: Span(ZERO, tile[n].size) for n in self.split if n in tile}}
        return super().access(position, tile)


def _longest(loop: TiledLoop) -> Index:
    """A size that no tile passes."""
    return loop.extent if at_most(loop.extent, loop.size) and not loop.extent.terms else loop.size


def plan_reduction_tiling(
    op: Operation,
    amounts: Sequence[Mixed],
    *,
    loops: Sequence[int] = (),
    forall: bool = False,
    counts: bool = False,
    mapping: ArrayAttr[Attribute] | None = None,
) -> ReductionTiling:
    """Plan to tile reduction loops, with the amounts that `plan_tiling` takes.

    Those of `loops` that are tiled, by default all, get partial results: one for each tile with
    `forall`, and otherwise one for each position in a tile.
    """
    model = require_reduction(op)
    reduced = model.reduction_loops
    for loop in (loop for loop in loops if loop not in reduced):
        raise Refusal(op, f"loop #{loop} is not a reduction loop")
    for loop in (n for n, by in enumerate(amounts[: model.num_loops]) if by and n not in reduced):
        reason = (
            "tiling parallel dimensions is not supported with partial reduction tiling "
            f"strategies; tile loop #{loop} first"
        )
        raise Refusal(op, reason)
    tiled = [loop for loop in reduced if loop < len(amounts) and amounts[loop]]
    if not (split := [loop for loop in dict.fromkeys(loops or reduced) if loop in tiled]):
        raise Refusal(op, "none of the reduction loops to split has a tile size")
    for loop in (loop for loop in tiled if forall and loop not in split):
        raise Refusal(op, f"tiling is not thread safe at axis #{loop}, which is not split")
    combiners = plan_combiners(model, tiled)
    tiling = plan_tiling(op, amounts, counts=counts, mapping=mapping)
    return ReductionTiling(tiling, [n for n in split if n in tiling.amounts], combiners, forall)
