"""Running the iterations of a loop op: as lanes where that keeps the result, else in order."""

from collections.abc import Callable
from functools import cache
from itertools import combinations, pairwise, product
from typing import TypeAlias

import numpy as np
from xdsl.ir import Operation, SSAValue

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.dtypes import wrap_index
from xdsl_ext.calling.layouts import overlaps_itself
from xdsl_ext.execution.accesses import only_subscripts
from xdsl_ext.execution.loops.body import Body
from xdsl_ext.execution.loops.independence import independence, is_race_free
from xdsl_ext.execution.loops.lanes import Axis, LaneStager
from xdsl_ext.execution.loops.linear import SMALL
from xdsl_ext.execution.loops.model import LOOPS, Loop, loops_of
from xdsl_ext.execution.loops.spreading import Spread
from xdsl_ext.execution.loops.streams import StreamStager
from xdsl_ext.execution.machine import Frame
from xdsl_ext.execution.ownership import is_memref
from xdsl_ext.execution.scalars.encoding import Function, storing
from xdsl_ext.execution.staging import Stager
from xdsl_ext.execution.steps import Staged, Steps

MIN_LANES = 6
"""Fewer iterations than this are faster one by one."""
MIN_STREAM = 16
"""Fewer iterations than this do not repay the opening of streams."""
MAX_LANES = 2**17
"""How many iterations of a nest run at once, so that their values stay in the cache."""

_MAX_AXES = 16
"""NumPy limits the rank of an array."""

Iteration: TypeAlias = Callable[[Stager], Steps]
"""Stages what a loop op does at one point."""
_Runner: TypeAlias = Callable[[Frame, range], None]


def stage_loop(op: Operation, iteration: Iteration, stager: Stager) -> Staged:
    return _nest(next(iter(loops_of(op)), None), iteration, stager)


def _nest(loop: Loop | None, iteration: Iteration, stager: Stager) -> Staged:
    """A nest can run in exponentially many ways, so each is staged when first needed."""
    if loop is None:
        return iteration(stager).run
    points, is_abridged = loop.stage_range(stager), stager.machine.options.abridge_loops
    one_by_one = cache(lambda: _one_by_one(loop, iteration, stager))
    faster = cache(
        lambda: (
            _at_once(loop, iteration, stager, one_by_one)
            or _streamed(loop, iteration, stager, one_by_one)
        )
    )

    def run(frame: Frame) -> None:
        todo = _abridged(loop, points(frame)) if is_abridged else points(frame)
        runner = faster() if _is_long(todo) and _is_small(todo) else None
        (runner or one_by_one())(frame, todo)

    return run


def _abridged(loop: Loop, points: range) -> range:
    """Neighbours among parallel iterations, and both ends of what each of them covers."""
    if loop.is_parallel or not points:
        return points[:3]
    return points[:: max(1, (points[-1] - points[0]) // points.step)]


def _is_long(points: range) -> bool:
    return points.start + (MIN_LANES - 1) * points.step < points.stop


def _is_small(points: range) -> bool:
    return points.start in SMALL and points.stop in SMALL and points.step in SMALL


def _one_by_one(loop: Loop, iteration: Iteration, stager: Stager) -> _Runner:
    slot, store = stager.slot(loop.variable), storing(loop.variable.type)
    body = Steps(_nest(loop.inner, iteration, stager)) if loop.inner else iteration(stager)
    races = stager.machine.races
    if races and loop.is_parallel and not isinstance(stager, LaneStager):

        def watched(frame: Frame, points: range) -> None:
            with races.loop(loop.op, loop.variable):
                for point in points:
                    races.iteration(point)
                    frame[slot] = store(np.int64(point))
                    body.run(frame)

        return watched
    takes_integers = only_subscripts(loop.variable, stager) and not loop.is_unsigned

    def run(frame: Frame, points: range) -> None:
        if takes_integers and _is_small(points):
            return body.repeat(frame, slot, points)
        while points:
            body.repeat(frame, slot, _values(points[:MAX_LANES], store))
            points = points[MAX_LANES:]

    return run


def _streamed(
    loop: Loop, iteration: Iteration, stager: Stager, one_by_one: Callable[[], _Runner]
) -> _Runner | None:
    machine = stager.machine
    if not machine.options.array_loops or machine.races or isinstance(stager, LaneStager):
        return None
    if loop.inner or loop.is_unsigned:
        return None
    streaming = StreamStager(stager, Body(loop, stager.ownership))
    if not streaming.streams:
        return None
    with_streams = _one_by_one(loop, iteration, streaming)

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
    loop: Loop, iteration: Iteration, stager: Stager, one_by_one: Callable[[], _Runner]
) -> _Runner | None:
    options, races = stager.machine.options, stager.machine.races
    if not options.array_loops or (races and _may_race(loop, stager)):
        return None
    body = Body(loop, stager.ownership)
    if (spreads := independence(body)) is None:
        return None
    around, rank = (stager.axes, stager.rank) if isinstance(stager, LaneStager) else ((), 0)
    if (rank := rank or _depth(loop.op)) > _MAX_AXES:
        return None
    lanes = LaneStager(stager, [*around, Axis(body, spreads)], rank)
    batches = _batches(_nest(loop.inner, iteration, lanes), lanes)
    disjoint, pieces = _stage_disjoint(body, stager), _stage_pieces(body, stager)

    def run(frame: Frame, points: range) -> None:
        hides_writes = spreads and races and races.is_watching
        is_safe = not hides_writes and (around or disjoint(frame))
        for piece in pieces(frame, points) if body.guards else [points]:
            (batches if is_safe and _is_long(piece) else one_by_one())(frame, piece)

    return run


def _may_race(loop: Loop, stager: Stager) -> bool:
    """Lanes would hide the iterations of this or an inner parallel loop from the detector."""
    loops = [*loop.and_inner(), *(each for op in loop.body.walk() for each in loops_of(op))]
    return not all(is_race_free(Body(each, stager.ownership)) for each in loops if each.is_parallel)


def _depth(op: Operation) -> int:
    """The largest number of induction variables that are in scope anywhere in `op`."""
    inner = (_depth(o) for region in op.regions for block in region.blocks for o in block.ops)
    return max(inner, default=0) + len(loops_of(op))


def _batches(body: Staged, lanes: LaneStager) -> _Runner:
    """Run the innermost loop of `lanes` in batches: the wider an iteration, the fewer in each.

    A loop learns that width from the inner loops of its previous batch.
    """
    axis, loop = len(lanes.axes) - 1, lanes.axes[-1].body.loop
    variable, current = lanes.slot(loop.variable), lanes.slot(loop)
    own_width, inner_width = lanes.slot(("width", axis)), lanes.slot(("width", axis + 1))
    store = storing(loop.variable.type)
    shape = [-1 if n == axis else 1 for n in range(lanes.rank)]
    for array, spread in lanes.axes[-1].spreads.items():
        outer = [each.spreads[array].array for each in lanes.axes[:-1] if array in each.spreads]
        body = _spreading(body, spread, [array, *outer][-1], lanes)
    least = max((spread.row_size for spread in lanes.axes[-1].spreads.values()), default=1)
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


def _spreading(body: Staged, spread: Spread, array: SSAValue, stager: Stager) -> Staged:
    temporary, wide, start, lanes = map(
        stager.slot, (array, spread.array, spread.start, spread.loop)
    )

    def run(frame: Frame) -> None:
        frame[wide] = spread.expand(frame[temporary], frame[lanes])
        frame[start] = np.int64(frame[lanes].start)
        body(frame)
        spread.contract(frame.pop(wide), frame[temporary], frame[lanes])

    return run


def _stage_disjoint(body: Body, stager: Stager) -> Callable[[Frame], bool]:
    """Whether the memrefs that the loop writes share no memory, as its test takes for granted."""
    buffers = [array for array in body.accesses if is_memref(array)]
    written = [stager.slot(buffer) for buffer in buffers if buffer in body.written]
    pairs = [(a, b) for a, b in combinations(map(stager.slot, buffers), 2) if {a, b} & {*written}]
    return lambda frame: (
        not (
            any(overlaps_itself(frame[slot]) for slot in written)
            or any(np.may_share_memory(frame[a], frame[b]) for a, b in pairs)
        )
    )


def _stage_pieces(body: Body, stager: Stager) -> Callable[[Frame, range], list[range]]:
    """Cut a range wherever a guard changes its mind: at zero, or where its value wraps."""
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
