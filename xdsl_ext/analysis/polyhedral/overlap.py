"""Whether two ops may touch the same element, given the loops and guards around them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import islpy as isl
from xdsl.dialects import affine
from xdsl.ir import Block, SSAValue

from xdsl_ext.analysis.effects import Effect
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.polyhedral import scanning
from xdsl_ext.analysis.polyhedral.accesses import Access, read_access
from xdsl_ext.analysis.polyhedral.indexing import Indexing
from xdsl_ext.analysis.polyhedral.legality import Witness, example
from xdsl_ext.analysis.polyhedral.nest import aliasing_pairs
from xdsl_ext.analysis.polyhedral.sets import (
    CONTEXT,
    IN,
    OUT,
    SET,
    Unsupported,
    bounded_work,
    widths,
)


class Sweep(NamedTuple):
    """The values that the counter of a loop takes in all the runs of a loop around it."""

    steps: Sequence[scanning.Step]
    width: int
    """At least the distance from the least to just past the greatest."""


class Overlaps:
    """For the ops below one block. It must not outlive a change to them."""

    def __init__(self, top: Block, memory: MemoryAnalysis) -> None:
        self.memory, self.indexing = memory, Indexing(top)
        self._accesses: dict[Effect, Access] = {}

    def may_overlap(self, a: Effect, b: Effect, in_any_iteration: bool = False) -> bool:
        """In one iteration of the loops around both, or else in any of those below the top."""
        if not self.memory.may_alias(a.target, b.target):
            return False
        with suppress(Unsupported), bounded_work():
            first, second = self._access(a), self._access(b)
            if first.modref.buffer is second.modref.buffer:
                of_a, of_b = (
                    self._swept(each) if in_any_iteration else each.elements
                    for each in (first, second)
                )
                return not of_a.is_disjoint(of_b)
        return True

    def overtaking(
        self, a: Effect, b: Effect, depth: int, reach: int, wins_ties: bool
    ) -> Witness | None:
        """A dependence from `a` to `b` that jamming the outermost loop breaks, or `Unsupported`.

        Iterations of that loop less than `reach` apart share the `depth - 1` loops inside it.
        """
        with bounded_work():
            first, second = self._access(a), self._access(b)
            of_a, of_b = (self._by_iteration(each, depth) for each in (first, second))
            pairs = aliasing_pairs(first.modref, of_a, second.modref, of_b)
            inner = isl.Space.set_alloc(CONTEXT, 0, depth - 1)
            near = isl.Map(f"{{ [i] -> [j] : i < j < i + {reach} }}", context=CONTEXT)
            order = isl.Map.lex_ge(inner) if wins_ties else isl.Map.lex_gt(inner)
            if (broken := pairs.intersect(near.flat_product(order))).is_empty():
                return None
            return Witness(first, second, example(first, of_a, second, of_b, broken, self.indexing))

    def assume_apart(self, buffer: SSAValue, others: Iterable[SSAValue | None]) -> None:
        """Note in the memory analysis what the answers for these buffers have relied on."""
        for other in others:
            if self.memory.base(other) is self.memory.base(buffer):
                self.memory.assume_injective(buffer)
            else:
                self.memory.assume_distinct(buffer, other)

    def always_runs(self, loop: affine.ForOp) -> bool:
        """Whether a loop is known to have an iteration whenever it is reached."""
        assert loop.parent is not None
        with suppress(Unsupported), bounded_work():
            lowers, uppers = self.indexing.bounds(loop)
            around = self.indexing.domain(loop.parent).points
            return all(
                lower is not None and upper is not None and around.is_subset(lower.lt_set(upper))
                for lower in lowers
                for upper in uppers
            )
        return False

    def sweep(self, loop: affine.ForOp) -> Sweep:
        """Over all the loops below the top, or `Unsupported`."""
        points, loops, is_exact = self.indexing.domain(loop.body.block)
        if not is_exact:
            raise Unsupported("a bound or a guard is not affine")
        if points.is_empty():
            raise Unsupported("the loop has no iterations")
        values = self.indexing.unbind(points, loops).project_out(SET, 0, len(loops) - 1).coalesce()
        around = isl.Set.from_params(self.indexing.domain(self.indexing.top).points)
        steps, admitted = scanning.scan(values, around)
        (width,) = widths(isl.Map.from_domain_and_range(admitted, admitted).deltas())
        if width is None:
            raise Unsupported("the length of the loop has no constant bound")
        return Sweep(steps, width)

    def _access(self, effect: Effect) -> Access:
        if effect not in self._accesses:
            self._accesses[effect] = read_access(
                effect, self.indexing, self.memory, trusts_rows=True
            )
        return self._accesses[effect]

    def _swept(self, access: Access) -> isl.Set:
        return self._by_iteration(access, 0).range()

    def _by_iteration(self, access: Access, depth: int) -> isl.Map:
        """From the counters of the outer loops to the elements."""
        loops = access.domain.loops
        points = self.indexing.unbind(access.elements, loops).project_out(
            SET, depth, len(loops) - depth
        )
        return isl.Map.from_range(points).move_dims(IN, 0, OUT, 0, depth)
