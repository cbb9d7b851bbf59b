"""Repeating the body of a loop."""

from dataclasses import dataclass

from xdsl.dialects import affine
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.dialects.scf import ForallOp
from xdsl_ext.rewrites.indices import Index, IndexBuilder, Range, maximum
from xdsl_ext.rewrites.loops.counted import (
    continue_after,
    from_index,
    get_range,
    set_range,
    to_index,
)
from xdsl_ext.rewrites.loops.inline import promote_if_one_iteration
from xdsl_ext.rewrites.loops.model import Loop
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


def plan_unrolling(op: Operation, factor: int) -> Unrolling:
    loop = Loop.of(op)
    if loop is None or isinstance(op, ForallOp):
        raise Refusal(op, "failed to unroll, incorrect type of payload")
    trips = loop.ranges[0].trips
    too_few = trips is not None and trips < factor
    if isinstance(op, affine.ForOp):
        if too_few:
            raise Refusal(op, f"failed to unroll: the loop has only {trips} iterations")
        if len(op.lowerBoundMap.data.results) > 1 or len(op.upperBoundMap.data.results) > 1:
            raise Refusal(op, "failed to unroll: a bound of the loop is a minimum or a maximum")
    if too_few:
        return Unrolling(loop, 1)
    if factor * sum(1 for _ in loop.body.walk()) > MAX_OPS:
        raise Refusal(op, f"failed to unroll: the body would have more than {MAX_OPS} ops")
    return Unrolling(loop, factor)
