"""Repeating the body of a loop."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import affine, scf
from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Index, Range, maximum
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.loops.counted import (
    continue_after,
    count_in_index,
    from_index,
    get_range,
    set_range,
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
            builder = IndexBuilder.before(loop.op, rewriter)
            if self._may_overflow():
                count_in_index(builder, loop)
            whole = get_range(builder, loop)
            trips, end = (whole.upper - whole.lower).ceildiv(whole.step), whole.upper
            rest = None
            if trips % factor != Index(0):
                end = whole.lower + trips // factor * whole.step * factor
                rest = continue_after(loop, rewriter)
                set_range(builder, rest, Range(maximum(whole.lower, end), whole.upper, whole.step))
            set_range(builder, loop, Range(whole.lower, end, whole.step * factor))
            self._repeat(builder.at(InsertPoint.before(loop.terminator)), whole.step)
            if rest is not None:
                promote_if_one_iteration(rest, rewriter)
        promote_if_one_iteration(loop, rewriter)

    def _may_overflow(self) -> bool:
        """Whether the new bounds or the new step may not fit the type that the loop counts in."""
        (whole,), type = self.loop.ranges, self.loop.variables[0].type
        if not isinstance(type, IntegerType) or type.bitwidth >= 64:
            return False
        step = whole.step.constant * self.factor
        return whole.trips is None or step.bit_length() >= type.bitwidth

    def _repeat(self, builder: IndexBuilder, step: Index) -> None:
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


def plan_unrolling(ops: Sequence[Operation], factor: int) -> list[Unrolling]:
    """Plan to unroll several loops, of which the inner ones come first."""
    plans = [_plan(op, factor) for op in ops]
    factors = {plan.loop.op: plan.factor for plan in plans}

    def size(op: Operation) -> int:
        inner = (size(child) for region in op.regions for b in region.blocks for child in b.ops)
        return 1 + factors.get(op, 1) * sum(inner)

    for op in ops:
        if factors[op] > 1 and size(op) - 1 > MAX_OPS:
            raise Refusal(op, f"failed to unroll: the body would have more than {MAX_OPS} ops")
    return plans


def _plan(op: Operation, factor: int) -> Unrolling:
    if not isinstance(op, scf.ForOp | affine.ForOp):
        raise Refusal(op, "failed to unroll, incorrect type of payload")
    if (loop := Loop.of(op)) is None:
        raise Refusal(op, "failed to unroll a loop with unsigned bounds")
    trips = loop.ranges[0].trips
    too_few = trips is not None and trips < factor
    if isinstance(op, affine.ForOp):
        if too_few:
            raise Refusal(op, f"failed to unroll: the loop has only {trips} iterations")
        if len(op.lowerBoundMap.data.results) > 1 or len(op.upperBoundMap.data.results) > 1:
            raise Refusal(op, "failed to unroll: a bound of the loop is a minimum or a maximum")
    return Unrolling(loop, 1 if too_few else factor)
