"""Running the iterations of a loop op: as lanes where that keeps the result, else in order."""

from collections.abc import Callable
from functools import cache
from itertools import combinations, pairwise, product

import numpy as np
from xdsl.dialects import memref
from xdsl.ir import Operation, SSAValue

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.dtypes import wrap_index
from xdsl_ext.calling.layouts import overlaps_itself
from xdsl_ext.execution.core.liveness import is_memref
from xdsl_ext.execution.core.loops import (
    LOOPS,
    Iteration,
    Loop,
    Runner,
    is_watched,
    loop_body,
    loops_of,
    stage_nest,
)
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.scalars.encoding import Function, storing
from xdsl_ext.execution.core.staging import Stager
from xdsl_ext.execution.core.steps import Staged, Steps
from xdsl_ext.execution.fast.loops.body import Body
from xdsl_ext.execution.fast.loops.dependences import is_race_free, needed_expansions
from xdsl_ext.execution.fast.loops.expansion import Expansion
from xdsl_ext.execution.fast.loops.lanes import Axis, LaneStager
from xdsl_ext.execution.fast.loops.linear import SMALL
from xdsl_ext.execution.fast.loops.streams import StreamStager
from xdsl_ext.execution.fast.scalar import ScalarStager, only_subscripts

MIN_LANES = 6
"""Fewer iterations than this are faster one by one."""
MIN_STREAM = 16
"""Fewer iterations than this do not repay the opening of streams."""
MAX_LANES = 2**17
"""How many iterations of a nest run at once, so that their values stay in the cache."""

_MAX_AXES = 16
"""NumPy limits the rank of an array."""


class LoopStager(ScalarStager):
    def loop(self, loop: Loop, iteration: Iteration, in_order: Callable[[], Runner]) -> Runner:
        """A nest can run in exponentially many ways, so each is staged when first needed."""
        one_by_one = cache(lambda: _one_by_one(loop, iteration, self, in_order))
        faster = cache(
            lambda: (
                _at_once(loop, iteration, self, one_by_one)
                or _streamed(loop, iteration, self, one_by_one)
            )
        )

        def run(frame: Frame, points: range) -> None:
            runner = faster() if _is_long(points) and _is_small(points) else None
            (runner or one_by_one())(frame, points)

        return run


class _LaneStager(LoopStager, LaneStager):
    """The loops inside one that runs as lanes may do so too."""


def _is_long(points: range) -> bool:
    return points.start + (MIN_LANES - 1) * points.step < points.stop


def _is_small(points: range) -> bool:
    return points.start in SMALL and points.stop in SMALL and points.step in SMALL


def _one_by_one(
    loop: Loop, iteration: Iteration, stager: Stager, in_order: Callable[[], Runner]
) -> Runner:
    if is_watched(loop, stager):
        return in_order()
    return _repeating(loop, loop_body(loop, iteration, stager), stager)


def _repeating(loop: Loop, body: Steps, stager: Stager) -> Runner:
    slot, store = stager.slot(loop.variable), storing(loop.variable.type)
    takes_integers = only_subscripts(loop.variable, stager) and not loop.is_unsigned

    def run(frame: Frame, points: range) -> None:
        if takes_integers and _is_small(points):
            return body.repeat(frame, slot, points)
        while points:
            body.repeat(frame, slot, _values(points[:MAX_LANES], store))
            points = points[MAX_LANES:]

    return run


def _streamed(
    loop: Loop, iteration: Iteration, stager: Stager, one_by_one: Callable[[], Runner]
) -> Runner | None:
    if stager.machine.races or stager.is_vectorized or loop.inner or loop.is_unsigned:
        return None
    streaming = StreamStager(stager, Body(loop, stager.liveness))
    if not streaming.streams:
        return None
    with_streams = _repeating(loop, iteration(streaming), streaming)

    def run(frame: Frame, points: range) -> None:
        pays = points[MIN_STREAM - 1 :] and streaming.open(frame, points)
        (with_streams if pays else one_by_one())(frame, points)
        streaming.close(frame)

    return run


def _values(points: range, store: Function) -> Array:
    """`np.arange` counts in floats, and an unsigned loop may run past the signed range."""
    if _is_small(points):
        return store(np.arange(points.start, points.stop, points.step, dtype=np.int64))
    return store(np.array([point % 2**64 for point in points], np.uint64))


def _at_once(
    loop: Loop, iteration: Iteration, stager: Stager, one_by_one: Callable[[], Runner]
) -> Runner | None:
    races = stager.machine.races
    if races and _may_race(loop, stager):
        return None
    body = Body(loop, stager.liveness)
    if (expansions := needed_expansions(body)) is None:
        return None
    around, rank = (stager.axes, stager.rank) if isinstance(stager, LaneStager) else ((), 0)
    if (rank := rank or _depth(loop.op)) > _MAX_AXES:
        return None
    lanes = _LaneStager(stager, [*around, Axis(body, expansions)], rank)
    batches = _batches(stage_nest(loop.inner, iteration, lanes), lanes)
    disjoint, pieces = _stage_disjoint(body, stager), _stage_pieces(body, stager)

    def run(frame: Frame, points: range) -> None:
        hides_writes = expansions and races and races.is_watching
        is_safe = not hides_writes and (around or disjoint(frame))
        for piece in pieces(frame, points) if body.guards else [points]:
            (batches if is_safe and _is_long(piece) else one_by_one())(frame, piece)

    return run


def _may_race(loop: Loop, stager: Stager) -> bool:
    """Lanes would hide the iterations of this or an inner parallel loop from the detector."""
    loops = [*loop.and_inner(), *(each for op in loop.body.walk() for each in loops_of(op))]
    return not all(is_race_free(Body(each, stager.liveness)) for each in loops if each.is_parallel)


def _depth(op: Operation) -> int:
    """The largest number of induction variables that are in scope anywhere in `op`."""
    inner = (_depth(o) for region in op.regions for block in region.blocks for o in block.ops)
    return max(inner, default=0) + len(loops_of(op))


def _batches(body: Staged, lanes: LaneStager) -> Runner:
    """Run the innermost loop of `lanes` in batches: the wider an iteration, the fewer in each.

    A loop learns that width from the inner loops of its previous batch.
    """
    axis, loop = len(lanes.axes) - 1, lanes.axes[-1].body.loop
    variable, current = lanes.slot(loop.variable), lanes.slot(loop)
    own_width, inner_width = lanes.slot(("width", axis)), lanes.slot(("width", axis + 1))
    store = storing(loop.variable.type)
    shape = [-1 if n == axis else 1 for n in range(lanes.rank)]
    for array, expansion in lanes.axes[-1].expansions.items():
        outer = [
            each.expansions[array].array for each in lanes.axes[:-1] if array in each.expansions
        ]
        body = _expanding(body, expansion, [array, *outer][-1], lanes)
    least = max((expansion.row_size for expansion in lanes.axes[-1].expansions.values()), default=1)
    width = MAX_LANES if loop.inner or any(op.name in LOOPS for op in loop.body.walk()) else least

    def run(frame: Frame, points: range) -> None:
        nonlocal width
        while points:
            frame[current] = batch = points[: max(1, MAX_LANES // width)]
            frame[variable] = _values(batch, store).reshape(shape)
            body(frame)
            width = max(least, frame.pop(inner_width, 1))
            frame[own_width] = max(frame.get(own_width, 0), len(batch) * width)
            points = points[len(batch) :]
        del frame[variable]

    return run


def _expanding(body: Staged, expansion: Expansion, array: SSAValue, stager: Stager) -> Staged:
    temporary, wide, start, lanes = map(
        stager.slot, (array, expansion.array, expansion.start, expansion.loop)
    )

    def run(frame: Frame) -> None:
        frame[wide] = expansion.expand(frame[temporary], frame[lanes])
        frame[start] = np.int64(frame[lanes].start)
        body(frame)
        expansion.contract(frame.pop(wide), frame[temporary], frame[lanes])

    return run


def _stage_disjoint(body: Body, stager: Stager) -> Callable[[Frame], bool]:
    """Whether the memrefs that the loop writes share no memory, as its test takes for granted."""
    buffers = [array for array in body.accesses if is_memref(array)]
    written = [stager.slot(buffer) for buffer in buffers if buffer in body.written]
    fresh = {each for each in buffers if isinstance(each.owner, memref.AllocOp | memref.AllocaOp)}
    others = [buffer for buffer in buffers if buffer not in fresh]
    pairs = [
        (stager.slot(a), stager.slot(b))
        for a, b in (*combinations(others, 2), *product(others, fresh))
        if a in body.written or b in body.written
    ]
    return lambda frame: (
        not (
            any(overlaps_itself(frame[slot]) for slot in written)
            or any(np.may_share_memory(frame[a], frame[b]) for a, b in pairs)
        )
    )


def _stage_pieces(body: Body, stager: Stager) -> Callable[[Frame, range], list[range]]:
    """Split a range wherever a guard's outcome changes: at zero, or where its value wraps."""
    guards = [
        (g.constraint.relation, g.factor, g.rest.stage(stager)) for g in body.guards if g.factor
    ]

    def pieces(frame: Frame, points: range) -> list[range]:
        cuts = {0, len(points)}
        for relation, factor, rest in guards:
            first, slope = wrap_index(factor * points.start + rest(frame)), factor * points.step
            for edge, past in product((-(2**63), 0, 2**63), (0, 1)):
                cut = (edge - first) // slope + past
                before, after = (wrap_index(first + n * slope) for n in (cut - 1, cut))
                if 0 < cut < len(points) and relation(before, 0) != relation(after, 0):
                    cuts.add(cut)
        return [points[start:stop] for start, stop in pairwise(sorted(cuts))]

    return pieces
