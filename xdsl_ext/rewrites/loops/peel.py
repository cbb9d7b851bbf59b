"""Moving the first iteration of an `scf.for`, or a last one that is cut short, to its own loop."""

from dataclasses import dataclass, replace

from xdsl.dialects import affine
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index, Range, at_most, may_wrap, minimum
from xdsl_ext.analysis.indices.algebra import Node, combine
from xdsl_ext.analysis.indices.bounds import INDEX
from xdsl_ext.analysis.indices.reading import results_of
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.dialects.folding import width_of
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.loops.counted import (
    continue_after,
    get_range,
    set_range,
    split_off_remainder,
)
from xdsl_ext.rewrites.refusal import Refusal


@dataclass(frozen=True)
class Peeling:
    loop: Loop
    front: bool

    def apply(self, rewriter: PatternRewriter) -> tuple[Operation, Operation]:
        """Returns the main loop, then the peeled one."""
        builder = IndexBuilder.before(self.loop.op, rewriter)
        whole = get_range(builder, self.loop)
        end, start = _after_first(whole) if self.front else split_off_remainder(whole, whole.step)
        if width_of(self.loop.variables[0].type) < 64:
            end = start  # That of an empty range may lie below the type's.
        first, second = self.loop, continue_after(self.loop, rewriter)
        if not self.front:
            _simplify_tile_sizes(first, rewriter, full=True)
            _simplify_tile_sizes(second, rewriter, full=False)
        set_range(builder, first, replace(whole, upper=end))
        set_range(builder, second, replace(whole, lower=start))
        return (second.op, first.op) if self.front else (first.op, second.op)


def _after_first(range: Range) -> tuple[Index, Index]:
    first = range.lower
    if may_wrap(first + range.step):
        first = minimum(first, Index(INDEX.greatest) - range.step)
    middle = minimum(first + range.step, range.upper)
    return middle, middle


def plan_peeling(op: Operation, front: bool) -> Peeling:
    if (loop := Loop.of(op)) is None:
        raise Refusal(op, "failed to peel a loop with unsigned bounds")
    if width_of(loop.variables[0].type) > 64:
        raise Refusal(op, "failed to peel a loop that counts in more than 64 bits")
    (whole,) = loop.ranges
    if front and whole.trips in (0, 1):
        raise Refusal(op, "failed to peel the first iteration: the loop has no second one")
    if not front and _is_even(whole):
        raise Refusal(op, "failed to peel the last iteration: the step divides the range")
    return Peeling(loop, front)


def _is_even(range: Range) -> bool:
    """Whether the step is seen to divide the range, as it does in a loop that was peeled."""
    if (range.upper - range.lower) % range.step == Index(0):
        return True
    # The old upper bound is a part of the new one, beside a remainder or under a quotient.
    ends = [*range.upper.choices("min"), *range.upper.choices("max")]
    nodes = [(end, atom) for end in ends for atom in end.terms if isinstance(atom, Node)]
    olds = [*ends, *(end + Index.of(node) for end, node in nodes)]
    olds += (node.operands[0] + range.lower for _, node in nodes)
    splits = (split_off_remainder(replace(range, upper=old), range.step) for old in olds)
    return any(range.upper in split for split in splits)


def _simplify_tile_sizes(loop: Loop, rewriter: PatternRewriter, full: bool) -> None:
    """Decide each `min(step, upper - i)` in a loop whose steps will all be full, or all not.

    The upper bound may be a minimum itself, and its operands may be spread over the size.
    """
    (whole,) = loop.ranges
    variable = loop.variables[0]
    step, left = whole.step, whole.upper - Index.of(variable)
    for op in [op for op in loop.body.walk() if isinstance(op, affine.MinOp)]:
        results = results_of(op.map.data, op.operands)
        choices = [choice for result in results for choice in result.choices("min")]
        moving = [choice for choice in choices if variable in choice.terms]
        if full and any(at_most(choice, step) for choice in choices if choice not in moving):
            losers = [choice for choice in moving if at_most(left, choice)]
        elif not full and moving and at_most(combine("min", *moving), left):
            losers = [
                choice for choice in choices if choice not in moving and at_most(step, choice)
            ]
        else:
            continue
        if losers:
            size = combine("min", *(choice for choice in choices if choice not in losers))
            rewriter.replace(op, (), [IndexBuilder.before(op, rewriter).value(size)])
