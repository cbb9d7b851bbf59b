"""Repeating the body of a loop."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import affine, scf
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Index, Range, at_most
from xdsl_ext.analysis.indices.bounds import Interval
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.dialects.folding import width_of
from xdsl_ext.rewrites.cleanup.normalization import is_unsigned, normalize, trip_count
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.loops.counted import (
    continue_after,
    from_index,
    get_range,
    set_range,
    split_off_remainder,
    to_index,
)
from xdsl_ext.rewrites.loops.inline import promote_if_one_iteration
from xdsl_ext.rewrites.refusal import Refusal

MAX_OPS = 100_000
"""How many ops the body of an unrolled loop may have."""


@dataclass(frozen=True)
class Unrolling:
    loop: Loop
    factor: int

    def apply(self, rewriter: PatternRewriter) -> None:
        """Iterations that do not fill a group stay in a second loop. One trip needs no loop."""
        loop, factor = self.loop, self.factor
        if factor > 1:
            if isinstance(loop.op, scf.ForOp) and not _unrolled_range_fits(loop, factor):
                normalize(loop.op, rewriter)
            builder = IndexBuilder.before(loop.op, rewriter)
            whole = get_range(builder, loop)
            trips, end = (whole.upper - whole.lower).ceildiv(whole.step), whole.upper
            rest = None
            if trips % factor != Index(0):
                if trips.static is None:
                    end, start = split_off_remainder(whole, whole.step * factor)
                else:
                    end = start = whole.lower + whole.step * (trips.static // factor * factor)
                rest = continue_after(loop, rewriter)
                set_range(builder, rest, Range(start, whole.upper, whole.step))
            set_range(builder, loop, Range(whole.lower, end, whole.step * factor))
            self.repeat(builder.at(InsertPoint.before(loop.terminator)), whole.step)
            if rest is not None:
                promote_if_one_iteration(rest, rewriter)
        if Loop.of(loop.op):
            promote_if_one_iteration(loop, rewriter)

    def repeat(self, builder: IndexBuilder, step: Index) -> None:
        """Make the body run `factor` of the old iterations, which are `step` apart."""
        loop, rewriter = self.loop, builder.rewriter
        *ops, terminator = loop.body.ops
        (variable,), yielded = loop.variables, list(terminator.operands)
        start = to_index(builder, variable) if variable.uses else None
        for repeat in range(1, self.factor):
            values: dict[SSAValue, SSAValue] = dict(zip(loop.carried, terminator.operands))
            if start is not None:
                values[variable] = from_index(builder, start + step * repeat, variable.type)
            rewriter.insert([op.clone(values) for op in ops], builder.point)
            terminator.operands = [values.get(value, value) for value in yielded]
        rewriter.notify_op_modified(terminator)


def _unrolled_range_fits(loop: Loop, factor: int) -> bool:
    """Whether the loop is signed, and its new bounds and step fit the type that it counts in."""
    if not loop.ranges:
        return False
    (whole,), width = loop.ranges, width_of(loop.variables[0].type)
    fits = at_most(whole.step * factor, Index(Interval.signed(min(width, 64)).greatest))
    return fits and (width == 64 or (width < 64 and whole.trips is not None))


def plan_unrolling(
    ops: Sequence[Operation], factor: int, failed: str = "failed to unroll", clamp: bool = False
) -> list[Unrolling]:
    """Plan to unroll several loops, of which the inner ones come first.

    An `scf.for` with fewer iterations than `factor` stays or, with `clamp`, is unrolled whole.
    """
    plans = [_plan(op, factor, failed, clamp) for op in ops]
    factors = {plan.loop.op: plan.factor for plan in plans}

    def size(op: Operation) -> int:
        inner = (size(child) for region in op.regions for b in region.blocks for child in b.ops)
        return 1 + factors.get(op, 1) * sum(inner)

    for op in ops:
        if factors[op] > 1 and size(op) - 1 > MAX_OPS:
            raise Refusal(op, f"{failed}: the body would have more than {MAX_OPS} ops")
    return plans


def _plan(op: Operation, factor: int, failed: str, clamp: bool) -> Unrolling:
    if not isinstance(op, scf.ForOp | affine.ForOp):
        raise Refusal(op, f"{failed}, incorrect type of payload")
    loop = Loop(op)
    trips = (
        trip_count(op) if isinstance(op, scf.ForOp) and is_unsigned(op) else loop.ranges[0].trips
    )
    too_few = trips is not None and trips < factor
    if isinstance(op, affine.ForOp):
        if too_few:
            raise Refusal(op, f"{failed}: the loop has only {trips} iterations")
        if len(op.lowerBoundMap.data.results) > 1 or len(op.upperBoundMap.data.results) > 1:
            raise Refusal(op, f"{failed}: a bound of the loop is a minimum or a maximum")
        if not _unrolled_range_fits(loop, factor):
            raise Refusal(op, f"{failed}: the new step would not fit in 64 bits")
    return Unrolling(loop, factor if not too_few else (clamp and trips) or 1)
