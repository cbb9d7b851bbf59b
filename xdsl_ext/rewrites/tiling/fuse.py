"""Computing a producer inside a loop, one tile for each slice that the loop takes of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from xdsl.dialects import affine, tensor
from xdsl.dialects.builtin import IndexType
from xdsl.dialects.linalg.ops import GenericOp, IndexOp
from xdsl.ir import Operation, OpResult, SSAValue, Use
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.dominance import follows, outside_uses
from xdsl_ext.analysis.effects import declared_effects, is_pure
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.slices import box_of
from xdsl_ext.diagnostics import name_of
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.dialects.scf import ForallOp
from xdsl_ext.dialects.tensor import ParallelInsertSliceOp
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.loops.counted import carry_more
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.carried import carried_from
from xdsl_ext.rewrites.tiling.partition import covers, is_disjoint
from xdsl_ext.rewrites.tiling.tile_at_slice import tile_at_slice
from xdsl_ext.rewrites.tiling.tileable import Tileable, as_tileable

MAX_COPIES = 8
"""Past this many slices of one value, equal ones share a tile, lest copies double per op."""

_AFFINE = affine.ForOp, affine.IfOp, affine.ParallelOp, affine.LoadOp, affine.StoreOp


@dataclass(frozen=True)
class Fused:
    """The new ops, and the containing op, which is a new loop if it gained results."""

    ops: Sequence[Operation]
    container: Operation


@dataclass(frozen=True)
class Fusion:
    producers: Sequence[Operation]
    """Each comes before those that it uses."""
    container: Operation

    def apply(self, rewriter: PatternRewriter) -> Fused:
        ops: list[Operation] = []
        container = self.container
        for producer in self.producers:
            if tileable := as_tileable(producer):
                container = _return_from_loop(tileable, container, rewriter)
                ops += fuse_tiles(tileable, container, rewriter)
            ops += [_clone_for(use, producer, rewriter) for use in _uses_in(container, producer)]
            erase_if_unused(producer, rewriter)
        return Fused(ops, container)


def plan_fusion(producers: Collection[Operation], container: Operation) -> Fusion:
    """Plan to compute the producers inside `container`, which uses each, directly or not."""
    members = dict.fromkeys(producers)
    uses = {
        producer: [op for op in producers_of(producer) if op in members] for producer in members
    }
    needed = {op for used in uses.values() for op in used}
    for producer in members:
        if producer not in needed and not _uses_in(container, producer):
            _check_initializes(producer, container)
        if not is_repeatable(producer):
            raise Refusal(producer, "the producer has effects on memory, so it cannot be repeated")
        if isinstance(producer, IndexOp):
            raise Refusal(producer, "the producer must stay directly in its structured op's body")
    fusion = Fusion(consumers_first(uses), container)
    _check_symbols(fusion)
    return fusion


def is_repeatable(op: Operation) -> bool:
    """Whether `op` can be run again, whole or in tiles, without anything noticing."""
    is_tileable = bool(op.results and declared_effects(op) == [] and as_tileable(op))
    return is_pure(op) or (is_tileable and not MemoryAnalysis(op).body_effects(op))


def producers_of(op: Operation) -> list[Operation]:
    return [value.op for _, value in outside_uses(op) if isinstance(value, OpResult)]


def consumers_first(uses: dict[Operation, list[Operation]]) -> list[Operation]:
    """The keys, each before the ops that it lists."""
    users: dict[Operation, list[Operation]] = {op: [] for op in uses}
    for user, used in uses.items():
        for op in used:
            users[op].append(user)
    return list(TopologicalSorter(users).static_order())


def fuse_tiles(
    producer: Tileable, container: Operation, rewriter: PatternRewriter
) -> list[Operation]:
    """Replace by tiles the slices of a producer's results in `container`; return the tiles."""
    destinations, tiles = producer.destinations, list[Operation]()
    all_carried = carried_from(container, [*producer.op.results, *destinations])
    for result in producer.op.results:
        slices = slices_in(container, result, rewriter)
        for carried in (carried for carried in all_carried if carried.init is result):
            slices += carried.reads
            extents = producer.result_extents(result.index)
            if destinations and covers(carried.box, extents, carried.nest):
                # Every element is computed in its box, so the loop can start from the destination.
                container.operands[carried.operand] = destinations[result.index]
                rewriter.notify_op_modified(container)
        if destinations:
            rewriter.replace_uses_with_if(result, destinations[result.index], _asks_for_size)
        tiles += [tile_at_slice(producer, result.index, op, all_carried, rewriter) for op in slices]
    return tiles


def slices_in(
    container: Operation, value: SSAValue, rewriter: PatternRewriter
) -> list[tensor.ExtractSliceOp]:
    """The slices of `value` in `container`, in order, after merging them if there are many."""
    users = (use.operation for use in value.uses)
    slices = [u for u in users if isinstance(u, tensor.ExtractSliceOp) and container.is_ancestor(u)]
    if len(slices) > 1:
        slices.sort(key={op: position for position, op in enumerate(container.walk())}.__getitem__)
    if len(slices) <= MAX_COPIES:
        return slices
    distinct: dict[object, tensor.ExtractSliceOp] = {}
    for op in slices:
        if (first := distinct.setdefault((op.parent, box_of(op), op.result.type), op)) is not op:
            rewriter.replace(op, (), first.results)
    return list(distinct.values())


def erase_if_unused(producer: Operation, rewriter: PatternRewriter) -> None:
    if not any(result.uses for result in producer.results):
        rewriter.erase(producer)


def _asks_for_size(use: Use) -> bool:
    return isinstance(use.operation, tensor.DimOp)


def _uses_in(container: Operation, producer: Operation) -> list[Use]:
    uses = (use for result in producer.results for use in result.uses)
    return [u for u in uses if u.operation is not container and container.is_ancestor(u.operation)]


def _check_initializes(producer: Operation, container: Operation) -> None:
    """Refuse a producer that is not used inside `container`, unless its boxes are read there."""
    loop = Loop.of(container)
    if loop is None or not any(result in loop.inits for result in producer.results):
        refusal = Refusal(producer, "could not find next producer to fuse into container")
        raise refusal.note(container, f"containing op: {_why_unused(producer, container)}")
    elif as_tileable(producer) is None:
        refusal = Refusal(producer, "the loop starts from the producer, which cannot be tiled")
    elif not any(carried.reads for carried in carried_from(container, producer.results)):
        reason = (
            "the loop starts from the producer, and its iterations do not each update a slice of "
            "their own, so a fused producer could overwrite their work"
        )
        refusal = Refusal(producer, reason)
    else:
        return
    raise refusal.note(container, "containing op")


def _why_unused(producer: Operation, container: Operation) -> str:
    """The likely mistake of a schedule whose container makes no use of the producer."""
    inner, outer = f"'{name_of(producer)}'", f"'{name_of(container)}'"
    if producer.is_ancestor(container) or _uses_in(producer, container):
        return f"the first handle holds the {inner} and the second this {outer}; swap them"
    around = container.parent_op()
    if not Loop.of(container) and around and not around.is_ancestor(producer):
        return (
            f"the second handle holds this {outer}, which does not contain a use of the {inner}; "
            f"give the '{name_of(around)}' around it"
        )
    unused = f"nothing inside this {outer} uses the {inner}"
    users = [use.operation for result in producer.results for use in result.uses]
    if between := next((user for user in users if _uses_in(container, user)), None):
        return f"{unused} itself; first fuse the '{name_of(between)}' that stands between them"
    if container in users:
        return f"{unused}; tile it first, and give the loop that this makes"
    if not users:
        return f"{unused}, whose results have no uses left"
    return f"{unused}, which feeds only {', '.join(sorted({repr(name_of(u)) for u in users}))}"


def _check_symbols(fusion: Fusion) -> None:
    """In a loop, an index is an affine symbol only if it is computed from other such indices."""
    index, needed = IndexType(), set[SSAValue]()
    for producer in (op for op in fusion.producers if index in op.result_types):
        users = (use.operation for use in _uses_in(fusion.container, producer))
        if needed.intersection(producer.results) or any(isinstance(u, _AFFINE) for u in users):
            if any(type != index for type in producer.operand_types):
                raise Refusal(producer, "a copy of the producer would not be an affine symbol")
            needed.update(producer.operands)


def _clone_for(use: Use, producer: Operation, rewriter: PatternRewriter) -> Operation:
    """Give one use a whole copy of the producer."""
    user = before = use.operation
    parent = user.parent_op()
    if parent and (isinstance(user, ParallelInsertSliceOp) or _is_scalar_body(parent, producer)):
        before = parent
    copies: dict[SSAValue, SSAValue] = {}
    copy = rewriter.insert(producer.clone(copies), InsertPoint.before(before))
    user.operands[use.index] = copies[user.operands[use.index]]
    rewriter.notify_op_modified(user)
    return copy


def _is_scalar_body(op: Operation, producer: Operation) -> bool:
    """Whether a copy of the producer inside `op` would redo a loop nest for each element."""
    return bool(producer.regions) and Structured.of(op) is not None


def _return_from_loop(
    producer: Tileable, container: Operation, rewriter: PatternRewriter
) -> Operation:
    """Let a forall that visits all of a producer's result give it to the users after the loop.

    As in MLIR, this is done for generic ops. Any other producer stays for those users.
    """
    if not isinstance(producer.op, GenericOp) or not isinstance(container, ForallOp):
        return container
    for result, destination in zip(producer.op.results, producer.destinations, strict=True):
        uses = (use for use in result.uses if not _asks_for_size(use))
        later = {use for use in uses if follows(use.operation, container)}
        nest, extents = [Loop(container)], producer.result_extents(result.index)
        for part in slices_in(container, result, rewriter) if later else ():
            box, always_runs = box_of(part), part.parent_op() is container
            if always_runs and is_disjoint(box, nest) and covers(box, extents, nest):
                container = _add_output(container, destination, part, rewriter)
                container.results[-1].name_hint = result.name_hint
                rewriter.replace_uses_with_if(result, container.results[-1], later.__contains__)
                break
    return container


def _add_output(
    loop: ForallOp, init: SSAValue, part: tensor.ExtractSliceOp, rewriter: PatternRewriter
) -> ForallOp:
    """Rebuild a loop with one more result, which gathers the slice `part` of every iteration."""
    wider = carry_more(Loop(loop), [init], rewriter).op
    assert isinstance(wider, ForallOp)
    inserts = IndexBuilder(
        rewriter, InsertPoint.at_end(wider.terminator.region.block), loop.location
    )
    inserts.insert(ParallelInsertSliceOp(part.result, wider.output_arguments[-1], Slice.of(part)))
    return wider
