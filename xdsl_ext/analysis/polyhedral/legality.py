"""Whether a schedule keeps every flow, anti and output dependence, and a witness if it does not."""

from dataclasses import dataclass

import islpy as isl
from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.aliasing import uses
from xdsl_ext.analysis.effects import READ
from xdsl_ext.analysis.polyhedral.accesses import Access
from xdsl_ext.analysis.polyhedral.group import Dependences, FusionGroup, ScheduledNest
from xdsl_ext.analysis.polyhedral.indexing import Indexing, position_of
from xdsl_ext.analysis.polyhedral.nest import Nest, aliasing_pairs
from xdsl_ext.analysis.polyhedral.sets import IN, OUT, PARAM, SET, budgeted, to_int


def is_legal(member: ScheduledNest, required: isl.Set, deps: Dependences) -> bool:
    """Whether `member` may run first among a group, if at least these iterations must run."""
    schedule = member.schedule
    if not required.is_subset(schedule.domain()) or not keeps_own_order(member):
        return False
    if not member.is_repeated:
        return _is_forward(schedule.reverse().apply_range(deps.all))
    # One run must come before each read, and every run before its inputs or results change.
    in_time = schedule.apply_range(isl.Map.lex_le(schedule.get_space().range()))
    return deps.flow.is_subset(in_time) and _is_forward(
        schedule.reverse().apply_range(deps.anti_and_output)
    )


def keeps_own_order(member: ScheduledNest) -> bool:
    nest = member.nest
    if member.is_repeated:
        return nest.can_repeat
    return _is_forward(nest.order.apply_domain(member.schedule).apply_range(member.schedule))


def _is_forward(times: isl.Map) -> bool:
    return times.is_disjoint(isl.Map.lex_gt(times.get_space().range()))


def live_iterations(nest: Nest, group: FusionGroup, deps: Dependences) -> isl.Set:
    """A convex set with the iterations that matter: all, unless only the group reads from it."""
    if deps.flow.is_empty() or not nest.writes_only_temporaries or _has_other_readers(nest, group):
        return nest.domain
    live = deps.flow.domain().coalesce()
    if live.n_basic_set() > 1:
        live = isl.Set.from_basic_set(live.simple_hull()).intersect(nest.domain)
    feeds_itself = nest.write_read_pairs.intersect(nest.order).intersect_range(live).domain()
    return live if feeds_itself.is_subset(live) else nest.domain


def _has_other_readers(nest: Nest, group: FusionGroup) -> bool:
    def is_other(user: Operation) -> bool:
        top = nest.indexing.top.find_ancestor_op_in_block(user)
        return top is not nest.op and top not in group.members

    return any(
        is_other(use.operation)
        and any(effect.kind is READ for effect in nest.memory.effects(use.operation))
        for modref in nest.footprint
        if modref.writes and modref.buffer
        for use in uses(modref.buffer)
    )


@dataclass(frozen=True)
class Example:
    """Two iterations that would touch an element in the wrong order."""

    element: list[int]
    first: list[int]
    second: list[int]
    symbols: dict[SSAValue, int]


@dataclass(frozen=True)
class Witness:
    """An access of the first nest, and one of the second that would overtake it."""

    first: Access
    second: Access
    example: Example | None
    """None unless both are known to touch one element."""


def witness(first: ScheduledNest, second: ScheduledNest) -> Witness | None:
    """A dependence that these schedules violate."""
    reversed_pairs, memory = first.schedule.lex_gt_map(second.schedule), first.nest.memory
    for a in first.nest.accesses:
        for b in budgeted(second.nest.accesses):
            is_write = a.modref.writes or b.modref.writes
            if is_write and memory.may_alias(a.modref.buffer, b.modref.buffer):
                of_a, of_b = first.nest.relation(a), second.nest.relation(b)
                broken = aliasing_pairs(a.modref, of_a, b.modref, of_b).intersect(reversed_pairs)
                if not broken.is_empty():
                    return Witness(a, b, example(a, of_a, b, of_b, broken, first.nest.indexing))
    return None


def example(
    a: Access, of_a: isl.Map, b: Access, of_b: isl.Map, pairs: isl.Map, indexing: Indexing
) -> Example | None:
    """The least element that two accesses touch in one of these pairs of iterations."""
    if a.modref.buffer is not b.modref.buffer or None in (a.subscripts, b.subscripts):
        return None
    triples = of_a.reverse().range_product(of_b.reverse())
    points = triples.intersect_range(pairs.wrap()).wrap().flatten()
    points = points.drop_unused_params()
    sample, symbols = points.sample_point(), dict[SSAValue, int]()
    for name, (_, dim) in points.get_var_dict(PARAM).items():
        value = sample.get_coordinate_val(PARAM, dim)
        points = points.fix_val(PARAM, dim, value)
        symbols[indexing.values[position_of(name)]] = to_int(value)
    numbers: list[int] = []
    for dim in range(points.dim(SET)):
        least = points.dim_min_val(dim)
        if not least.is_int():  # An inner loop has a bound that is not affine.
            least = points.sample_point().get_coordinate_val(SET, dim)
        points = points.fix_val(SET, dim, least)
        numbers.append(to_int(least))
    rank, end = of_a.dim(OUT), -of_b.dim(IN)
    return Example(numbers[:rank], numbers[rank:end], numbers[end:], symbols)
