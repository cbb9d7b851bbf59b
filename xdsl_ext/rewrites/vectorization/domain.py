"""How vectors of given sizes cover an iteration domain.

Lanes past the end of a loop are masked off. A loop that may be longer than its vectors is taken in
strips, by an `scf.while`: a schedule that goes on to match `scf.for` finds only its own loops.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.effects import is_dead
from xdsl_ext.analysis.indices import Index, at_most
from xdsl_ext.analysis.masks import lane_count
from xdsl_ext.dialects.interfaces import is_buffer
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.vectors import VectorBuilder


@dataclass(frozen=True)
class Domain:
    """The iterations that run at once, with a stand-in value for each loop's lane."""

    extents: Sequence[int]
    """The lanes of each loop."""
    counts: Sequence[Index]
    """How many iterations each loop has left. Lanes past those are masked off."""
    origin: Sequence[Index]
    """The iteration in the first lane."""

    @staticmethod
    def of(
        op: Operation,
        counts: Sequence[Index],
        sizes: Sequence[int] = (),
        static: Sequence[int | None] = (),
    ) -> Domain:
        """For `sizes`, or else for the counts. `static` are those of them that the types give."""
        if 0 in static or (not sizes and Index(0) in counts):
            raise Refusal(op, "it has no iterations, and a vector cannot be empty")
        if not sizes and any(count.terms or count.constant < 0 for count in counts):
            raise Refusal(op, "its shape is dynamic, so it needs `vector_sizes`")
        if sizes and len(sizes) != len(counts):
            raise Refusal(op, f"it has {len(counts)} loops, for {len(sizes)} vector sizes")
        if any(size < 1 for size in sizes):
            raise Refusal(op, "a vector size is not positive")
        if any(size < (extent or 1) for size, extent in zip(sizes, static)):
            raise Refusal(op, "a vector size is less than the extent of its loop")
        extents = sizes or [count.constant for count in counts]
        return Domain(extents, counts, [Index(0)] * len(counts))

    @cached_property
    def variables(self) -> Sequence[BlockArgument]:
        return Block(arg_types=[IndexType()] * len(self.extents)).args

    @cached_property
    def indices(self) -> list[Index]:
        return [first + Index.of(lane) for first, lane in zip(self.origin, self.variables)]

    @cached_property
    def masked(self) -> set[int]:
        """The loops that may have fewer iterations than lanes."""
        lanes = enumerate(map(lane_count, self.extents, self.counts))
        return {loop for loop, n in lanes if n is None or not at_most(n, self.counts[loop])}

    @property
    def overflowing(self) -> list[int]:
        """The loops that may have more iterations than lanes."""
        loops = enumerate(zip(self.extents, self.counts))
        return [
            i
            for i, (n, count) in loops
            if not at_most(count, lane_count(n, count) or Index(int(n)))
        ]

    @property
    def maybe_empty(self) -> list[int]:
        return [loop for loop in sorted(self.masked) if not at_most(1, self.counts[loop])]

    def over(self, loops: Sequence[int]) -> dict[int, int]:
        return {loop: self.extents[loop] for loop in loops}

    def loops_in(self, index: Index) -> list[int]:
        values = set(index.values())
        return [variable.index for variable in self.variables if variable in values]

    def repeating(self, loops: Sequence[int]) -> list[int]:
        """Those of the loops that have more than one lane."""
        return [loop for loop in loops if self.extents[loop] != 1]

    def stride(self, index: Index, loop: int) -> int | None:
        """What one iteration of the loop adds to the index, if that is always the same."""
        factor = index.terms.get(lane := self.variables[loop], 0)
        return None if loop in self.loops_in(index - Index.of(lane) * factor) else factor

    def mask(
        self, builder: VectorBuilder, loops: Sequence[int], only: Collection[int] | None = None
    ) -> SSAValue | None:
        """For a vector over these loops, of which `only` some may count. None if all is on."""
        masked = self.masked if only is None else self.masked.intersection(only)
        counts = [self.counts[loop] if loop in masked else None for loop in loops]
        return builder.mask(counts, [self.extents[loop] for loop in loops])


Step = Callable[[VectorBuilder, Domain, Sequence[SSAValue]], Sequence[SSAValue]]
"""Runs the iterations of a domain on some arrays. Returns the new tensors, or the same memrefs."""


def in_strips(
    builder: VectorBuilder,
    domain: Domain,
    loops: Sequence[int],
    arrays: Sequence[SSAValue],
    step: Step,
) -> Sequence[SSAValue]:
    """Take a step for each strip of these loops, and so none if one of them is empty."""
    if not loops:
        return step(builder, domain, arrays)
    loop, tensors = loops[0], [array for array in arrays if not is_buffer(array)]
    count, lanes = builder.value(domain.counts[loop]), builder.lanes(domain.extents[loop])
    inits = [builder.value(Index(0)), *tensors]
    types = [init.type for init in inits]
    before, after = Block(arg_types=types), Block(arg_types=types)
    op = builder.insert(scf.WhileOp(inits, types, Region(before), Region(after)))

    def with_tensors(values: Sequence[SSAValue]) -> list[SSAValue]:
        remaining = iter(values)
        return [array if is_buffer(array) else next(remaining) for array in arrays]

    test = builder.at(InsertPoint.at_end(before))
    goes_on = test.build(arith.CmpiOp(before.args[0], count, "slt"))
    test.insert(scf.ConditionOp(goes_on, *before.args))

    body, first = builder.at(InsertPoint.at_end(after)), Index.of(after.args[0])
    counts, origin = list(domain.counts), list(domain.origin)
    counts[loop] = Index(1) if domain.extents[loop] == 1 else Index.of(count) - first
    origin[loop] = first
    strip = replace(domain, counts=counts, origin=origin)
    results = in_strips(body, strip, loops[1:], with_tensors(after.args[1:]), step)
    body.insert(scf.YieldOp(body.value(first + lanes), *(r for r in results if not is_buffer(r))))
    return with_tensors(op.results[1:])


def replace_by(
    op: Operation, rewriter: PatternRewriter, build: Callable[[VectorBuilder], Sequence[SSAValue]]
) -> None:
    """Replace an op by what is built before it, less the ops that turn out to be unused."""
    last_old = op.prev_op
    arrays = build(VectorBuilder.before(op, rewriter))
    newest = op.prev_op
    rewriter.replace(op, (), arrays if op.results else [])
    while newest is not None and newest is not last_old:
        new, newest = newest, newest.prev_op
        for inner in list(new.walk(reverse=True, region_first=True)):
            if is_dead(inner):
                rewriter.erase(inner)
