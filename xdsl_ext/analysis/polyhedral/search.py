"""Grows a fusion one nest at a time, and then one shared loop at a time."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import islpy as isl
from xdsl.ir import Operation

from xdsl_ext.analysis.memory import Memory
from xdsl_ext.analysis.polyhedral import legality, scanning
from xdsl_ext.analysis.polyhedral.candidates import anchors, candidates
from xdsl_ext.analysis.polyhedral.cost import Cost, Objection, Tolerance, added_strides, cost
from xdsl_ext.analysis.polyhedral.expressions import check_fits
from xdsl_ext.analysis.polyhedral.group import Group, Member
from xdsl_ext.analysis.polyhedral.indexing import Indexing
from xdsl_ext.analysis.polyhedral.nest import Nest
from xdsl_ext.analysis.polyhedral.sets import Unsupported, bounded_work, coordinate, questions


@dataclass(frozen=True)
class Policy:
    producers: bool
    """Whether to fuse a nest whose results the later ones read."""
    siblings: bool
    """Whether to fuse a nest that shares memory with them in any other way."""
    tolerance: Tolerance


class Rejected(Exception):
    """No time for a nest is both legal and worth having."""

    def __init__(self, witness: legality.Witness | None, reason: str | None) -> None:
        self.witness = witness
        """What is wrong with plain fusion, if it is illegal."""
        self.reason = reason
        """What speaks against the other ways."""


class _Choice(NamedTuple):
    cost: Cost
    member: Member
    group: Group
    span: scanning.Span

    def take(self) -> None:
        self.group.add(self.member, self.span, self.cost.extra_work)


class Fusion:
    """The nests that will share their outermost loop with an anchor, which comes last."""

    def __init__(self, anchor: Operation, memory: Memory, policy: Policy) -> None:
        assert anchor.parent is not None
        self._anchor, self._memory, self._policy = anchor, memory, policy
        self._indexing = Indexing(anchor.parent)
        self._group: Group | None = None
        self._openings: list[Group] = []
        """The ways to begin, one for each loop that the anchor could lend."""

    def join(self, op: Operation) -> None:
        """Add a nest that comes before all the others, or raise `Rejected` or `Unsupported`."""
        with bounded_work():
            if not self._openings:
                anchor = Nest.read(self._anchor, self._indexing, self._memory)
                around = isl.Set.from_params(self._indexing.domain(self._indexing.top).points)
                self._openings = list(self._open(Member.unfused(anchor, anchor.domain), around))
        with bounded_work():
            nest = Nest.read(op, self._indexing, self._memory)
            groups = [self._group] if self._group else self._openings
            choice = self._choose(nest, groups)
            choice.take()
            self._group = choice.group

    def finish(self) -> scanning.Layout:
        """Share as many more loops as all the nests can, and give their bounds."""
        assert self._group is not None
        groups = [self._group]
        while deeper := self._deepen(groups[-1]):
            groups.append(deeper)
        loops = [group.span.loop for group in groups]
        bodies: list[scanning.Body] = []
        for member in reversed(groups[-1].members.values()):
            with bounded_work():
                bodies.append(scanning.body(member.nest, member.time, groups[-1].span.points))
        return scanning.Layout(loops, bodies, self._indexing.values)

    def _open(self, outer: Member, around: isl.Set) -> Iterator[Group]:
        for anchor in questions(anchors(outer)):
            if legality.keeps_own_order(anchor) and (
                self._policy.tolerance.strides or added_strides(outer, anchor) <= 0
            ):
                yield Group(anchor, around)

    def _choose(self, nest: Nest, groups: list[Group]) -> _Choice:
        if not groups:
            raise Rejected(None, "sharing any loop of the second nest would take it across rows")
        ties = groups[0].ties(nest, nest.domain)
        is_producer = not ties.flow.is_empty()
        if not ties.reuse:
            raise Rejected(None, "the loops touch no element in common")
        if not (self._policy.producers if is_producer else self._policy.siblings):
            kind = "a producer" if is_producer else "a sibling"
            raise Rejected(None, f"the first loop is {kind}, which the option mode leaves out")
        outer = Member.unfused(nest, legality.live_iterations(nest, groups[0], ties))
        choices, reasons = list[_Choice](), list[str]()
        for group in groups:
            if choice := self._best(outer, group, reasons):
                choices.append(choice)
                if not any(choice.cost.drawbacks):
                    break
        if choices:
            return min(choices, key=lambda choice: choice.cost.drawbacks)
        plain = Member.unfused(nest, nest.domain).then(coordinate(nest.domain, 0))
        witnesses = (legality.witness(plain, other) for other in groups[0].members.values())
        witness = next(filter(None, witnesses), None)
        telling = [reason for reason in reasons if reason is not Objection.APART]
        raise Rejected(witness, next(iter(telling), None if witness else Objection.APART))

    def _best(self, outer: Member, group: Group, reasons: list[str]) -> _Choice | None:
        """The cheapest legal way into a group. `reasons` gets the faults of other legal ways."""
        priced: list[tuple[Cost, Member]] = []
        try:
            for member, price in self._legal_ways(outer, group):
                if isinstance(price, Objection):
                    reasons.append(price)
                else:
                    priced.append((price, member))
                    if not any(price):
                        break
        except isl.Error:  # The simple candidates come first, and may do.
            if not priced:
                raise
        for price, member in questions(sorted(priced, key=lambda pair: pair[0])):
            try:
                span = group.span_with(member)
                if member.nest.may_be_huge or group.may_be_huge:
                    check_fits(span.points)
                for each in (member, group.anchor) if len(group.members) == 1 else (member,):
                    scanning.body(each.nest, each.time, span.points)
            except Unsupported as failure:
                reasons.append(str(failure))
            else:
                return _Choice(price, member, group, span)
        return None

    def _legal_ways(self, outer: Member, group: Group) -> Iterator[tuple[Member, Cost | Objection]]:
        required = outer.time.domain()
        ties = group.ties(outer.nest, required)
        for member in questions(candidates(outer, group, ties)):
            if legality.is_legal(member, required, ties):
                yield member, cost(outer, member, group, ties, self._policy.tolerance)

    def _deepen(self, group: Group) -> Group | None:
        """The same nests under one more shared loop, if each has a loop left to give."""
        with suppress(Unsupported):
            for member in group.members.values():
                with bounded_work():
                    if not member.free_dims:
                        return None
            with bounded_work():
                openings = list(self._open(group.anchor, group.span.points))
            others = [member for member in group.members.values() if member is not group.anchor]
            for deeper in openings:
                if all(self._extend(member, deeper) for member in others):
                    return deeper
        return None

    def _extend(self, member: Member, group: Group) -> bool:
        with bounded_work():
            if choice := self._best(member, group, []):
                choice.take()
            return choice is not None
