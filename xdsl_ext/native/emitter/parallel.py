"""`scf.forall`, `scf.parallel` and `affine.parallel`.

The body becomes a job for the pool of threads, which take runs of iterations from one counter. A
loop runs in order if it is short, if it lies in another that is spread, or if the order could show:
in a reduction, an atomic update or a call to the host. So no result depends on the threads.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import affine, memref, scf, vector
from xdsl.dialects.builtin import AnyFloat
from xdsl.ir import Attribute, Operation, SSAValue

from xdsl_ext.analysis.indices.bounds import MAX_COUNT
from xdsl_ext.dialects.arith import AtomicKind
from xdsl_ext.dialects.func import CallIndirectOp
from xdsl_ext.dialects.memref import GenericAtomicRMWOp
from xdsl_ext.native.builder import F64, I64, PTR, WORD, Value, bits_in
from xdsl_ext.native.emitter.arithmetic import round_to
from xdsl_ext.native.emitter.core import Emitter, Slots, rule
from xdsl_ext.native.emitter.loops import Axis, axes_of, emit_nest
from xdsl_ext.native.emitter.scalars import combiner
from xdsl_ext.native.emitter.values import Native, map_leaves, number_type
from xdsl_ext.native.records import Field, Record
from xdsl_ext.native.runtime.state import Call, Thread
from xdsl_ext.native.runtime.threads import run_parallel

_WORTH_THREADS = 1 << 15
"""The ops that take as long as waking a thread."""
_RUNS_PER_THREAD = 16
_ORDERED = (memref.AtomicRMWOp, GenericAtomicRMWOp, vector.PrintOp, CallIndirectOp)


class _Closure(Record):
    """The values that the job takes from around the loop follow these."""

    next_iteration = Field()


class _Job(Emitter):
    """Emits the body of a loop as a function. A value from outside is captured at its first use."""

    def __init__(self, around: Emitter) -> None:
        b = around.program.new_function([PTR])
        super().__init__(around.program, b, Thread(b.arguments[0]), around.op)
        self.is_parallel, self.is_recursive, self.loop_depth = True, around.is_recursive, 1
        self._around, self.closure = around, _Closure(b.arguments[1])
        self.captured: dict[int, Value] = {}
        """By their offset in the closure."""
        self.closure_bytes = 64  # The counter has a cache line to itself.

    def __getitem__(self, value: SSAValue) -> Native:
        if value not in self.values:
            self.values[value] = map_leaves(self.capture, self._around[value])
        return self.values[value]

    def capture(self, value: Value) -> Value:
        if value.is_literal:
            return Value(self.b, value.ll, value.constant)
        self.captured[offset := self.closure_bytes] = value
        self.closure_bytes += WORD * math.ceil(max(value.lanes, 1) * bits_in(value.element) / 64)
        with self.in_prologue():
            return self.closure.pointer.offset(offset).load(value.type, WORD)


def _spread(op: Operation, e: Emitter, axes: Sequence[Axis]) -> None:
    b, job, work = e.b, _Job(e), e.program.work
    total, e.program.uses_threads = b.index(1), True
    for axis in axes:
        fits = axis.trips.compare("ule", b.index(1 << 62).binary("udiv", total.max(1)))
        e.require(fits | total.eq(0), "has too many iterations")
        total *= axis.trips
    body = op.regions[0].block
    threads = Call(e.thread.call).threads.min(total)
    threads = (total > MAX_COUNT).select(1, threads)  # Proofs rely on those not being reached.
    if not any(map(work.is_long, body.ops)):
        threads = (total < _WORTH_THREADS // work.unpaid(body)).select(1, threads)
    length = (total / (threads.max(1) * _RUNS_PER_THREAD)).max(1)

    inside = [Axis(variable, *map(job.capture, numbers)) for variable, *numbers in axes]
    _take_runs(job, op, inside, job.capture(total), job.capture(length))
    job.finish()

    closure = _Closure(b.stack(I64, job.closure_bytes // WORD, align=64))
    closure.next_iteration = 0
    for offset, value in job.captured.items():
        closure.pointer.offset(offset).store(value, WORD)
    function = b.address_of(job.b.function)
    e.propagate(run_parallel(b, e.thread.pointer, function, closure.pointer, threads))


def _take_runs(job: _Job, op: Operation, axes: Sequence[Axis], total: Value, length: Value) -> None:
    """A run is cut where it crosses a row of the last axis, so that each piece is a plain loop."""
    b, body, (*outer, last) = job.b, op.regions[0].block, axes
    with b.loop() as continue_if:
        start = job.closure.address(_Closure.next_iteration).update_atomic("add", length)
        continue_if(start < total)
        with b.when(job.thread.closure.eq(job.closure.pointer)):
            job.thread.iteration = start
        stop, position = (start + length).min(total), b.variable(start)
        with b.loop() as continue_in_run:
            continue_in_run((here := position.get()) < stop)
            row, column = here.binary("udiv", last.trips), here.binary("urem", last.trips)
            piece = last._replace(
                first=last.at(column), trips=(last.trips - column).min(stop - here)
            )
            position.set(here + piece.trips)
            point: list[Value] = []
            for axis in reversed(outer):
                point.insert(0, axis.at(row.binary("urem", axis.trips)))
                row = row.binary("udiv", axis.trips)
            emit_nest(job, op, [piece], lambda at: job.block(body, at), point)


def _may_spread(op: Operation, e: Emitter) -> bool:
    work = e.program.work.of(op)
    if not e.program.is_threaded or e.is_parallel or (work or _WORTH_THREADS) < _WORTH_THREADS:
        return False
    symbols = e.program.lowered.symbols
    ops = (inner for root in (op, *symbols.reached_from(op)) for inner in root.walk())
    return not any(
        isinstance(inner, _ORDERED) or getattr(inner, "is_declaration", False) for inner in ops
    )


@rule("affine.parallel", "scf.forall", "scf.parallel")
def parallel_loop(op: Operation, e: Emitter) -> list[Native]:
    axes, body = axes_of(op, e), op.regions[0].block
    if axes and not op.results and _may_spread(op, e):
        _spread(op, e, axes)
        return []
    inits, folds = _reductions(op, e)
    totals = Slots(e, op.result_types)
    totals.set(inits)

    def iteration(point: list[Value]) -> None:
        terms = e.block(body, point)
        totals.set([fold(*pair) for fold, *pair in zip(folds, totals.get(), terms)])

    emit_nest(e, op, axes, iteration)
    return totals.get()


def _reductions(op: Operation, e: Emitter) -> tuple[list[Native], list[Callable[..., Native]]]:
    """For each result, its initial value and how a term is combined into it."""
    if isinstance(op, scf.ParallelOp):
        reduce = op.body.block.last_op
        assert reduce is not None
        folds = [lambda *pair, r=region: e.block(r.block, pair)[0] for region in reduce.regions]
        return [e[init] for init in op.initVals], folds
    kinds: Any = op.reductions if isinstance(op, affine.ParallelOp) else ()
    pairs = [(AtomicKind(kind.value.data).name, type) for kind, type in zip(kinds, op.result_types)]
    return [_identity(e, *pair) for pair in pairs], [combiner(e, *pair) for pair in pairs]


def _identity(e: Emitter, kind: str, type: Attribute) -> Value:
    if isinstance(type, AnyFloat):
        floats = {"addf": 0, "mulf": 1, "maximumf": -math.inf, "minimumf": math.inf}
        return round_to(e.b.constant(floats.get(kind, math.nan), F64), type)
    half = 1 << number_type(type).width - 1
    integers = {"muli": 1, "andi": -1, "minu": -1, "maxs": -half, "mins": half - 1}
    return e.b.constant(integers.get(kind, 0), number_type(type))
