"""The rules of the ops that tile and fuse structured ops. Each plans all targets, then applies."""

from collections.abc import Sequence

from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import Operation

from xdsl_ext.analysis.indices import read
from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.dialects.transform import structured as ops
from xdsl_ext.rewrites.tiling.fuse import plan_fusion
from xdsl_ext.rewrites.tiling.generic import generalize, plan_interchange
from xdsl_ext.rewrites.tiling.greedy import fuse_greedily
from xdsl_ext.rewrites.tiling.split import plan_split
from xdsl_ext.rewrites.tiling.tile import Tiled, plan_scalarization, plan_tiling
from xdsl_ext.rewrites.tiling.tileable import as_tileable
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.registry import Results, rule, targets_of
from xdsl_ext.schedule.sizes import all_sizes, shared_sizes, sizes_per_target
from xdsl_ext.schedule.state import State

_UNTILEABLE = "only TilingInterface ops are supported", "target op"


def _handles(op: Operation, tiled: Sequence[Tiled]) -> Results:
    """The tiled ops, then the loops at each depth. A size that was 0 leaves the last empty."""
    depths = range(len(op.results) - 1)
    loops = ([loop for each in tiled for loop in each.loops[d : d + 1]] for d in depths)
    return [[each.op for each in tiled], *loops]


@rule(ops.TileUsingForOp)
def tile_using_for(op: ops.TileUsingForOp, state: State) -> Results:
    rows = sizes_per_target(op, op.sizes, len(state.ops(op.target)), state)
    mismatch = "only ops implementing TilingInterface are supported"
    targets = targets_of(op, state, as_tileable, mismatch, "target op")
    for tileable in filter(None, map(as_tileable, targets)):
        if (found := len(op.sizes)) > (rank := len(tileable.extents)):
            message = f"too many tiles provided, expected at most {rank} found {found}"
            raise SilenceableFailure(error(op, message).note(tileable.op, "target op"))
    order = op.interchange.get_values() if op.interchange else ()
    flags = op.scalable_sizes.get_values() if op.scalable_sizes else ()
    scalable = [loop for loop, flag in enumerate(flags) if flag]
    plans = [
        plan_tiling(target, sizes, interchange=order, scalable=scalable)
        for target, sizes in zip(targets, rows, strict=True)
    ]
    return _handles(op, [plan.apply(state.rewriter) for plan in plans])


@rule(ops.TileUsingForallOp)
def tile_using_forall(op: ops.TileUsingForallOp, state: State) -> Results:
    threads, sizes = shared_sizes(op, op.threads, state), shared_sizes(op, op.sizes, state)
    plans = [
        plan_tiling(target, threads or sizes, forall=True, counts=bool(threads), mapping=op.mapping)
        for target in targets_of(op, state, as_tileable, *_UNTILEABLE)
    ]
    return _handles(op, [plan.apply(state.rewriter) for plan in plans])


@rule(ops.FuseOp)
def fuse(op: ops.FuseOp, state: State) -> Results:
    sizes = shared_sizes(op, op.sizes, state)
    entries = [read(entry) for entry in shared_sizes(op, op.interchange, state)]
    if any(entry.static is None for entry in entries):
        raise SilenceableFailure(error(op, "expected the interchange to be constant"))
    order = [entry.constant for entry in entries]
    plans = [
        plan_tiling(target, sizes, interchange=order, forall=bool(op.use_forall))
        for target in targets_of(op, state, as_tileable, *_UNTILEABLE)
    ]
    # All are tiled before any is fused, since one target may be the producer of another.
    tiled = [plan.apply(state.rewriter) for plan in plans]
    for each in tiled:
        if each.loops:
            fuse_greedily(each.loops[0], state.rewriter, through_views=bool(op.apply_cleanup))
    # A target without loops may have been fused into another, and erased.
    return _handles(op, [each for each in tiled if each.op.parent is not None])


@rule(ops.FuseIntoContainingOp)
def fuse_into_containing_op(op: ops.FuseIntoContainingOp, state: State) -> Results:
    if len(containers := state.ops(op.containing_op)) != 1:
        message = f"requires exactly one containing_op handle (got {len(containers)})"
        raise DefiniteFailure(error(op, message))
    fused = plan_fusion(state.ops(op.producer_op), containers[0]).apply(state.rewriter)
    return [fused.ops, [fused.container]]


@rule(ops.SplitOp)
def split(op: ops.SplitOp, state: State) -> Results:
    chunks = _chunks(op, state)
    loop = op.dimension.value.data
    targets = targets_of(op, state, Structured.of, "only applies to structured ops", "target op")
    for model in filter(None, map(Structured.of, targets)):
        if loop not in range(model.num_loops):
            found = error(op, f"dimension {loop} does not exist in target op")
            raise SilenceableFailure(found.note(model.op, "target op"))
    plans = [plan_split(target, loop, sizes) for target, sizes in zip(targets, chunks, strict=True)]
    whole = [plan.op for plan in plans if len(plan.spans()) <= 1]
    if 0 < len(whole) < len(plans):
        found = error(op, "splitting does not produce the second part for a subset of targets")
        found = found.note(
            op, "expected splitting to produce the second part of all or none of the targets"
        )
        raise SilenceableFailure(found.note(whole[0], "first target with no second part"))
    parts = [plan.apply(state.rewriter) for plan in plans]
    return [[part for stage in zip(*parts, strict=True) for part in stage]]


def _chunks(op: ops.SplitOp, state: State) -> list[list[Mixed]]:
    """For each target, the sizes of the chunks to split off."""
    targets = len(state.ops(op.target))
    if op.multiway and targets != 1:
        message = f"requires exactly one target when multiway split is enabled (got {targets})"
        raise SilenceableFailure(error(op, message))
    if op.dynamic_chunk_sizes is None:
        return [[op.static_chunk_sizes.value.data]] * targets
    mismatch = "expected dynamic split point handle to point to a single-result index-typed op"
    sizes = all_sizes(op, op.dynamic_chunk_sizes, state, mismatch, "dynamic split point")
    if op.multiway:
        return [sizes]
    if len(sizes) != targets:
        message = (
            "expected the dynamic split point handle to point to as many operations "
            f"({len(sizes)}) as the target handle ({targets})"
        )
        raise DefiniteFailure(error(op, message))
    return [[size] for size in sizes]


@rule(ops.ScalarizeOp)
def scalarize(op: ops.ScalarizeOp, state: State) -> Results:
    plans = [plan_scalarization(target) for target in targets_of(op, state, Structured.of)]
    return _handles(op, [plan.apply(state.rewriter) for plan in plans])


@rule(ops.GeneralizeOp)
def generalize_each(op: ops.GeneralizeOp, state: State) -> Results:
    return [[generalize(target, state.rewriter) for target in targets_of(op, state, Structured.of)]]


@rule(ops.InterchangeOp)
def interchange(op: ops.InterchangeOp, state: State) -> Results:
    targets = targets_of(op, state, lambda target: isinstance(target, GenericOp))
    if not op.order:
        return [targets]
    plans = [plan_interchange(target, op.order) for target in targets]
    return [[plan.apply(state.rewriter) for plan in plans]]
