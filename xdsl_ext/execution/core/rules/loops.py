"""The counted loops: what each kind carries from one iteration to the next."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

from xdsl.dialects import affine, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation

from xdsl_ext.calling.arrays import read_only
from xdsl_ext.dialects.arith import AtomicKind
from xdsl_ext.dialects.scf.forall import ForallOp, InParallelOp
from xdsl_ext.dialects.tensor import ParallelInsertSliceOp
from xdsl_ext.execution.core.arrays import overwrite
from xdsl_ext.execution.core.loops import stage_loop
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.scalars.combining import combiner, identity
from xdsl_ext.execution.core.shapes import stage_slice
from xdsl_ext.execution.core.staging import Stager, rule
from xdsl_ext.execution.core.steps import Staged, Steps

_Fold: TypeAlias = Callable[[Frame, int, tuple[Any, Any]], Any]
"""Combines a total and a term, for the result at some position."""


def _without_results(op: Operation, stager: Stager) -> Staged:
    return stage_loop(op, lambda inner: inner.loop_body(op.regions[0].block, ()), stager)


@rule("affine.for", "scf.for", variadic=True)
def for_loop(op: affine.ForOp | scf.ForOp, stager: Stager) -> Staged:
    if not op.results:
        return _without_results(op, stager)
    inits = stager.copy_all_if_live(op, op.operands[-len(op.results) :])
    carried = op.body.block.args[1:]
    slots = [*map(stager.slot, carried)]
    loop = stage_loop(op, lambda inner: inner.loop_body(op.body.block, carried), stager)

    def run(frame: Frame) -> Sequence[Any]:
        frame.update(zip(slots, inits(frame)))
        loop(frame)
        return [frame.pop(slot) for slot in slots]

    return run


def _reducing(op: Operation, inits: Staged, fold: _Fold, stager: Stager) -> Staged:
    """Reduction what each iteration yields into the results, in the order of the iterations."""
    totals, body = stager.slot(op), stager.block(op.regions[0].block)

    def iteration(frame: Frame) -> None:
        pairs = zip(frame[totals], body(frame))
        frame[totals] = [fold(frame, n, pair) for n, pair in enumerate(pairs)]

    loop = stage_loop(op, lambda _: Steps(iteration), stager)

    def run(frame: Frame) -> Sequence[Any]:
        frame[totals] = inits(frame)
        loop(frame)
        return frame.pop(totals)

    return run


@rule("scf.parallel", variadic=True)
def scf_parallel(op: scf.ParallelOp, stager: Stager) -> Staged:
    if not op.results:
        return _without_results(op, stager)
    reduce = op.body.block.last_op
    assert reduce is not None
    regions, inits = [*map(stager.region, reduce.regions)], stager.copy_all_if_live(op, op.initVals)
    return _reducing(op, inits, lambda frame, n, pair: regions[n](frame, pair)[0], stager)


@rule("affine.parallel", variadic=True)
def affine_parallel(op: affine.ParallelOp, stager: Stager) -> Staged:
    if not op.results:
        return _without_results(op, stager)
    kinds = [AtomicKind(cast(IntegerAttr, kind).value.data) for kind in op.reductions]
    functions = [combiner(kind.name, type) for kind, type in zip(kinds, op.result_types)]
    inits = [*map(identity, kinds, op.result_types)]
    return _reducing(op, lambda _: inits, lambda _, n, pair: functions[n](*pair), stager)


@rule("scf.forall", variadic=True)
def forall(op: ForallOp, stager: Stager) -> Staged:
    """The body sees read-only views of the outputs, which its terminator updates in place."""
    if not op.results:
        return _without_results(op, stager)
    outputs, inits = stager.slot(op), stager.copy_all_if_live(op, op.outputs)
    slots, body = [*map(stager.slot, op.output_arguments)], stager.block(op.body.block)
    races = stager.machine.races

    def iteration(frame: Frame) -> None:
        frame.update(zip(slots, map(read_only, frame[outputs])))
        body(frame)

    loop = stage_loop(op, lambda _: Steps(iteration), stager)

    def run(frame: Frame) -> Sequence[Any]:
        frame[outputs] = inits(frame)
        if races:
            for output in frame[outputs]:
                races.share(output)
        loop(frame)
        return frame.pop(outputs)

    return run


@rule("scf.forall.in_parallel")
def in_parallel(op: InParallelOp, stager: Stager) -> Staged:
    inserts = stager.steps(op.inserts, {}).run
    if len(op.inserts) < 2:
        return inserts
    # One insert must not change the source of the next, which may be a view of an output.
    slots = [stager.slot(insert.source) for insert in op.inserts]

    def run(frame: Frame) -> None:
        sources = {slot: frame[slot] for slot in slots}
        frame.update({slot: t.copy() for slot, t in sources.items() if not t.flags.writeable})
        inserts(frame)
        frame.update(sources)

    return run


@rule("tensor.parallel_insert_slice")
def parallel_insert_slice(op: ParallelInsertSliceOp, stager: Stager) -> Staged:
    loop = op.dest.owner.parent_op()
    assert isinstance(loop, ForallOp)
    outputs, position = stager.slot(loop), loop.output_arguments.index(op.dest)
    source, view = stager.read(op.source), stage_slice(op, op.source.type, stager)
    races = stager.machine.races

    def run(frame: Frame) -> None:
        target = view(frame, frame[outputs][position])
        if races:
            races.read(op, source(frame), tensor=True)
            races.write(op, target)
        overwrite(target, source(frame))

    return run
