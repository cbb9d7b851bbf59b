"""The cost model: which schedules are profitable, and which is best. It cannot change a value."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import islpy as isl

from xdsl_ext.analysis.polyhedral.group import Dependences, FusionGroup, ScheduledNest
from xdsl_ext.analysis.polyhedral.sets import OUT, SET, budgeted, by_level, extents, integer, size

FORWARDED = 2
"""The ops that a recomputed temporary saves: its store and its load never reach memory."""
FAR = 1 << 64


@dataclass(frozen=True)
class Tolerance:
    """What a fusion may cost."""

    extra_work: float
    """Recomputation, as a fraction of the work of the nests."""
    strides: bool
    """Whether any innermost loop may go across rows, or lose its vectors."""


class Unprofitable(StrEnum):
    LITTLE_OVERLAP = "the loops would hardly run side by side"
    STRIDES = "the interchange that it needs would take the innermost loop across rows"
    SEQUENTIAL = "the innermost loop would carry a dependence, and so run without vectors"
    GUARDED = "the innermost loop would have a guard, and so run without vectors"
    WORK = "it would recompute more than compute-tolerance allows"


class Cost(NamedTuple):
    """The least is the best."""

    repeats: bool
    adds_strides: bool
    is_distant: bool
    """Whether no buffer is reused within a few iterations."""
    guards: int
    extra_work: int
    distance: int

    @property
    def major_terms(self) -> tuple[bool, bool, bool]:
        """The part that is worth an interchange of the anchor, as saving a guard is not."""
        return self.repeats, self.adds_strides, self.is_distant


def added_strides(outer: ScheduledNest, member: ScheduledNest) -> int:
    """How many more accesses leave their row in the innermost loop, once it is no longer shared."""
    if not member.free_dims or not outer.free_dims:
        return 0
    return member.nest.strided(member.free_dims[-1]) - member.nest.strided(outer.free_dims[-1])


def harm(outer: ScheduledNest, member: ScheduledNest) -> Unprofitable | None:
    """What speaks against the loop that would be left innermost in a nest that runs long."""
    nest = member.nest
    if not member.free_dims or not outer.free_dims or not nest.is_hot:
        return None
    if added_strides(outer, member) > 0:
        return Unprofitable.STRIDES
    if nest.is_sequential(member.free_dims[-1]) > nest.is_sequential(outer.free_dims[-1]):
        return Unprofitable.SEQUENTIAL
    return None


def _harm_if_shared(
    outer: ScheduledNest, member: ScheduledNest, deps: Dependences, guards: int
) -> Unprofitable | None:
    """The same where a nest gives up its last loop, which could have had vectors."""
    nest = member.nest
    if member.free_dims or not outer.free_dims or not nest.is_hot:
        return None
    if nest.is_sequential(outer.free_dims[-1]):
        return None
    if guards:
        return Unprofitable.GUARDED
    together = deps.all.intersect(outer.schedule.add_dims(OUT, 1))
    is_carried = not member.is_repeated and not together.is_subset(member.schedule)
    return Unprofitable.SEQUENTIAL if is_carried else None


def cost(
    outer: ScheduledNest,
    member: ScheduledNest,
    group: FusionGroup,
    deps: Dependences,
    tolerance: Tolerance,
) -> Cost | Unprofitable:
    """The cost of extending `outer` to `member`, or why that is unprofitable."""
    times, loop_domain = member.schedule.range(), group.loop_domain.points
    mine, theirs = _trips(times), _trips(loop_domain)
    common = _trips(times.remove_divs().intersect(loop_domain.remove_divs()))
    if 2 * common <= min(mine, theirs) or mine == 1 < theirs:
        return Unprofitable.LITTLE_OVERLAP
    # A short producer may stride, as the buffer that it writes then stays in the cache.
    strides = added_strides(outer, member)
    if strides > 0 and deps.flow.is_empty() and not tolerance.strides:
        return Unprofitable.STRIDES
    extra = _extra_work(outer, member)
    work = group.work + member.nest.work * size(member.nest.domain)
    if extra and group.extra_work + extra > tolerance.extra_work * work:
        return Unprofitable.WORK
    distance = min(_distance(member, pairs) for pairs in budgeted(deps.reuse))
    guards = (not times.is_subset(loop_domain)) + (not loop_domain.is_subset(times))
    if not tolerance.strides and (
        reason := harm(outer, member) or _harm_if_shared(outer, member, deps, guards)
    ):
        return reason
    is_distant = distance > 0 and 2 * distance >= theirs
    return Cost(member.is_repeated, strides > 0, is_distant, guards, extra, distance)


def _trips(times: isl.Set) -> int:
    return extents(by_level(times))[0]


def _extra_work(outer: ScheduledNest, member: ScheduledNest) -> int:
    if not member.is_repeated:
        return 0
    nest = member.nest
    # A nest that runs once under the outer loops has already had what forwarding saves.
    is_forwarded = nest.writes_only_temporaries and (outer.is_repeated or not outer.depth)
    each = max(0, nest.work - FORWARDED) if is_forwarded else nest.work
    return max(0, member.runs * each - size(nest.domain) * nest.work)


def _distance(member: ScheduledNest, pairs: isl.Map) -> int:
    """The most iterations of the last shared loop that lie between two uses of an element."""
    last = member.depth - 1
    if member.is_repeated:
        return 0 if pairs.is_subset(member.schedule) else FAR
    gaps = member.schedule.reverse().apply_range(pairs).deltas().project_out(SET, 0, last)
    least, most = integer(gaps.dim_min_val(0)), integer(gaps.dim_max_val(0))
    return FAR if least is None or most is None else max(-least, most)
