"""Writing a reduction loop as two, of which one is parallel, and merging along that afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import tensor
from xdsl.dialects.builtin import IntegerAttr, TensorType, i1, i64
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Index
from xdsl_ext.dialects.linalg import IndexOp
from xdsl_ext.dialects.linalg.model import Structured, shape_of
from xdsl_ext.dialects.linalg.structured import LoopNest, projection
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reductions.partial import (
    Combiner,
    drop_assumptions,
    plan_combiners,
    require_reduction,
)
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import Axis, axes_of, expand, is_dense
from xdsl_ext.rewrites.tiling.generic import as_generic, build_generic


class SplitReduction(NamedTuple):
    empty: Operation
    fill: Operation
    op: Operation
    merge: Operation


class _Loop(NamedTuple):
    """One of the two loops of the new op."""

    position: int
    extent: int


@dataclass(frozen=True)
class ReductionSplit:
    """The old index of `loop` is `outer * inner.extent + inner`."""

    op: Operation
    loop: int
    outer: _Loop
    inner: _Loop
    parallel: _Loop
    """Which of the two has the partial results."""
    axis: int
    """Where it indexes them."""
    combiner: Combiner
    reshapes: bool
    alloc: bool

    def apply(self, rewriter: PatternRewriter) -> SplitReduction:
        model, builder = require_reduction(self.op), IndexBuilder.before(self.op, rewriter)
        (output,), rank = model.outputs, model.num_loops + 1
        pairs = [self._input(builder, *each) for each in zip(model.inputs, model.maps)]
        if not self.reshapes:  # No other operand would give the two loops their extents.
            shape = TensorType(i1, [self.outer.extent, self.inner.extent])
            loops = projection(rank, [self.outer.position, self.inner.position])
            pairs.append((builder.insert(tensor.EmptyOp((), shape)).tensor, loops))
        axes = axes_of(output)
        axes.insert(self.axis, _static(self.parallel.extent))
        fill = self.combiner.fill(builder, axes, self.alloc)
        indices = [self._renumber(index, model.num_loops) for index in model.maps[-1].results]
        indices.insert(self.axis, AffineDimExpr(self.parallel.position))
        pairs.append((fill.results[0], AffineMap(rank, 0, tuple(indices))))
        iterators = list(model.iterators)
        iterators.insert(self.parallel.position, IteratorType.PARALLEL)
        operands, maps = zip(*pairs, strict=True)
        op = builder.insert(as_generic(model, operands, maps, iterators))
        if not self.reshapes:
            rewriter.insert_block_argument(op.body.block, len(model.inputs), i1)
        for index in [each for each in op.body.block.ops if isinstance(each, IndexOp)]:
            self._renumber_index(builder.at(InsertPoint.before(index)), index)
        drop_assumptions(op)
        kept = [axis for axis in range(len(axes)) if axis != self.axis]
        nest = LoopNest.of([AffineMap.identity(len(axes)), projection(len(axes), kept)])
        merge = build_generic(op.results, [output], nest, self.combiner.body(builder))
        rewriter.replace(self.op, (), builder.insert(merge).results)
        empty = fill.operands[-1].owner
        assert isinstance(empty, Operation)
        return SplitReduction(empty, fill, op, merge)

    def _position(self, loop: int) -> int:
        return loop + (loop >= self.parallel.position)

    def _renumber(self, index: AffineExpr, rank: int) -> AffineExpr:
        dims: list[AffineExpr] = [AffineDimExpr(self._position(loop)) for loop in range(rank)]
        outer, inner = AffineDimExpr(self.outer.position), AffineDimExpr(self.inner.position)
        dims[self.loop] = outer * self.inner.extent + inner
        return index.replace_dims_and_symbols(dims, ())

    def _renumber_index(self, builder: IndexBuilder, index: IndexOp) -> None:
        if (loop := index.dim.value.data) != self.loop:
            index.dim = IntegerAttr(self._position(loop), i64)
            return
        outer, inner = (
            Index.of(builder.insert(IndexOp(each.position)).result)
            for each in (self.outer, self.inner)
        )
        builder.rewriter.replace(index, (), [builder.value(outer * self.inner.extent + inner)])

    def _input(
        self, builder: IndexBuilder, input: SSAValue, map: AffineMap
    ) -> tuple[SSAValue, AffineMap]:
        """The input with two axes for each that the loop indexes on its own, and its new map."""
        groups: list[Sequence[tuple[Axis, AffineExpr]]] = [
            [(_static(n.extent), AffineDimExpr(n.position)) for n in (self.outer, self.inner)]
            if self.reshapes and index == AffineDimExpr(self.loop)
            else [(axis, self._renumber(index, map.num_dims))]
            for axis, index in zip(axes_of(input), map.results, strict=True)
        ]
        flat = [entry for group in groups for entry in group]
        input = expand(builder, input, [axis for axis, _ in flat], [len(g) for g in groups])
        return input, AffineMap(map.num_dims + 1, 0, tuple(index for _, index in flat))


def _static(size: int) -> Axis:
    return Axis(size, Index(size))


def plan_reduction_split(
    op: Operation,
    factor: int,
    axis: int = 0,
    *,
    inner_parallel: bool = False,
    scaling: bool = False,
    alloc: bool = False,
) -> ReductionSplit:
    """Plan to give the first reduction loop `factor` partial results, along a new `axis`.

    Each takes a run of consecutive iterations or, with `inner_parallel`, every `factor`th one.
    With `scaling` the inputs keep their shapes, and `factor` is the length of a run.
    """
    model = require_reduction(op)
    loop = model.reduction_loops[0]
    _check(model, loop, factor, axis)
    if scaling and inner_parallel:
        raise Refusal(op, "the scaling algorithm has no inner parallel form")
    if not scaling and not all(is_dense(input) for input in model.inputs if shape_of(input)):
        raise Refusal(op, "an input with an encoding cannot be reshaped")
    (combiner,) = plan_combiners(model, [loop])
    rest = (model.static_extents[loop] or 0) // factor
    position = loop if scaling else loop + 1 if inner_parallel else min(axis, model.num_loops)
    parallel = _Loop(position, rest if scaling else factor)
    reduced = _Loop(loop + (loop >= position), factor if scaling else rest)
    outer, inner = (reduced, parallel) if inner_parallel else (parallel, reduced)
    return ReductionSplit(op, loop, outer, inner, parallel, axis, combiner, not scaling, alloc)


def _check(model: Structured, loop: int, factor: int, axis: int) -> None:
    op, extent = model.op, model.static_extents[loop]
    instead = "; 'tile_reduction_using_for' takes any"
    if factor <= 1:
        raise Refusal(op, "the split factor needs to be greater than 1")
    if len(model.outputs) != 1:
        raise Refusal(op, f"the op needs to have one output{instead} number")
    if not extent or extent % factor:
        reason = f"the extent of loop #{loop} needs to be a static multiple of {factor}"
        raise Refusal(op, reason + instead)
    if axis not in range((rank := len(shape_of(model.outputs[0]))) + 1):
        raise Refusal(op, f"the split dimension needs to be from 0 to {rank}, the output's rank")
