"""The nests that share loops, summed up so that adding one does not revisit the others."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import islpy as isl
from xdsl.ir import Operation

from xdsl_ext.analysis.memory import TouchTable
from xdsl_ext.analysis.polyhedral.nest import Nest, meetings
from xdsl_ext.analysis.polyhedral.scanning import Span, enclose
from xdsl_ext.analysis.polyhedral.sets import IN, OUT, extents, nowhere, questions, size, union


@dataclass(frozen=True, eq=False)
class Member:
    """
    A nest, and when its iterations run.

    Within an iteration of the shared loops, members run in program order, and the iterations of
    one member in their own order.
    """

    nest: Nest
    time: isl.Map
    """From its iterations to those of the shared loops. Dead iterations are left out."""

    @staticmethod
    def unfused(nest: Nest, iterations: isl.Set) -> "Member":
        """The nest under no shared loop at all."""
        return Member(nest, isl.Map.from_domain(iterations))

    @property
    def depth(self) -> int:
        return self.time.dim(OUT)

    @cached_property
    def instances(self) -> isl.Set:
        """Each iteration, followed by a time at which it runs."""
        return self.time.wrap().flatten()

    def then(self, level: isl.Aff) -> "Member":
        """The same under one more shared loop, whose counter is a function of the instance."""
        time = isl.Map.from_aff(level).intersect_domain(self.instances)
        return Member(self.nest, time.move_dims(OUT, 0, IN, len(self.nest.loops), self.depth))

    @cached_property
    def is_repeated(self) -> bool:
        return not self.time.is_single_valued()

    @cached_property
    def slice(self) -> list[int]:
        """About how many trips are left to each of its own loops."""
        return extents(self.time.reverse())

    @cached_property
    def free_dims(self) -> list[int]:
        """Those of its own loops that remain loops."""
        return [dim for dim, trips in enumerate(self.slice) if trips > 1]

    @cached_property
    def runs(self) -> int:
        """About how often its body runs."""
        if self.is_repeated:
            return size(self.time.range()) * prod(self.slice)
        return size(self.time.domain())


@dataclass(frozen=True)
class Ties:
    """From the iterations of an earlier nest to the times at which a group meets them."""

    flow: isl.Map
    """The group reads what they write."""
    overwrites: isl.Map
    """The group writes what they read or write."""
    reuse: list[isl.Map]
    """The group touches the same elements in any way, by buffer."""

    @cached_property
    def dependences(self) -> isl.Map:
        return self.flow.union(self.overwrites).coalesce()


class Group:
    """It grows backwards from its *anchor*, the last nest, so a producer sees all that it feeds."""

    def __init__(self, anchor: Member, around: isl.Set) -> None:
        self.anchor = anchor
        self.around = around
        """What the outer shared loops run through."""
        self.span = enclose(anchor.time.range(), around)
        """The innermost shared loop."""
        self.members: dict[Operation, Member] = {}
        """The last one first."""
        self.work = self.extra_work = 0
        self.may_be_huge = False
        self._touched = TouchTable[isl.Map](anchor.nest.memory)
        self.add(anchor, self.span)

    def span_with(self, member: Member) -> Span:
        times = member.time.range()
        if times.is_subset(self.span.points):
            return self.span
        return enclose(self.span.points.union(times), self.around)

    def add(self, member: Member, span: Span, extra_work: int = 0) -> None:
        touched = {
            touch: member.time.reverse().apply_range(relation)
            for touch, relation in questions(member.nest.footprint.items())
        }
        for touch, relation in questions(touched.items()):
            if (known := self._touched.of_base(touch.buffer).get(touch)) is not None:
                touched[touch] = union([known, relation])
        work = member.nest.work * size(member.nest.domain)
        # No isl from here on: running out of steps must not leave half a member behind.
        for touch, relation in touched.items():
            self._touched[touch] = relation
        self.members[member.nest.op] = member
        self.span, self.work = span, self.work + work
        self.extra_work += extra_work
        self.may_be_huge |= member.nest.may_be_huge

    def ties(self, nest: Nest, iterations: isl.Set) -> Ties:
        none = nowhere(iterations, self.span.points)
        flow, overwrites, reuse = [none], [none], list[isl.Map]()
        for touch, relation in nest.footprint.items():
            for other, of_other in questions(self._touched.overlapping(touch.buffer)):
                pairs = meetings(touch, relation, other, of_other).intersect_domain(iterations)
                if pairs.is_empty():
                    continue
                if touch.writes or other.writes:
                    (overwrites if other.writes else flow).append(pairs)
                if nest.memory.base(touch.buffer) is nest.memory.base(other.buffer):
                    reuse.append(pairs.coalesce())
        return Ties(union(flow), union(overwrites), reuse)
