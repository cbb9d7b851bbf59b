"""Whether a time keeps every flow, anti and output dependence, and a witness if it does not."""

from dataclasses import dataclass

import islpy as isl
from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.aliasing import uses
from xdsl_ext.analysis.effects import READ
from xdsl_ext.analysis.polyhedral.accesses import Access
from xdsl_ext.analysis.polyhedral.group import Group, Member, Ties
from xdsl_ext.analysis.polyhedral.indexing import position_of
from xdsl_ext.analysis.polyhedral.nest import Nest, meetings
from xdsl_ext.analysis.polyhedral.sets import PARAM, SET, questions, to_int


def is_legal(member: Member, required: isl.Set, ties: Ties) -> bool:
    """Whether `member` may run first among a group, if at least these iterations must run."""
    time = member.time
    if not required.is_subset(time.domain()) or not keeps_own_order(member):
        return False
    if not member.is_repeated:
        return _is_forward(time.reverse().apply_range(ties.dependences))
    # One run must come before each read, and every run before its inputs or results change.
    in_time = time.apply_range(isl.Map.lex_le(time.get_space().range()))
    return ties.flow.is_subset(in_time) and _is_forward(time.reverse().apply_range(ties.overwrites))


def keeps_own_order(member: Member) -> bool:
    nest = member.nest
    if member.is_repeated:
        return nest.can_repeat
    return _is_forward(nest.order.apply_domain(member.time).apply_range(member.time))


def _is_forward(times: isl.Map) -> bool:
    return times.is_disjoint(isl.Map.lex_gt(times.get_space().range()))


def live_iterations(nest: Nest, group: Group, ties: Ties) -> isl.Set:
    """A convex set with the iterations that matter: all, unless only the group reads from it."""
    if ties.flow.is_empty() or not nest.is_scratch or _has_other_readers(nest, group):
        return nest.domain
    live = ties.flow.domain().coalesce()
    if live.n_basic_set() > 1:
        live = isl.Set.from_basic_set(live.simple_hull()).intersect(nest.domain)
    feeds_itself = nest.feedback.intersect(nest.order).intersect_range(live).domain()
    return live if feeds_itself.is_subset(live) else nest.domain


def _has_other_readers(nest: Nest, group: Group) -> bool:
    def is_other(user: Operation) -> bool:
        top = nest.indexing.top.find_ancestor_op_in_block(user)
        return top is not nest.op and top not in group.members

    return any(
        is_other(use.operation)
        and any(effect.kind is READ for effect in nest.memory.effects(use.operation))
        for touch in nest.footprint
        if touch.writes and touch.buffer
        for use in uses(touch.buffer)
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


def witness(first: Member, second: Member) -> Witness | None:
    """A dependence that these times break."""
    overtakes, memory = first.time.lex_gt_map(second.time), first.nest.memory
    for a in first.nest.accesses:
        for b in questions(second.nest.accesses):
            is_write = a.touch.writes or b.touch.writes
            if is_write and memory.may_alias(a.touch.buffer, b.touch.buffer):
                of_a, of_b = first.nest.relation(a), second.nest.relation(b)
                broken = meetings(a.touch, of_a, b.touch, of_b).intersect(overtakes)
                if broken.is_empty():
                    continue
                if a.touch.buffer is not b.touch.buffer or None in (a.subscripts, b.subscripts):
                    return Witness(a, b, None)
                triples = of_a.reverse().range_product(of_b.reverse())
                points = triples.intersect_range(broken.wrap()).wrap().flatten()
                return Witness(a, b, _example(points, first.nest, second.nest))
    return None


def _example(points: isl.Set, first: Nest, second: Nest) -> Example:
    """The least of these points, which hold an element and an iteration of each nest."""
    points = points.drop_unused_params()
    sample, symbols = points.sample_point(), dict[SSAValue, int]()
    for name, (_, dim) in points.get_var_dict(PARAM).items():
        value = sample.get_coordinate_val(PARAM, dim)
        points = points.fix_val(PARAM, dim, value)
        symbols[first.indexing.values[position_of(name)]] = to_int(value)
    numbers: list[int] = []
    for dim in range(points.dim(SET)):
        least = points.dim_min_val(dim)
        if not least.is_int():  # An inner loop has a bound that is not affine.
            least = points.sample_point().get_coordinate_val(SET, dim)
        points = points.fix_val(SET, dim, least)
        numbers.append(to_int(least))
    rank, end = len(numbers) - len(first.loops) - len(second.loops), -len(second.loops)
    return Example(numbers[:rank], numbers[rank:end], numbers[end:], symbols)
