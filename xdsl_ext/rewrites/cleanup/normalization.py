"""Making an `scf.for` safe for code that takes its counter as signed and lets it wrap."""

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.dialects.arith import IndexCastUIOp
from xdsl_ext.dialects.folding import constant_like, integer_of, width_of
from xdsl_ext.rewrites.cleanup.greedy import materialize


def is_unsigned(loop: scf.ForOp) -> bool:
    return "unsignedCmp" in loop.properties


def constant_range(loop: scf.ForOp) -> range | None:
    """The values of the counter, if the bounds are constants and the step is positive."""
    bounds = [number for value in loop.operands[:3] if (number := integer_of(value)) is not None]
    if is_unsigned(loop):
        bounds = [number % (1 << width_of(loop.lb.type)) for number in bounds]
    return range(*bounds) if len(bounds) == 3 and bounds[2] > 0 else None


def trip_count(loop: scf.ForOp) -> int | None:
    values = constant_range(loop)
    return None if values is None else max(0, -((values.start - values.stop) // values.step))


def is_plain(loop: scf.ForOp) -> bool:
    """Whether the counter is signed, and the step after its last value is known not to wrap."""
    upper, step = integer_of(loop.ub), integer_of(loop.step)
    fits = (
        upper is not None and step is not None and upper + step <= 1 << width_of(loop.ub.type) >> 1
    )
    return not is_unsigned(loop) and (step == 1 or fits)


def normalize(loop: scf.ForOp, rewriter: PatternRewriter, before: Operation | None = None) -> None:
    """Count the iterations from 0 as an index, and compute the old counter from that.

    They may be counted `before` an op around the loop.
    """
    point, (lower, upper, step) = InsertPoint.before(before or loop), loop.operands[:3]
    type, index = lower.type, IndexType()

    def build(op: Operation | None) -> SSAValue:
        assert op is not None
        op.location = loop.location
        return rewriter.insert(op, point).results[0]

    def constant(number: int, type: Attribute) -> SSAValue:
        return build(materialize(constant_like(type, [number]), type))

    if (known := trip_count(loop)) is not None:
        trips = constant(known, index)
    else:
        one = constant(1, type)
        span = build(arith.SubiOp(build(arith.SubiOp(upper, lower)), one))
        # The step may be 0 where the loop is not reached.
        divisor = step if before in (None, loop) else build(arith.MaxUIOp(step, one))
        count = build(arith.AddiOp(build(arith.DivUIOp(span, divisor)), one))
        runs = build(arith.CmpiOp(lower, upper, "ult" if is_unsigned(loop) else "slt"))
        trips = build(arith.SelectOp(runs, count, constant(0, type)))
        trips = trips if type == index else build(IndexCastUIOp(trips, index))
    loop.operands = [constant(0, index), trips, constant(1, index), *loop.iter_args]
    loop.properties.pop("unsignedCmp", None)
    old, point = loop.body.block.args[0], InsertPoint.at_start(loop.body.block)
    count = rewriter.insert_block_argument(loop.body.block, 0, index)
    count = count if type == index else build(arith.IndexCastOp(count, type))
    rewriter.replace_all_uses_with(
        old, build(arith.AddiOp(lower, build(arith.MuliOp(count, step))))
    )
    rewriter.erase_block_argument(old)
    rewriter.notify_op_modified(loop)
