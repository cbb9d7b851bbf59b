"""Moving the first iteration of an `scf.for`, or a last one that is cut short, to its own loop."""

from dataclasses import dataclass, replace

from xdsl.dialects import affine
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index, Range, maximum, minimum
from xdsl_ext.analysis.indices.algebra import Node, combine
from xdsl_ext.analysis.indices.reading import results_of
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.loops.counted import continue_after, get_range, set_range
from xdsl_ext.rewrites.refusal import Refusal


@dataclass(frozen=True)
class Peeling:
    loop: Loop
    front: bool

    def apply(self, rewriter: PatternRewriter) -> tuple[Operation, Operation]:
        """Returns the main loop, then the peeled one."""
        builder = IndexBuilder.before(self.loop.op, rewriter)
        whole = get_range(builder, self.loop)
        if self.front:
            middle = minimum(whole.lower + whole.step, whole.upper)
        else:
            middle = maximum(whole.lower, whole.upper - (whole.upper - whole.lower) % whole.step)
        first, second = self.loop, continue_after(self.loop, rewriter)
        if not self.front:
            _settle_tile_sizes(first, rewriter, full=True)
            _settle_tile_sizes(second, rewriter, full=False)
        set_range(builder, first, replace(whole, upper=middle))
        set_range(builder, second, replace(whole, lower=middle))
        return (second.op, first.op) if self.front else (first.op, second.op)


def plan_peeling(op: Operation, front: bool) -> Peeling:
    if (loop := Loop.of(op)) is None:
        raise Refusal(op, "failed to peel a loop with unsigned bounds")
    (whole,) = loop.ranges
    if front and whole.trips in (0, 1):
        raise Refusal(op, "failed to peel the first iteration: the loop has no second one")
    if not front and _is_even(whole):
        raise Refusal(op, "failed to peel the last iteration: the step divides the range")
    return Peeling(loop, front)


def _is_even(range: Range) -> bool:
    """Whether the step is seen to divide the range, as it does in a loop that was peeled."""

    def is_multiple(length: Index) -> bool:
        parts = (x for atom in length.terms if isinstance(atom, Node) for x in atom.operands)
        multiples = (m for x in parts for m in (x * range.step, x - x % range.step))
        return length == Index(0) or length % range.step == Index(0) or length in multiples

    return all(is_multiple(upper - range.lower) for upper in range.upper.choices("max"))


def _settle_tile_sizes(loop: Loop, rewriter: PatternRewriter, full: bool) -> None:
    """Decide each `min(step, upper - i)` in a loop whose steps will all be full, or all not."""
    (whole,) = loop.ranges
    step, left = whole.step, whole.upper - Index.of(loop.variables[0])
    for op in [op for op in loop.body.walk() if isinstance(op, affine.MinOp)]:
        choices = results_of(op.map.data, op.operands)
        if step in choices and left in choices:
            rest = [choice for choice in choices if choice != (left if full else step)]
            size = IndexBuilder.before(op, rewriter).value(combine("min", *rest))
            rewriter.replace(op, (), [size])
