"""Computing the user of a loop's result inside the loop, on each tile as soon as it is final."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.dominance import outside_uses
from xdsl_ext.analysis.effects import is_movable
from xdsl_ext.analysis.indices import extents
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.slices import ZERO, Box, Span
from xdsl_ext.dialects.linalg.model import shape_of
from xdsl_ext.dialects.linalg.operands import element_type_of
from xdsl_ext.dialects.mixed import as_shape
from xdsl_ext.dialects.scf import ForallOp
from xdsl_ext.dialects.tensor import ParallelInsertSliceOp
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.loops.counted import carry_more
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.carried import CarriedTensor, updated_by_box
from xdsl_ext.rewrites.tiling.fuse import Fused, is_repeatable
from xdsl_ext.rewrites.tiling.partition import covers, is_disjoint
from xdsl_ext.rewrites.tiling.tile_at_slice import replace_slice
from xdsl_ext.rewrites.tiling.tileable import (
    Tile,
    Tileable,
    TileOrder,
    as_tileable,
    build_slice,
    extract_box,
    insert_box,
)


@dataclass(frozen=True)
class ConsumerFusion:
    consumer: Operation
    sources: Mapping[int, CarriedTensor]
    """The results of the loop that it uses, by position. Their nests end where a box is final."""
    tile: Tile
    hoisted: Sequence[Operation]
    """The ops after the loop that the consumer needs, in order."""

    def apply(self, rewriter: PatternRewriter) -> Fused:
        consumer, old = self.consumer, next(iter(self.sources.values())).nest
        starts = {position: source.init for position, source in self.sources.items()}
        for position, init in starts.items():
            result = old[0].op.results[position]
            rewriter.replace_uses_with_if(result, init, lambda use: _asks_size(use.operation))
        for op in self.hoisted:
            op.detach()
            rewriter.insert(op, InsertPoint.before(old[0].op))
        # Where the consumer updates the loop's result, each element is written anew.
        renamed: dict[SSAValue, SSAValue] = {old[0].op.results[n]: starts[n] for n in starts}
        inits: Sequence[SSAValue] = [renamed.get(x, x) for x in _tileable(consumer).destinations]
        nest: list[Loop] = []
        for loop in old:
            nest.append(carry_more(loop, inits, rewriter))
            inits = nest[-1].carried[-len(inits) :]
        op = self._build_tile(nest, inits, rewriter)
        for outer, inner in pairwise(nest):
            _yield_last(outer, inner.op.results[-len(inits) :], rewriter)
        for position, init in starts.items():
            self._use_tiles(nest, position, init, rewriter)
        rewriter.replace(consumer, (), nest[0].op.results[-len(inits) :])
        return Fused([op], nest[0].op)

    def _build_tile(
        self, nest: Sequence[Loop], wholes: Sequence[SSAValue], rewriter: PatternRewriter
    ) -> Operation:
        tileable, loop = _tileable(self.consumer), nest[-1]
        builder = IndexBuilder(
            rewriter, InsertPoint.before(loop.terminator), self.consumer.location
        )
        pairs = zip(tileable.destinations, wholes, strict=True)
        starts = [old if _is_result(old, nest[0].op) else new for old, new in pairs]
        op = tileable.build(builder, self.tile, starts)
        boxes = [tileable.written(result.index, self.tile) for result in op.results]
        updates = list(zip(op.results, wholes, boxes, strict=True))
        if isinstance(loop.op, ForallOp):
            inserts = builder.at(InsertPoint.at_end(loop.op.terminator.region.block))
            for part, whole, box in updates:
                at = build_slice(builder, box, whole)
                inserts.insert(ParallelInsertSliceOp(part, whole, at))
        else:
            _yield_last(loop, [insert_box(builder, *update) for update in updates], rewriter)
        return op

    def _use_tiles(
        self, nest: Sequence[Loop], position: int, init: SSAValue, rewriter: PatternRewriter
    ) -> None:
        """Put what an iteration has computed in the place of the new slices of a loop's result."""
        result, loop = nest[0].op.results[position], nest[-1]
        source = updated_by_box(nest[0], position)
        assert source is not None
        rewriter.replace_uses_with_if(result, init, lambda use: _asks_size(use.operation))
        for op in [use.operation for use in result.uses if loop.op.is_ancestor(use.operation)]:
            assert isinstance(op, tensor.ExtractSliceOp)
            builder, box = IndexBuilder.before(op, rewriter), self.sources[position].box
            if len(source.nest) > len(nest):  # The inner loops are done with the box.
                value = extract_box(builder, _result_of(source, len(nest)), box)
            else:
                value = _with_all_axes(builder, source.write.source, box)
            replace_slice(builder, op, value)


def _tileable(op: Operation) -> Tileable:
    tileable = as_tileable(op)
    if tileable is None or not tileable.destinations or not is_repeatable(op):
        raise Refusal(op, "the consumer must be an op on tensors that has tiles and no effects")
    return tileable


def _asks_size(op: Operation) -> bool:
    return isinstance(op, tensor.DimOp)


def _is_result(value: SSAValue, loop: Operation) -> bool:
    return value.owner is loop


def _yield_last(loop: Loop, values: Sequence[SSAValue], rewriter: PatternRewriter) -> None:
    loop.terminator.operands = [*loop.terminator.operands[: -len(values)], *values]
    rewriter.notify_op_modified(loop.terminator)


def _result_of(source: CarriedTensor, depth: int) -> SSAValue:
    """What the loop at this depth makes of the tensor."""
    position = source.operand - source.nest[0].first_init
    for outer, inner in pairwise(source.nest[: depth + 1]):
        position = inner.inits.index(outer.carried[position])
    return source.nest[depth].op.results[position]


def _with_all_axes(builder: IndexBuilder, part: SSAValue, box: Box) -> SSAValue:
    """A tensor that fills a box, with the axes of size 1 that it may lack."""
    if len(shape_of(part)) == len(box):
        return part
    shape = as_shape([builder.mixed(span.size) for span in box])
    sizes = [builder.value(span.size) for span, size in zip(box, shape) if size == DYNAMIC_INDEX]
    empty = builder.insert(tensor.EmptyOp(sizes, TensorType(element_type_of(part), shape)))
    return insert_box(builder, part, empty.tensor, tuple(Span(ZERO, span.size) for span in box))


def _require_loop(op: Operation) -> Loop:
    if not isinstance(op, scf.ForOp | ForallOp) or (loop := Loop.of(op)) is None:
        raise Refusal(op, "a consumer can be fused only into an scf.for or an scf.forall")
    return loop


def first_consumer(inserts: Sequence[Operation], op: Operation) -> Operation:
    """The first op with tiles that uses each result of the loop `op` that these ops update."""
    loop, user = _require_loop(op), op
    carried = ((result, updated_by_box(loop, result.index)) for result in op.results)
    results = {each.write: result for result, each in carried if each}
    for insert in (insert for insert in inserts if insert not in results):
        raise Refusal(insert, "expected the one insert that updates a result of the loop")
    wanted = {result for write, result in results.items() if write in inserts}
    while user := user.next_op:
        if wanted and wanted <= set(user.operands) and as_tileable(user):
            return user
    raise Refusal(op, "could not fetch consumer to fuse: no op with tiles uses these results")


def plan_consumer_fusion(consumer: Operation, op: Operation) -> ConsumerFusion:
    """Plan to compute `consumer` in the loop `op`, or in the nest that starts there."""
    loop, tileable = _require_loop(op), _tileable(consumer)
    used = {n: x for n, x in enumerate(consumer.operands) if isinstance(x, OpResult) and x.op is op}
    if not used or consumer.parent is not op.parent:
        reason = "the consumer must be in the loop's block, with a result of it as an operand"
        raise Refusal(consumer, reason).note(op, "the loop")
    sources = {x.index: _final_boxes(loop, x.index, consumer) for x in used.values()}
    (nest, tile), *others = (
        (sources[x.index].nest, _tile(tileable, n, sources[x.index])) for n, x in used.items()
    )
    if any(other != (nest, tile) for other in others):
        raise Refusal(consumer, "its operands come from the loop in tiles that do not match")
    concurrent = isinstance(nest[-1].op, ForallOp)
    for axis in (axis for axis in tile if concurrent and axis in tileable.dependent):
        reason = f"fusion is not thread safe at axis #{axis}, along which the consumer reduces"
        raise Refusal(consumer, reason)
    sizes = {axis: span.size.static for axis, span in tile.items()}
    tileable.check(TileOrder(sizes, concurrent), MemoryAnalysis(consumer))
    return ConsumerFusion(consumer, sources, tile, _needed(consumer, op, set(used.values())))


def _final_boxes(loop: Loop, position: int, consumer: Operation) -> CarriedTensor:
    """A carried tensor, with only those loops of its nest that move its box."""
    if found := updated_by_box(loop, position):
        # Anew, since the values that hold these indices may lie in the loops that are left out.
        box = tuple(
            Span(s.offset.substitute({}), s.size.substitute({}), s.stride) for s in found.box
        )
        nest = list(found.nest)
        while nest and not any(_moves(span, nest[-1]) for span in box):
            nest.pop()
        nest = nest or [loop]
        is_scf = all(isinstance(each.op, scf.ForOp | ForallOp) for each in nest)
        if box and is_scf and is_disjoint(box, nest) and covers(box, extents(found.init), nest):
            return replace(found, nest=nest, box=box)
    reason = (
        f"the iterations do not each finish a slice of their own of result #{position}, and cover "
        "it together"
    )
    raise Refusal(consumer, reason).note(loop.op, "the loop")


def _moves(span: Span, loop: Loop) -> bool:
    indices = span.offset, span.size, span.stride
    return any(loop.op.is_ancestor(value.owner) for index in indices for value in index.values())


def _tile(consumer: Tileable, operand: int, source: CarriedTensor) -> Tile:
    """The tile that reads just the box of an operand, with its loops in the order of the nest."""
    tile: dict[int, Span] = {}
    for loop in source.nest:
        for axis, span in enumerate(source.box):
            reader = consumer.reading(operand, axis, span)
            if reader is None and _moves(span, loop):
                reason = f"no tile of the consumer reads just a part of operand #{operand}"
                raise Refusal(consumer.op, f"{reason} along axis #{axis}")
            if reader is not None and not set(loop.variables).isdisjoint(span.offset.values()):
                tile.setdefault(*reader)
    return tile


def _needed(consumer: Operation, loop: Operation, fused: set[OpResult]) -> list[Operation]:
    """The ops between the two that the consumer depends on, if they can go before the loop."""
    needed: list[Operation] = []
    wanted: set[object] = set()
    op = consumer
    while op is not loop:
        if op is consumer or op in wanted:
            for user, value in outside_uses(op):
                is_fused = value in fused and (user is consumer or _asks_size(user))
                if _is_result(value, loop) and not is_fused:
                    reason = "the consumer needs a result of the loop in another way too"
                    raise Refusal(consumer, reason).note(user, "through this op")
                wanted.add(value.owner)
            if op is not consumer and not is_movable(op):
                reason = "the consumer needs an op that cannot move before the loop"
                raise Refusal(consumer, reason).note(op, "this one")
            needed.append(op)
        assert op.prev_op is not None
        op = op.prev_op
    return needed[:0:-1]
