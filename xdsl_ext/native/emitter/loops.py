"""Loops that run in order, and the pieces that parallel ones share with them."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from math import prod
from typing import NamedTuple

from xdsl.dialects import affine, scf
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.loops import Loop
from xdsl_ext.dialects.interfaces import AffineBound, Bound, Bounds, LoopLike, lookup
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.native.analysis.streams import prefetches
from xdsl_ext.native.builder import I64, Type, Value
from xdsl_ext.native.emitter.bounds import Hoisted, evaluate
from xdsl_ext.native.emitter.core import Emitter, Slots, rule
from xdsl_ext.native.emitter.indices import apply_map, extreme
from xdsl_ext.native.emitter.transfers import prefetch
from xdsl_ext.native.emitter.values import Native, number_type
from xdsl_ext.native.runtime.state import FUEL

_REGISTER_TILE = 64
"""In lanes: half of the registers of AVX2."""


class Axis(NamedTuple):
    """The values of an induction variable, in 64 bits. `trips` is unsigned."""

    variable: SSAValue
    first: Value
    step: Value
    trips: Value

    def at(self, iteration: Value) -> Value:
        return (self.first + iteration * self.step).resize(self.type)

    @property
    def type(self) -> Type:
        return number_type(self.variable.type)


def axes_of(op: Operation, e: Emitter) -> list[Axis]:
    signed = "unsignedCmp" not in op.properties

    def value_of(bound: Bound, kind: str = "max") -> Value:
        if isinstance(bound, AffineBound):
            return extreme(kind, apply_map(e, *bound))
        return e.scalar(bound).resize(I64, signed=signed)

    axes: list[Axis] = []
    for variable, bounds in zip(op.regions[0].block.args, _bounds(op)):
        first, stop = value_of(bounds.lower), value_of(bounds.upper, "min")
        step = value_of(bounds.step)
        is_positive = step > 0 if signed else step.ne(0)
        e.require(is_positive, "has the step {}, which is not positive", step)
        runs = first.compare("slt" if signed else "ult", stop)
        trips = runs.select((stop - first - 1).binary("udiv", step) + 1, 0)
        axes.append(Axis(variable, first, step, trips))
    if len(axes) > 1:  # However long the first axis is, there is nothing to do if another is empty.
        is_empty = e.b.any(axis.trips.eq(0) for axis in axes[1:])
        axes[0] = axes[0]._replace(trips=is_empty.select(0, axes[0].trips))
    return axes


def _bounds(op: Operation) -> Sequence[Bounds]:
    if isinstance(op, scf.ForOp):
        return [Bounds(op.lb, op.ub, op.step)]
    model = lookup(op, LoopLike)
    return (model and model.bounds(op)) or ()


@contextmanager
def _inside(e: Emitter, hoisted: Hoisted | None = None) -> Generator[None]:
    outer, e.hoisted = e.hoisted, hoisted
    e.loop_depth += 1
    yield
    e.loop_depth -= 1
    e.hoisted = outer


def emit_nest(
    e: Emitter,
    op: Operation,
    axes: Sequence[Axis],
    body: Callable[[list[Value]], object],
    outer: Sequence[Value] = (),
) -> None:
    """Run `body` at each point of a box, given the variables of the `outer` axes."""
    b, work = e.b, e.program.work
    if not axes:
        body(list(outer))
        return
    axis, cost = axes[0], work.unpaid(op.regions[0].block)
    if len(axes) > 1 or not _is_innermost(op):
        if loop := Loop.of(op):
            e.program.prefetches |= prefetches(loop, work)
        with _inside(e), b.count(axis.trips) as iteration:
            if work.is_long(op):
                e.spend(cost)
            emit_nest(e, op, axes[1:], body, [*outer, axis.at(iteration)])
        return

    def version(hoisted: Hoisted) -> None:
        strips = _strips(e, axis.trips, cost if work.is_long(op) else 0)
        with (
            _inside(e, hoisted),
            strips as strip,
            b.count(*strip, not _fills_registers(op)) as iteration,
        ):
            body([*outer, axis.at(iteration)])
        b.jump(end)

    before, checked, end = b.ir.block, b.block(), b.block()
    b.move_to(checked)
    version(hoisted := Hoisted(op, axis.variable))
    b.move_to(before)
    if hoisted.slices or hoisted.full:
        last = axis.first + (axis.trips - 1) * axis.step
        b.branch(hoisted.hold(e, axis.first, last), unchecked := b.block(), checked, likely=True)
        b.move_to(unchecked)
        hoisted.are_made = True
        version(hoisted)
    b.jump(checked)
    b.move_to(end)


def _fills_registers(op: Operation) -> bool:
    """Unrolled, the iterations of such a loop would share loads, and spill what it carries."""
    vectors = (result for result in op.results if isinstance(result.type, VectorType))
    return sum(prod(shape_of(vector)) for vector in vectors) >= _REGISTER_TILE


def _is_innermost(op: Operation) -> bool:
    return not any(lookup(inner, LoopLike) or inner.successors for inner in op.regions[0].walk())


@contextmanager
def _strips(e: Emitter, trips: Value, cost: int) -> Generator[tuple[Value, Value]]:
    """Cut a long loop into strips with a poll between, for a poll inside would keep it scalar."""
    b = e.b
    if not cost:
        yield trips, b.index(0)
        return
    done = b.variable(b.index(0))
    with b.loop() as continue_if:
        continue_if((start := done.get()).ne(trips))
        length = (trips - start).intrinsic("umin", max(FUEL // cost, 1))
        e.spend(length * cost)
        done.set(stop := start + length)
        yield stop, start


@rule("affine.for", "scf.for")
def for_loop(op: affine.ForOp | scf.ForOp, e: Emitter) -> list[Native]:
    carried = Slots(e, op.result_types)
    carried.set(e[init] for init in op.operands[len(op.operands) - len(op.results) :])

    def body(at: list[Value]) -> None:
        carried.set(e.block(op.body.block, [*at, *carried.get()]))
        for buffer, position in e.program.prefetches.get(op, ()):
            prefetch(e, buffer, [evaluate(e, index) for index in position])

    emit_nest(e, op, axes_of(op, e), body)
    return carried.get()


@rule("scf.while")
def while_loop(op: scf.WhileOp, e: Emitter) -> list[Native]:
    before, after = (region.block for region in op.regions)
    carried, results = Slots(e, before.arg_types), Slots(e, op.result_types)
    carried.set(e[operand] for operand in op.arguments)
    with _inside(e), e.b.loop() as continue_if:
        e.spend(sum(map(e.program.work.unpaid, (before, after))))
        condition, *values = e.block(before, carried.get())
        assert isinstance(condition, Value)
        results.set(values)
        continue_if(condition)
        carried.set(e.block(after, values))
    return results.get()
