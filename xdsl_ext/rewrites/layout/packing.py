"""Running a structured op on packed operands, and changing the order of their axes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects.builtin import ArrayAttr
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Attribute, Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.contractions import contraction_dims
from xdsl_ext.analysis.indices import Index, extent, extents, maximum
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.slices import ONE, ZERO
from xdsl_ext.dialects.linalg import GenericOp, IndexOp, PackOp, UnpackOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.relayout import Layout
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.layout.neutral import padding_element, padding_values
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import Axis, axes_of, empty
from xdsl_ext.rewrites.tiling import ordering
from xdsl_ext.rewrites.tiling.generic import Interchange, as_generic, generalize
from xdsl_ext.rewrites.tiling.tile import read_size


def on_tensors(op: Operation) -> Structured:
    model = Structured.of(op)
    if model is None or not model.on_tensors:
        raise Refusal(op, "expected a structured op on tensors")
    return model


def loop_extents(model: Structured) -> list[Index]:
    return [extent(model.operands[position], axis) for position, axis in model.extent_sources]


@dataclass(frozen=True)
class Packing:
    op: Operation
    order: Sequence[int]
    """The old position of each loop."""
    tiles: Mapping[int, Index]
    """By the old position of the loop, in the new order."""
    padding: Mapping[int, Attribute | None]
    """The constant for each operand whose last tiles may be partial."""
    noalias: Collection[SSAValue]

    def apply(self, rewriter: PatternRewriter) -> GenericOp:
        op = self.op
        mark_noalias(self.noalias, rewriter)
        if list(self.order) != sorted(self.order):
            op = Interchange(generalize(op, rewriter), self.order, ()).apply(rewriter)
        model, builder = on_tensors(op), IndexBuilder.before(op, rewriter)
        tiles = {self.order.index(loop): size for loop, size in self.tiles.items()}
        inner = {loop: position for position, loop in enumerate(tiles, model.num_loops)}
        operands: list[SSAValue] = []
        maps: list[AffineMap] = []
        for position, (operand, map) in enumerate(zip(model.operands, model.maps)):
            loops = [loop for loop in tiles if loop in map.used_dims()]
            cuts = {map.results.index(AffineDimExpr(loop)): tiles[loop] for loop in loops}
            filler = None
            if position in self.padding:
                filler = padding_element(builder, operand, self.padding[position])
            operands.append(_pack(builder, operand, cuts, filler))
            indices = (*map.results, *(AffineDimExpr(inner[loop]) for loop in loops))
            maps.append(AffineMap(model.num_loops + len(tiles), 0, indices))
        packed = as_generic(model, operands, maps)
        iterators = *model.iterators, *(model.iterators[loop] for loop in tiles)
        packed.iterator_types = ArrayAttr(IteratorTypeAttr(each) for each in iterators)
        builder.insert(packed)
        for index in on_tensors(packed).index_ops:
            if (loop := index.dim.value.data) in tiles:
                _join_index(builder.at(InsertPoint.after(index)), index, tiles[loop], inner[loop])
        results: list[SSAValue] = []
        for result, old, new in zip(packed.results, model.outputs, packed.outputs, strict=True):
            if new is not old and isinstance(new.owner, PackOp):
                result = builder.insert(UnpackOp(result, old, new.owner.layout), "unpacked").result
            results.append(result)
        rewriter.replace(op, (), results)
        return packed


def _pack(
    builder: IndexBuilder, value: SSAValue, tiles: Mapping[int, Index], filler: SSAValue | None
) -> SSAValue:
    """The tensor with these axes cut into tiles."""
    if not tiles:
        return value
    sizes = extents(value)
    counts = [size.ceildiv(tiles.get(axis, 1)) for axis, size in enumerate(sizes)]
    dest = empty(builder, [*map(Axis.of, (*counts, *tiles.values()))], value)
    layout = Layout(tuple(range(len(sizes))), tuple(tiles), (*map(builder.mixed, tiles.values()),))
    return builder.insert(PackOp(value, dest, layout, filler), "packed").result


def _join_index(builder: IndexBuilder, outer: IndexOp, tile: Index, inner_loop: int) -> None:
    """Make the users of a position, which now counts tiles, see it count elements again."""
    if outer.next_op is not None and (uses := set(outer.result.uses)):
        builder = builder.at(InsertPoint.before(outer.next_op))
        inner = builder.insert(IndexOp(inner_loop))
        joined = builder.value(Index.of(outer.result) * tile + Index.of(inner.result))
        builder.rewriter.replace_uses_with_if(outer.result, joined, uses.__contains__)


def plan_packing(op: Operation, sizes: Sequence[Mixed]) -> Packing:
    """Plan to cut each loop of a structured op into tiles of a size. 0 leaves a loop whole."""
    model = on_tensors(op)
    if len(sizes) != model.num_loops:
        reason = "requires number of packed sizes match the number of loops"
        raise Refusal(op, f"{reason} ({len(sizes)} vs {model.num_loops})")
    return _plan(model, range(model.num_loops), dict(enumerate(read_size(n, op) for n in sizes)))


def plan_matmul_packing(
    op: Operation, sizes: Sequence[Mixed], multiples: Sequence[int], order: Sequence[int]
) -> Packing | None:
    """Plan to make the loops m, n and k of a contraction the innermost, and to pack them.

    `order` has the place of each among the three. A loop with a multiple is one tile, padded to it.
    None if the op has no such loops.
    """
    model = on_tensors(op)
    if (dims := contraction_dims(model)) is None or not (dims.m and dims.n and dims.k):
        return None
    loops, lengths = (dims.m[-1], dims.n[-1], dims.k[-1]), loop_extents(model)
    tiles = {
        loop: lengths[loop].ceildiv(multiple) * multiple if multiple else read_size(size, op)
        for loop, size, multiple in zip(loops, sizes, multiples or (0, 0, 0), strict=True)
    }
    others = (loop for loop in range(model.num_loops) if loop not in loops)
    return _plan(model, [*others, *(loops[order.index(place)] for place in range(3))], tiles)


def _plan(model: Structured, order: Sequence[int], sizes: Mapping[int, Index]) -> Packing:
    # A run may give a size of 0 or less.
    tiles = {loop: maximum(sizes[loop], ONE) for loop in order if sizes.get(loop, ZERO) != ZERO}
    for position, map in enumerate(model.maps):
        for loop in map.used_dims().intersection(tiles):
            if [x for x in map.results if loop in x.used_dims()] != [AffineDimExpr(loop)]:
                reason = f"loop #{loop} is not the index of exactly one axis of operand #{position}"
                raise Refusal(model.op, f"data tiling failed: {reason}")
    memory = MemoryAnalysis(model.op)
    nest = [*order, *(loop for loop, size in tiles.items() if size != ONE)]
    ordering.check(model, [loop for loop in nest if model.static_extents[loop] != 1], memory)
    lengths = loop_extents(model)
    ragged = [loop for loop, size in tiles.items() if lengths[loop] % size != ZERO]
    values = padding_values(model, ragged)
    padded = [n for n, map in enumerate(model.maps) if map.used_dims().intersection(ragged)]
    return Packing(model.op, list(order), tiles, {n: values.get(n) for n in padded}, memory.assumed)


class Transposed(NamedTuple):
    op: GenericOp
    pack: PackOp
    unpack: UnpackOp | None


@dataclass(frozen=True)
class PackTransposition:
    op: Operation
    pack: PackOp
    unpack: UnpackOp | None
    outer: Sequence[int]
    inner: Sequence[int]

    def apply(self, rewriter: PatternRewriter) -> Transposed:
        model, old = on_tensors(self.op), self.pack
        order = [*self.outer, *(len(self.outer) + axis for axis in self.inner)]
        builder, axes = IndexBuilder.before(old, rewriter), axes_of(old.dest)
        dest = empty(builder, [axes[axis] for axis in order], old.dest)
        layout = old.layout.transposed(self.outer, self.inner)
        pack = builder.insert(PackOp(old.source, dest, layout, old.padding_value), "packed")
        operands, maps = list(model.operands), list(model.maps)
        position = operands.index(old.result)
        results = tuple(maps[position].results[axis] for axis in order)
        operands[position], maps[position] = pack.result, AffineMap(model.num_loops, 0, results)
        op = IndexBuilder.before(self.op, rewriter).insert(as_generic(model, operands, maps))
        unpack = None
        if self.unpack is not None:
            layout = self.unpack.layout.transposed(self.outer, self.inner)
            unpack = UnpackOp(op.results[position - len(model.inputs)], self.unpack.dest, layout)
            IndexBuilder.before(self.unpack, rewriter).insert(unpack, "unpacked")
            rewriter.replace(self.unpack, (), unpack.results)
        rewriter.replace(
            self.op, (), [new if a.uses else None for a, new in zip(self.op.results, op.results)]
        )
        rewriter.erase(old)
        return Transposed(op, pack, unpack)


def plan_pack_transposition(
    target: PackOp | UnpackOp, op: Operation, outer: Sequence[int], inner: Sequence[int]
) -> PackTransposition:
    """Plan to permute the axes of an operand of `op`: `target` packs it, or unpacks its result."""
    model, pack = on_tensors(op), target
    if isinstance(target, UnpackOp):
        if not isinstance(result := target.source, OpResult) or result.op is not op:
            raise Refusal(target, "not produced by the LinalgOp target")
        pack = model.outputs[result.index].owner
    if not isinstance(pack, PackOp):
        raise Refusal(target, "could not find matching pack op")
    if (use := pack.result.get_unique_use()) is None or use.operation is not op:
        raise Refusal(pack, "not a single use by the LinalgOp target")
    layout, unpack = pack.layout, None
    if (
        use.index >= len(model.inputs)
        and (result := op.results[use.index - len(model.inputs)]).uses
    ):
        unpack = result.get_user_of_unique_use()
        is_undone = isinstance(unpack, UnpackOp) and unpack.source is result
        if not (is_undone and isinstance(unpack, UnpackOp) and unpack.layout.rank == layout.rank):
            raise Refusal(op, "the packed result has uses other than one matching unpack")
    for name, order, count in ("outer", outer, layout.rank), ("inner", inner, len(layout.inner)):
        if order and sorted(order) != list(range(count)):
            raise Refusal(target, f"invalid {name}_perm")
    outer, inner = outer or range(layout.rank), inner or range(len(layout.inner))
    return PackTransposition(op, pack, unpack, outer, inner)
