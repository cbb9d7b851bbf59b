"""
From sets to the loops that run through them.

Bounds are taken one dimension at a time, and may admit too much. What they admit is tracked as a
set, and whatever that does not imply becomes a guard. So the result is exact, and has no guard for
a condition that its bounds express.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import TypeAlias

import islpy as isl
from xdsl.dialects import affine
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineExpr

from xdsl_ext.analysis.polyhedral.expressions import divisions, expression, is_symbolic
from xdsl_ext.analysis.polyhedral.nest import Nest
from xdsl_ext.analysis.polyhedral.sets import (
    IN,
    OUT,
    SET,
    Unsupported,
    budgeted,
    by_level,
    coordinate,
    only_piece,
    to_int,
    union,
)

Bound: TypeAlias = tuple[tuple[AffineExpr, ...], ...]
"""The loosest of some alternatives, each of which is the tightest of its expressions."""


@dataclass(frozen=True)
class Loop:
    lower: Bound
    upper: Bound
    """Exclusive."""
    step: int


@dataclass(frozen=True)
class Guard:
    nonnegative: tuple[AffineExpr, ...]
    zero: tuple[AffineExpr, ...]


Step: TypeAlias = Loop | AffineExpr | Guard
"""A loop or an expression gives the next dimension its value."""


@dataclass(frozen=True)
class Body:
    """What leads from the shared loops to the body of one nest."""

    op: Operation
    loops: Sequence[affine.ForOp]
    """The old loops. Their counters are the dimensions after those of the shared loops."""
    steps: Sequence[Step]
    in_order: bool
    """Whether each iteration runs once, and after those that it followed."""


@dataclass(frozen=True)
class FusedNest:
    """A fused nest, free of isl."""

    loops: Sequence[Loop]
    bodies: Sequence[Body]
    symbols: Sequence[SSAValue]


@dataclass(frozen=True)
class LoopDomain:
    """A loop over the last dimension of a set."""

    loop: Loop
    points: isl.Set
    """What it runs through, together with the loops around it."""


def body(nest: Nest, schedule: isl.Map, loop_domain: isl.Set) -> Body:
    points = schedule.reverse().wrap().flatten().detect_equalities()
    shared, rank = schedule.dim(OUT), points.dim(SET)
    admitted, steps = loop_domain, list[Step]()
    for dim in budgeted(range(shared, rank)):
        prefix = points.project_out(SET, dim + 1, rank - dim - 1)
        if (value := _only_value(prefix, admitted)) is not None:
            admitted = isl.Map.from_aff(value).intersect_domain(admitted).wrap().flatten()
            steps.append(expression(value))
        else:
            own = enclose(prefix, admitted)
            admitted = own.points
            steps.append(own.loop)
    for position, guard in sorted(_guards(points, admitted, shared).items(), reverse=True):
        steps.insert(position, guard)
    earlier = schedule.domain().lex_lt_set(schedule.domain())
    in_order = schedule.is_single_valued() and earlier.is_disjoint(schedule.lex_gt_map(schedule))
    return Body(nest.op, nest.loops, steps, in_order)


def scan(values: isl.Set, around: isl.Set) -> tuple[list[Step], isl.Set]:
    """A loop with its guards over a set of one dimension, and what the loop alone runs through."""
    own = enclose(values, around)
    steps: list[Step] = [own.loop]
    for position, guard in sorted(_guards(values, own.points, 0).items(), reverse=True):
        steps.insert(position, guard)
    return steps, own.points


def _only_value(points: isl.Set, around: isl.Set) -> isl.Aff | None:
    """The last dimension as a function of the others, if it is one."""
    values = by_level(points)
    if not values.is_single_valued():
        return None
    dim = values.dim(IN)
    for piece in points.get_basic_sets() if points.n_basic_set() == 1 else ():
        for constraint in piece.remove_divs().get_constraints():
            if constraint.is_equality() and constraint.involves_dims(SET, dim, 1):
                return constraint.get_bound(SET, dim).drop_dims(IN, dim, 1).floor()
    value = only_piece(values.lexmin_pw_multi_aff().get_pw_aff(0))
    return None if value is None else _simplified(value.floor(), around)


def enclose(points: isl.Set, outer: isl.Set) -> LoopDomain:
    """A loop over at least the last dimension of `points`, inside the loops over `outer`."""
    dim, around = outer.dim(SET), outer.add_dims(SET, 1)
    stride = points.get_stride_info(dim)
    step, offset = stride.get_stride(), stride.get_offset().floor()

    def first_from(bound: isl.Aff) -> isl.Aff:
        bound, start = _aligned(bound, offset)
        return _simplified(
            bound.sub(start).scale_down_val(step).ceil().scale_val(step).add(start), around
        )

    pieces = points.compute_divs().remove_divs_involving_dims(SET, dim, 1)
    lower = [list(map(first_from, bounds)) for bounds in _alternatives(pieces, around, True)]
    upper = _alternatives(pieces, around, False)
    if len(lower) > 1 and len(upper) > 1:
        raise Unsupported("the ranges of the loops may lie far apart")
    counter = coordinate(around, dim)
    phase = isl.PwAff.from_aff(isl.Aff.sub(*_aligned(counter, offset))).mod_val(step)
    admitted = around.intersect(phase.zero_set())
    for side, holds in ((lower, isl.Aff.ge_set), (upper, isl.Aff.le_set)):
        if not all(side) or (len(side) > 1 and not all(map(is_symbolic, chain(*side)))):
            raise Unsupported("no affine bound holds for both loops")
        conditions = ([holds(*_aligned(counter, bound)) for bound in bounds] for bounds in side)
        admitted = union([reduce(isl.Set.intersect, each, admitted) for each in conditions])
    loop = Loop(
        tuple(tuple(map(expression, bounds)) for bounds in lower),
        tuple(tuple(expression(bound) + 1 for bound in bounds) for bounds in upper),
        to_int(step),
    )
    return LoopDomain(loop, admitted)


def _alternatives(points: isl.Set, around: isl.Set, is_lower: bool) -> list[list[isl.Aff]]:
    for hull in (isl.Set.unshifted_simple_hull, isl.Set.simple_hull):
        if bounds := _bounds(hull(points), around, is_lower):
            return [bounds]
    # `i < n` and `i < m` have no bound in common, but the greater of two symbols is a symbol.
    return [_bounds(piece, around, is_lower) for piece in points.get_basic_sets()]


def _bounds(points: isl.BasicSet, around: isl.Set, is_lower: bool) -> list[isl.Aff]:
    """The bounds on one side of the last dimension of a convex set."""
    dim, found = points.dim(SET) - 1, list[isl.Aff]()
    for piece in isl.Set.from_basic_set(points).gist(around).remove_redundancies().get_basic_sets():
        for constraint in piece.remove_divs_involving_dims(SET, dim, 1).get_constraints():
            factor = constraint.get_coefficient_val(SET, dim)
            if not factor.is_zero() and (constraint.is_equality() or factor.is_pos() == is_lower):
                bound = constraint.get_bound(SET, dim)
                found.append(_simplified(bound.ceil() if is_lower else bound.floor(), around))
    return found


def _guards(points: isl.Set, admitted: isl.Set, shared: int) -> dict[int, Guard]:
    """What remains to be tested, each by the number of steps after which it can be."""
    if admitted.is_subset(points):
        return {}
    rest = points.compute_divs().coalesce().gist(admitted).compute_divs().coalesce()
    if rest.n_basic_set() != 1:
        raise Unsupported("the iterations of a nest would not be a convex set")
    tests: dict[int, tuple[list[AffineExpr], list[AffineExpr]]] = {}
    for constraint in rest.get_basic_sets()[0].get_constraints():
        if not constraint.is_div_constraint():
            needed = (d + 1 for d in range(points.dim(SET)) if constraint.involves_dims(SET, d, 1))
            kinds = tests.setdefault(max(shared, *needed, 0) - shared, ([], []))
            kinds[constraint.is_equality()].append(expression(constraint.get_aff()))
    return {position: Guard(tuple(ge), tuple(eq)) for position, (ge, eq) in tests.items()}


def _simplified(function: isl.Aff, around: isl.Set) -> isl.Aff:
    """isl's own simplification, where it is one: under a stride it adds divisions."""
    space = function.align_params(around.get_space()).get_space()
    simplified = function.align_params(space).gist(around.align_params(space))
    return min(function, simplified, key=divisions)


def _aligned(a: isl.Aff, b: isl.Aff) -> tuple[isl.Aff, isl.Aff]:
    """Both with the same parameters, as isl's arithmetic on plain functions demands."""
    a = a.align_params(b.get_space())
    return a, b.align_params(a.get_space())
