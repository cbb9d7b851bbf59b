"""The counted loops of `scf` and `affine`: one model of them, and running it in order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects import affine, scf
from xdsl.dialects.builtin import AffineMapAttr, IntegerType
from xdsl.ir import Block, BlockArgument, Operation

from xdsl_ext.calling.dtypes import wrap_index
from xdsl_ext.calling.errors import Fault
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.dialects.scf.forall import ForallOp
from xdsl_ext.execution.core.indices import IndexExpr, stage_extreme
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.scalars.encoding import storing
from xdsl_ext.execution.core.staging import Stager
from xdsl_ext.execution.core.steps import Staged, Steps


@dataclass(frozen=True, eq=False)
class Loop:
    """One induction variable of an op. It runs from the largest `lower` to the least `upper`."""

    op: Operation
    variable: BlockArgument
    lower: Sequence[IndexExpr]
    upper: Sequence[IndexExpr]
    step: IndexExpr
    inner: "Loop | None"
    """The next induction variable of the same op."""

    @property
    def body(self) -> Block:
        return self.op.regions[0].block

    @property
    def bounds(self) -> list[IndexExpr]:
        return [*self.lower, *self.upper, self.step]

    def and_inner(self) -> "list[Loop]":
        return [self, *(self.inner.and_inner() if self.inner else ())]

    @property
    def is_unsigned(self) -> bool:
        return self.op.get_attr_or_prop("unsignedCmp") is not None

    @property
    def is_parallel(self) -> bool:
        return self.op.name in PARALLEL_LOOPS

    def stage_range(self, stager: Stager) -> Callable[[Frame], range]:
        lower, upper = (
            stage_extreme(max, self.lower, stager),
            stage_extreme(min, self.upper, stager),
        )
        step, unsigned, type = self.step.stage(stager), self.is_unsigned, self.variable.type
        modulus = 2 ** (type.bitwidth if isinstance(type, IntegerType) else 64)

        def run(frame: Frame) -> range:
            start, stop, stride = int(lower(frame)), int(upper(frame)), int(step(frame))
            if unsigned:
                start, stop, stride = start % modulus, stop % modulus, stride % modulus
            if stride <= 0:
                raise Fault(f"has the step {stride}, which is not positive")
            return range(start, stop, stride)

        return run


_Bounds = tuple[Sequence[IndexExpr], Sequence[IndexExpr], IndexExpr]


def _plain(*lists: Iterable[Mixed]) -> list[_Bounds]:
    return [
        ([IndexExpr.of(lower)], [IndexExpr.of(upper)], IndexExpr.of(step))
        for lower, upper, step in zip(*lists, strict=True)
    ]


def _scf_for(op: scf.ForOp) -> list[_Bounds]:
    return _plain([op.lb], [op.ub], [op.step])


def _scf_forall(op: ForallOp) -> list[_Bounds]:
    return _plain(op.lower_bounds, op.upper_bounds, op.steps)


def _scf_parallel(op: scf.ParallelOp) -> list[_Bounds]:
    return _plain(op.lowerBound, op.upperBound, op.step)


def _affine_for(op: affine.ForOp) -> list[_Bounds]:
    lower = IndexExpr.each(op.lowerBoundMap.data, op.lowerBoundOperands)
    upper = IndexExpr.each(op.upperBoundMap.data, op.upperBoundOperands)
    return [(lower, upper, IndexExpr.of(op.step.value.data))]


def _affine_parallel(op: affine.ParallelOp) -> list[_Bounds]:
    operands = iter(op.map_operands)

    def groups(map: AffineMapAttr, sizes: Iterable[int]) -> list[list[IndexExpr]]:
        count = map.data.num_dims + map.data.num_symbols
        exprs = iter(IndexExpr.each(map.data, list(islice(operands, count))))
        return [list(islice(exprs, size)) for size in sizes]

    lower = groups(op.lowerBoundsMap, op.lowerBoundsGroups.get_values())
    upper = groups(op.upperBoundsMap, op.upperBoundsGroups.get_values())
    steps = [IndexExpr.of(step.value.data) for step in op.steps]
    return list(zip(lower, upper, steps, strict=True))


LOOPS: dict[str, Callable[[Any], list[_Bounds]]] = {
    "affine.for": _affine_for,
    "affine.parallel": _affine_parallel,
    "scf.for": _scf_for,
    "scf.forall": _scf_forall,
    "scf.parallel": _scf_parallel,
}
PARALLEL_LOOPS = ("affine.parallel", "scf.forall", "scf.parallel")


def loops_of(op: Operation) -> list[Loop]:
    """One for each induction variable that `op` has, from the outermost."""
    loops: list[Loop] = []
    if op.name in LOOPS:
        for variable, bounds in reversed([*zip(op.regions[0].block.args, LOOPS[op.name](op))]):
            loops.insert(0, Loop(op, variable, *bounds, loops[0] if loops else None))
    return loops


Iteration: TypeAlias = Callable[[Stager], Steps]
"""Stages what a loop op does at one point."""
Runner: TypeAlias = Callable[[Frame, range], None]
"""Runs these iterations of a loop."""


def stage_loop(op: Operation, iteration: Iteration, stager: Stager) -> Staged:
    return stage_nest(next(iter(loops_of(op)), None), iteration, stager)


def stage_nest(loop: Loop | None, iteration: Iteration, stager: Stager) -> Staged:
    """Run `loop`, and the loops of the same op inside it."""
    if loop is None:
        return iteration(stager).run
    points = loop.stage_range(stager)
    run = stager.loop(loop, iteration, lambda: _in_order(loop, iteration, stager))
    if stager.machine.options.abridge_loops:
        return lambda frame: run(frame, _abridged(loop, points(frame)))
    if (spend := stager.machine.options.spend) is None:
        return lambda frame: run(frame, points(frame))

    def counted(frame: Frame) -> None:
        spend(1)  # an outer variable may take long over inner ranges that are empty
        run(frame, points(frame))

    return counted


def loop_body(loop: Loop, iteration: Iteration, stager: Stager) -> Steps:
    return Steps(stage_nest(loop.inner, iteration, stager)) if loop.inner else iteration(stager)


def is_watched(loop: Loop, stager: Stager) -> bool:
    """Whether the race detector must be told of each iteration."""
    return bool(stager.machine.races) and loop.is_parallel and not stager.is_vectorized


def _in_order(loop: Loop, iteration: Iteration, stager: Stager) -> Runner:
    slot, store = stager.slot(loop.variable), storing(loop.variable.type)
    body, races = loop_body(loop, iteration, stager), stager.machine.races

    def run(frame: Frame, points: Iterable[int]) -> None:
        body.repeat(frame, slot, (store(np.int64(wrap_index(point))) for point in points))

    if not (races and is_watched(loop, stager)):
        return run

    def watched(frame: Frame, points: range) -> None:
        with races.loop(loop.op, loop.variable):
            for point in points:
                races.iteration(point)
                run(frame, [point])

    return watched


def _abridged(loop: Loop, points: range) -> range:
    """Neighbours among parallel iterations, and both ends of what each of them covers."""
    if loop.is_parallel or not points:
        return points[:3]
    return points[:: max(1, (points[-1] - points[0]) // points.step)]
