"""The schedules worth trying for a nest under one more shared loop. None need be legal."""

from collections.abc import Iterator

import islpy as isl

from xdsl_ext.analysis.polyhedral.group import Dependences, FusionGroup, ScheduledNest
from xdsl_ext.analysis.polyhedral.sets import CONTEXT, IN, OUT, SET, coordinate, union

PIECES = 4
"""How many pieces of the first use of an iteration are tried as a function for all of them."""


def anchor_schedules(outer: ScheduledNest) -> Iterator[ScheduledNest]:
    """One of the anchor's own loops becomes the shared loop, by preference the outermost."""
    for dim in outer.free_dims or [0]:
        yield outer.then(coordinate(outer.instances, dim))


def candidates(
    outer: ScheduledNest, group: FusionGroup, deps: Dependences
) -> Iterator[ScheduledNest]:
    """Extensions of `outer`, which has one shared loop less than the group."""
    if not deps.reuse:
        return
    uses = _at_last_level(outer, deps.all)
    is_bound = not uses.is_empty()
    if not is_bound:
        uses = _at_last_level(outer, union(deps.reuse))
    seen: list[isl.Map] = []
    for form in _affine_forms(outer, uses):
        for shift in _shifts(form, outer, uses, group, is_bound):
            member = outer.then(form.add_constant_val(shift))
            if not any(map(member.schedule.plain_is_equal, seen)):
                seen.append(member.schedule)
                yield member
    if not deps.flow.is_empty():
        yield _computation_slice(outer, deps.flow)


def _extended(outer: ScheduledNest) -> isl.Map:
    return outer.schedule.add_dims(OUT, 1)


def _at_last_level(outer: ScheduledNest, pairs: isl.Map) -> isl.Map:
    """From instances to the last coordinate, for the pairs that the outer loops keep together."""
    pairs = pairs.intersect(_extended(outer))
    return pairs.move_dims(IN, len(outer.nest.loops), OUT, 0, outer.depth)


def _affine_forms(outer: ScheduledNest, uses: isl.Map) -> Iterator[isl.Aff]:
    """Each of its own loops, and whatever function gives the first use of an iteration."""
    for dim in outer.free_dims or [0]:
        yield coordinate(outer.instances, dim)
    first_use = uses.lexmin_pw_multi_aff().get_pw_aff(0).coalesce()
    for _, piece in first_use.get_pieces()[:PIECES]:
        yield piece.floor()


def _shifts(
    form: isl.Aff, outer: ScheduledNest, uses: isl.Map, group: FusionGroup, is_bound: bool
) -> list[isl.Val]:
    """Just in time for the first use, in line with the start of the shared loop, or none."""
    times = isl.Map.from_aff(form).intersect_domain(outer.instances)
    latest = _least_gap(times.reverse().apply_range(uses))
    counter = group.loop_domain.points.project_out(SET, 0, outer.depth)
    aligned = _least_gap(isl.Map.from_domain_and_range(times.range().lexmin(), counter))
    shifts = [shift for shift in (latest, aligned, isl.Val.zero(CONTEXT)) if shift.is_int()]
    return [shift for shift in shifts if not (is_bound and shift.gt(latest))]


def _least_gap(pairs: isl.Map) -> isl.Val:
    return pairs.deltas().dim_min_val(0)


def _computation_slice(outer: ScheduledNest, flow: isl.Map) -> ScheduledNest:
    """At each time, a convex set of iterations with all those whose results are read then."""
    schedule = flow.intersect(_extended(outer)).coalesce()
    if schedule.n_basic_map() > 1:
        schedule = isl.Map.from_basic_map(schedule.simple_hull()).intersect(_extended(outer))
    return ScheduledNest(outer.nest, schedule)
