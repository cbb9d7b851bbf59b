"""Grows a fusion one nest at a time, and then one shared loop at a time."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import islpy as isl
from xdsl.ir import Operation

from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.polyhedral import legality, scanning
from xdsl_ext.analysis.polyhedral.candidates import anchor_schedules, candidates
from xdsl_ext.analysis.polyhedral.cost import (
    Cost,
    Tolerance,
    Unprofitable,
    added_strides,
    cost,
    harm,
)
from xdsl_ext.analysis.polyhedral.expressions import check_fits
from xdsl_ext.analysis.polyhedral.group import FusionGroup, ScheduledNest
from xdsl_ext.analysis.polyhedral.indexing import Indexing
from xdsl_ext.analysis.polyhedral.nest import Nest
from xdsl_ext.analysis.polyhedral.sets import Unsupported, bounded_work, budgeted, coordinate


@dataclass(frozen=True)
class Policy:
    producers: bool
    """Whether to fuse a nest whose results the later ones read."""
    siblings: bool
    """Whether to fuse a nest that shares memory with them in any other way."""
    tolerance: Tolerance


class Rejected(Exception):
    """No schedule for a nest is both legal and profitable."""

    def __init__(self, witness: legality.Witness | None, reason: str | None) -> None:
        self.witness = witness
        """What is wrong with plain fusion, if it is illegal."""
        self.reason = reason
        """What speaks against the other schedules."""


class _Choice(NamedTuple):
    cost: Cost
    member: ScheduledNest
    group: FusionGroup
    loop_domain: scanning.LoopDomain

    def take(self) -> None:
        self.group.add(self.member, self.loop_domain, self.cost.extra_work)


class Fusion:
    """The nests that will share their outermost loop with an anchor, which comes last."""

    def __init__(self, anchor: Operation, memory: MemoryAnalysis, policy: Policy) -> None:
        assert anchor.parent is not None
        self._anchor, self._memory, self._policy = anchor, memory, policy
        self._indexing = Indexing(anchor.parent)
        self._group: FusionGroup | None = None
        self._initial_groups: list[FusionGroup] = []
        """One for each of the anchor's loops that could become the shared loop."""

    def join(self, op: Operation) -> None:
        """Add a nest that comes before all the others, or raise `Rejected` or `Unsupported`."""
        with bounded_work():
            if not self._initial_groups:
                anchor = Nest.read(self._anchor, self._indexing, self._memory)
                around = isl.Set.from_params(self._indexing.domain(self._indexing.top).points)
                self._initial_groups = list(
                    self._start_groups(ScheduledNest.unfused(anchor, anchor.domain), around)
                )
        with bounded_work():
            nest = Nest.read(op, self._indexing, self._memory)
            groups = [self._group] if self._group else self._initial_groups
            choice = self._choose(nest, groups)
            choice.take()
            self._group = choice.group

    def finish(self) -> scanning.FusedNest:
        """Share as many more loops as all the nests can, and give their bounds."""
        assert self._group is not None
        groups = [self._group]
        while deeper := self._deepen(groups[-1]):
            groups.append(deeper)
        loops = [group.loop_domain.loop for group in groups]
        bodies: list[scanning.Body] = []
        for member in reversed(groups[-1].members.values()):
            with bounded_work():
                bodies.append(
                    scanning.body(member.nest, member.schedule, groups[-1].loop_domain.points)
                )
        return scanning.FusedNest(loops, bodies, self._indexing.values)

    def _start_groups(self, outer: ScheduledNest, around: isl.Set) -> Iterator[FusionGroup]:
        for anchor in budgeted(anchor_schedules(outer)):
            if legality.keeps_own_order(anchor) and (
                self._policy.tolerance.strides
                or (added_strides(outer, anchor) <= 0 and not harm(outer, anchor))
            ):
                yield FusionGroup(anchor, around)

    def _choose(self, nest: Nest, groups: list[FusionGroup]) -> _Choice:
        if not groups:
            raise Rejected(None, "sharing any loop of the second nest would take it across rows")
        deps = groups[0].deps(nest, nest.domain)
        is_producer = not deps.flow.is_empty()
        if not deps.reuse:
            raise Rejected(None, "the loops touch no element in common")
        if not (self._policy.producers if is_producer else self._policy.siblings):
            kind = "a producer" if is_producer else "a sibling"
            raise Rejected(None, f"the first loop is {kind}, which the option mode leaves out")
        outer = ScheduledNest.unfused(nest, legality.live_iterations(nest, groups[0], deps))
        choices, reasons = list[_Choice](), list[str]()
        for group in groups:
            if choice := self._best(outer, group, reasons):
                choices.append(choice)
                if not any(choice.cost.major_terms):
                    break
        if choices:
            return min(choices, key=lambda choice: choice.cost.major_terms)
        plain = ScheduledNest.unfused(nest, nest.domain).then(coordinate(nest.domain, 0))
        witnesses = (legality.witness(plain, other) for other in groups[0].members.values())
        witness = next(filter(None, witnesses), None)
        specific = [reason for reason in reasons if reason is not Unprofitable.LITTLE_OVERLAP]
        raise Rejected(
            witness, next(iter(specific), None if witness else Unprofitable.LITTLE_OVERLAP)
        )

    def _best(self, outer: ScheduledNest, group: FusionGroup, reasons: list[str]) -> _Choice | None:
        """The cheapest legal schedule in a group. `reasons` gets the faults of other legal ones."""
        costed: list[tuple[Cost, ScheduledNest]] = []
        try:
            for member, estimate in self._legal_schedules(outer, group):
                if isinstance(estimate, Unprofitable):
                    reasons.append(estimate)
                else:
                    costed.append((estimate, member))
                    if not any(estimate):
                        break
        except isl.Error:  # The simple candidates come first, and may do.
            if not costed:
                raise
        for estimate, member in budgeted(sorted(costed, key=lambda pair: pair[0])):
            try:
                loop_domain = group.loop_domain_with(member)
                if member.nest.may_be_huge or group.may_be_huge:
                    check_fits(loop_domain.points)
                for each in (member, group.anchor) if len(group.members) == 1 else (member,):
                    scanning.body(each.nest, each.schedule, loop_domain.points)
            except Unsupported as failure:
                reasons.append(str(failure))
            else:
                return _Choice(estimate, member, group, loop_domain)
        return None

    def _legal_schedules(
        self, outer: ScheduledNest, group: FusionGroup
    ) -> Iterator[tuple[ScheduledNest, Cost | Unprofitable]]:
        required = outer.schedule.domain()
        deps = group.deps(outer.nest, required)
        for member in budgeted(candidates(outer, group, deps)):
            if legality.is_legal(member, required, deps):
                yield member, cost(outer, member, group, deps, self._policy.tolerance)

    def _deepen(self, group: FusionGroup) -> FusionGroup | None:
        """The same nests under one more shared loop, if each has a loop left to share."""
        with suppress(Unsupported):
            for member in group.members.values():
                with bounded_work():
                    if not member.free_dims:
                        return None
            with bounded_work():
                groups = list(self._start_groups(group.anchor, group.loop_domain.points))
            others = [member for member in group.members.values() if member is not group.anchor]
            for deeper in groups:
                if all(self._extend(member, deeper) for member in others):
                    return deeper
        return None

    def _extend(self, member: ScheduledNest, group: FusionGroup) -> bool:
        with bounded_work():
            if choice := self._best(member, group, []):
                choice.take()
            return choice is not None
