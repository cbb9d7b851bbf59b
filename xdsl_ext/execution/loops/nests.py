"""Running the iterations of a loop op: as lanes where that keeps the result, else one by one."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from xdsl.ir import Operation

from xdsl_ext.execution.buffers import overlaps_itself
from xdsl_ext.execution.dtypes import dtype_of
from xdsl_ext.execution.loops.independence import ALLOCATIONS, Independence, independence
from xdsl_ext.execution.loops.lanes import PRIVATE, LaneStager
from xdsl_ext.execution.loops.model import LOOPS, Loop, loop_of
from xdsl_ext.execution.machine import Frame
from xdsl_ext.execution.ownership import is_memref
from xdsl_ext.execution.staging import Staged, Stager

MIN_LANES = 6
"""Fewer iterations than this are faster one by one."""
MAX_LANES = 2**15
"""How many iterations of a nest run at once, so that their values stay in the cache."""

Iteration: TypeAlias = Callable[[Stager], Staged]
"""Stages what a loop op does at one point."""
_Runner: TypeAlias = Callable[[Frame, range], None]


def stage_loop(op: Operation, iteration: Iteration, stager: Stager) -> Staged:
    return _nest(loop_of(op), iteration, stager)


def _nest(loop: Loop | None, iteration: Iteration, stager: Stager) -> Staged:
    """Each way to run a loop is staged when first needed, or a nest would have exponentially many."""
    if loop is None:
        return iteration(stager)
    points = loop.stage_range(stager)
    one_by_one = cache(lambda: _one_by_one(loop, iteration, stager))
    at_once = cache(lambda: _at_once(loop, iteration, stager, one_by_one))

    def run(frame: Frame) -> None:
        todo = points(frame)
        ((todo[MIN_LANES - 1 :] and at_once()) or one_by_one())(frame, todo)

    return run


def _one_by_one(loop: Loop, iteration: Iteration, stager: Stager) -> _Runner:
    slot, dtype = stager.slot(loop.variable), dtype_of(loop.variable.type)
    convert = (lambda n: np.uint64(n).astype(dtype)) if loop.is_unsigned else dtype.type
    body = _nest(loop.inner, iteration, stager)

    def run(frame: Frame, points: range) -> None:
        for frame[slot] in map(convert, points):
            body(frame)

    return run


def _at_once(
    loop: Loop, iteration: Iteration, stager: Stager, one_by_one: Callable[[], _Runner]
) -> _Runner | None:
    machine = stager.machine
    if not machine.options.array_loops:
        return None
    if machine.races and any(op.name == "scf.forall" for op in loop.op.walk()):
        return None
    around, rank = (stager.axes, stager.rank) if isinstance(stager, LaneStager) else ((), 0)
    if (proof := independence(loop, around, stager.ownership)) is None:
        return None
    lanes = LaneStager(stager, [*around, proof], rank or _depth(loop.op))
    batches = _batches(_nest(loop.inner, iteration, lanes), lanes)
    is_safe, pieces = _stage_disjoint(proof, stager), _stage_pieces(proof, stager)

    def run(frame: Frame, points: range) -> None:
        safe = around or is_safe(frame)
        for piece in pieces(frame, points) if proof.guards else [points]:
            (batches if safe and piece[MIN_LANES - 1 :] else one_by_one())(frame, piece)

    return run


def _depth(op: Operation) -> int:
    """The largest number of induction variables that are in scope anywhere in `op`."""
    inner = (_depth(o) for region in op.regions for block in region.blocks for o in block.ops)
    return max(inner, default=0) + (len(LOOPS[op.name](op)) if op.name in LOOPS else 0)


def _batches(body: Staged, lanes: LaneStager) -> _Runner:
    """Run the innermost loop of `lanes` in batches, which are smaller if its own are wider."""
    axis, loop = len(lanes.axes) - 1, lanes.axes[-1].loop
    variable, current, kept = map(lanes.slot, (loop.variable, loop, PRIVATE))
    own_width, inner_width = lanes.slot(("width", axis)), lanes.slot(("width", axis + 1))
    dtype = dtype_of(loop.variable.type)
    shape = [-1 if n == axis else 1 for n in range(lanes.rank)]
    last_lane = (*[slice(None)] * axis, slice(-1, None))
    width = MAX_LANES if axis + 1 < lanes.rank and _depth(loop.op) > 1 else 1

    def run(frame: Frame, points: range) -> None:
        nonlocal width
        if not axis:
            frame[kept] = {}
        while points:
            count = max(1, MAX_LANES // width)
            frame[current] = batch = points[:count]
            frame[variable] = np.arange(batch.start, batch.stop, batch.step, dtype).reshape(shape)
            body(frame)
            width = frame.pop(inner_width, 1)
            frame[own_width] = max(frame.get(own_width, 0), len(batch) * width)
            points = points[count:]
        if axis:
            frame[kept] = {k: v[last_lane] if v.ndim else v for k, v in frame[kept].items()}
        else:
            del frame[kept], frame[variable]

    return run


def _stage_disjoint(proof: Independence, stager: Stager) -> Callable[[Frame], bool]:
    """Whether the memrefs that the loop writes share no memory, as its proof takes for granted."""
    buffers = [array for array in proof.outside if is_memref(array)]
    fresh = {b for b in buffers if isinstance(b.owner, Operation) and b.owner.name in ALLOCATIONS}
    written = [b for b in buffers if b in proof.written]
    pairs = [
        (stager.slot(a), stager.slot(b))
        for a in written
        for b in buffers
        if a is not b and not (a in fresh and b in fresh)
    ]
    alone = [stager.slot(buffer) for buffer in written]
    return lambda frame: (
        not (
            any([overlaps_itself(frame[slot]) for slot in alone])
            or any([np.may_share_memory(frame[a], frame[b]) for a, b in pairs])
        )
    )


def _stage_pieces(proof: Independence, stager: Stager) -> Callable[[Frame, range], list[range]]:
    """Cut a range wherever a guard changes its mind."""
    guards = [
        (g.constraint.relation, g.factor, g.rest.stage(stager)) for g in proof.guards if g.factor
    ]

    def pieces(frame: Frame, points: range) -> list[range]:
        cuts = {0, len(points)}
        for relation, factor, rest in guards:
            first, slope = factor * points.start + rest(frame), factor * points.step
            for cut in (-first // slope, -first // slope + 1):
                value = first + cut * slope
                if 0 < cut < len(points) and relation(value - slope, 0) != relation(value, 0):
                    cuts.add(cut)
        return [points[start:stop] for start, stop in pairwise(sorted(cuts))]

    return pieces
