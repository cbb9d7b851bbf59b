"""The nests that share loops, summed up so that adding one does not revisit the others."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import islpy as isl
from xdsl.ir import Operation

from xdsl_ext.analysis.memory import ModRefTable
from xdsl_ext.analysis.polyhedral.nest import Nest, aliasing_pairs
from xdsl_ext.analysis.polyhedral.scanning import LoopDomain, enclose
from xdsl_ext.analysis.polyhedral.sets import IN, OUT, budgeted, empty_map, extents, size, union


@dataclass(frozen=True, eq=False)
class ScheduledNest:
    """
    A nest, and when its iterations run.

    Within an iteration of the shared loops, members run in program order, and the iterations of
    one member in their own order.
    """

    nest: Nest
    schedule: isl.Map
    """From its iterations to those of the shared loops. Dead iterations are left out."""

    @staticmethod
    def unfused(nest: Nest, iterations: isl.Set) -> "ScheduledNest":
        """The nest under no shared loop at all."""
        return ScheduledNest(nest, isl.Map.from_domain(iterations))

    @property
    def depth(self) -> int:
        return self.schedule.dim(OUT)

    @cached_property
    def instances(self) -> isl.Set:
        """Each iteration, followed by a time at which it runs."""
        return self.schedule.wrap().flatten()

    def then(self, level: isl.Aff) -> "ScheduledNest":
        """The same under one more shared loop, whose counter is a function of the instance."""
        schedule = isl.Map.from_aff(level).intersect_domain(self.instances)
        return ScheduledNest(
            self.nest, schedule.move_dims(OUT, 0, IN, len(self.nest.loops), self.depth)
        )

    @cached_property
    def is_repeated(self) -> bool:
        return not self.schedule.is_single_valued()

    @cached_property
    def slice(self) -> list[int]:
        """About how many trips are left to each of its own loops."""
        return extents(self.schedule.reverse())

    @cached_property
    def free_dims(self) -> list[int]:
        """Those of its own loops that remain loops."""
        return [dim for dim, trips in enumerate(self.slice) if trips > 1]

    @cached_property
    def runs(self) -> int:
        """About how often its body runs."""
        if self.is_repeated:
            return size(self.schedule.range()) * prod(self.slice)
        return size(self.schedule.domain())


@dataclass(frozen=True)
class Dependences:
    """From the iterations of an earlier nest to the times at which a group depends on them."""

    flow: isl.Map
    """The group reads what they write."""
    anti_and_output: isl.Map
    """The group writes what they read or write."""
    reuse: list[isl.Map]
    """The group touches the same elements in any way, by buffer."""

    @cached_property
    def all(self) -> isl.Map:
        return self.flow.union(self.anti_and_output).coalesce()


class FusionGroup:
    """It grows backwards from its *anchor*, the last nest, so a producer sees all that it feeds."""

    def __init__(self, anchor: ScheduledNest, around: isl.Set) -> None:
        self.anchor = anchor
        self.around = around
        """What the outer shared loops run through."""
        self.loop_domain = enclose(anchor.schedule.range(), around)
        """The innermost shared loop."""
        self.members: dict[Operation, ScheduledNest] = {}
        """The last one first."""
        self.work = self.extra_work = 0
        self.may_be_huge = False
        self._accessed = ModRefTable[isl.Map](anchor.nest.memory)
        self.add(anchor, self.loop_domain)

    def loop_domain_with(self, member: ScheduledNest) -> LoopDomain:
        times = member.schedule.range()
        if times.is_subset(self.loop_domain.points):
            return self.loop_domain
        return enclose(self.loop_domain.points.union(times), self.around)

    def add(self, member: ScheduledNest, loop_domain: LoopDomain, extra_work: int = 0) -> None:
        accessed = {
            modref: member.schedule.reverse().apply_range(relation)
            for modref, relation in budgeted(member.nest.footprint.items())
        }
        for modref, relation in budgeted(accessed.items()):
            if (known := self._accessed.of_base(modref.buffer).get(modref)) is not None:
                accessed[modref] = union([known, relation])
        work = member.nest.work * size(member.nest.domain)
        # No isl from here on: running out of steps must not leave half a member behind.
        for modref, relation in accessed.items():
            self._accessed[modref] = relation
        self.members[member.nest.op] = member
        self.loop_domain, self.work = loop_domain, self.work + work
        self.extra_work += extra_work
        self.may_be_huge |= member.nest.may_be_huge

    def deps(self, nest: Nest, iterations: isl.Set) -> Dependences:
        none = empty_map(iterations, self.loop_domain.points)
        flow, anti_and_output, reuse = [none], [none], list[isl.Map]()
        for modref, relation in nest.footprint.items():
            for other, of_other in budgeted(self._accessed.overlapping(modref.buffer)):
                pairs = aliasing_pairs(modref, relation, other, of_other).intersect_domain(
                    iterations
                )
                if pairs.is_empty():
                    continue
                if modref.writes or other.writes:
                    (anti_and_output if other.writes else flow).append(pairs)
                if nest.memory.base(modref.buffer) is nest.memory.base(other.buffer):
                    reuse.append(pairs.coalesce())
        return Dependences(union(flow), union(anti_and_output), reuse)
