"""The dependences between the statements of a SCoP, and what they allow a loop to be."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product, takewhile
from typing import TypeAlias

import islpy as isl

from xdsl_ext.analysis.indices import Index, evaluate
from xdsl_ext.analysis.memory import ModRef
from xdsl_ext.analysis.polyhedral.expressions import expression
from xdsl_ext.analysis.polyhedral.legality import Witness, example
from xdsl_ext.analysis.polyhedral.nest import aliasing_pairs
from xdsl_ext.analysis.polyhedral.scop import Scop, Statement
from xdsl_ext.analysis.polyhedral.sets import (
    CONTEXT,
    IN,
    OUT,
    PARAM,
    Unsupported,
    bounded_work,
    budgeted,
    integer,
    only_piece,
    to_int,
    union,
)

Level: TypeAlias = Mapping[Statement, Index]
"""A loop that statements share: its counter, in terms of the old counters of each."""
Edge: TypeAlias = tuple[Statement, Statement]

_SCHEDULING = 4
"""The budget of the scheduler, as for `bounded_work`."""

CONTEXT.set_schedule_serialize_sccs(1)
CONTEXT.set_schedule_max_coefficient(8)


@dataclass(frozen=True)
class DependenceGraph:
    """Some statements, and the pairs of their iterations whose order is still to be settled.

    It has every pair that touches an element with a write, not only those with no write between.
    """

    scop: Scop
    statements: Sequence[Statement]
    edges: Mapping[Edge, isl.Map]

    @staticmethod
    def of(scop: Scop) -> DependenceGraph:
        footprints = {statement: _footprint(statement) for statement in scop.statements}
        may_alias, edges = cache(scop.memory.may_alias), dict[Edge, isl.Map]()
        for first, second in product(scop.statements, repeat=2):
            if first.position[0] > second.position[0]:
                continue
            touched = product(footprints[first].items(), footprints[second].items())
            parts = [
                aliasing_pairs(*a, *b)
                for a, b in budgeted(touched)
                if (a[0].writes or b[0].writes) and may_alias(a[0].buffer, b[0].buffer)
            ]
            if parts and not (pairs := _in_order(first, second, union(parts))).is_empty():
                edges[first, second] = pairs.coalesce()
        return DependenceGraph(scop, scop.statements, edges)

    def among(self, statements: Iterable[Statement]) -> DependenceGraph:
        kept = dict.fromkeys(statements)
        edges = {edge: pairs for edge, pairs in self.edges.items() if kept.keys() >= set(edge)}
        return DependenceGraph(self.scop, list(kept), edges)

    def within(self, *levels: Level) -> DependenceGraph:
        """The dependences inside one iteration of these loops."""
        edges = self.edges
        for level in levels:
            same = (
                ((a, b), pairs.intersect(_equal(level, a, b)))
                for (a, b), pairs in budgeted(edges.items())
            )
            edges = {edge: pairs for edge, pairs in same if not pairs.is_empty()}
        return DependenceGraph(self.scop, self.statements, edges)

    def backward(self, level: Level) -> Iterator[tuple[Edge, isl.Map]]:
        """The dependences that a loop would reverse."""
        for (a, b), pairs in budgeted(self.edges.items()):
            found = pairs.intersect(a.function(level[a]).lex_gt_map(b.function(level[b])))
            if not found.is_empty():
                yield (a, b), found

    def carried(self, level: Level) -> Iterator[tuple[Edge, isl.Map]]:
        """The dependences between different iterations of a loop."""
        yield from self.backward({statement: index * -1 for statement, index in level.items()})
        yield from self.backward(level)

    def allows(self, level: Level) -> bool:
        """Whether a loop may come next. Loops that all may can be permuted and tiled."""
        return next(self.backward(level), None) is None

    def is_parallel(self, level: Level) -> bool:
        return next(self.carried(level), None) is None

    def is_recurrence(self, level: Level) -> bool:
        """Whether a loop carries a cycle all along, and not only to or from a few iterations."""
        return any(
            _spans(piece.domain(), a.domain) and _spans(piece.range(), b.domain)
            for cycle in self.components()
            for (a, b), pairs in cycle.carried(level)
            for piece in pairs.get_basic_maps()
        )

    def least_distance(self, level: Level) -> int | None:
        """The fewest iterations of a loop that a dependence spans, if that is negative; else 0."""
        distances = [
            integer(
                pairs.apply_domain(a.function(level[a]))
                .apply_range(b.function(level[b]))
                .deltas()
                .dim_min_val(0)
            )
            for (a, b), pairs in self.backward(level)
        ]
        return None if None in distances else min(filter(None, distances), default=0)

    def reaches(self) -> dict[Statement, set[Statement]]:
        """For each statement, itself and all that depend on it, however indirectly."""
        reached = {statement: {statement} for statement in self.statements}
        for a, b in self.edges:
            reached[a].add(b)
        for middle, start in product(self.statements, repeat=2):
            if middle in reached[start]:
                reached[start] |= reached[middle]
        return reached

    def components(self) -> list[DependenceGraph]:
        """The cycles, which need a loop in common, in an order in which they may run."""
        reached, pending, found = self.reaches(), list(self.statements), list[DependenceGraph]()
        while pending:
            first = next(
                b for b in pending if all(a in reached[b] for a in pending if b in reached[a])
            )
            found.append(self.among(other for other in pending if first in reached[other]))
            pending = [other for other in pending if first not in reached[other]]
        return found

    def schedule(self) -> tuple[list[Level], bool]:
        """The loops that isl's scheduler has all the statements share, and whether that is all."""
        names = {statement: f"S{number}" for number, statement in enumerate(self.statements)}
        hulls = (each.domain.affine_hull().set_tuple_name(name) for each, name in names.items())
        domain = reduce(
            isl.UnionSet.union,
            (isl.UnionSet.from_basic_set(hull.drop_unused_params()) for hull in hulls),
        )
        validity = isl.UnionMap.empty(domain.get_space())
        for (a, b), pairs in budgeted(self.edges.items()):
            endless = _in_order(a, b, _without_ends(pairs)).coalesce().drop_unused_params()
            validity = validity.union(
                endless.set_tuple_name(IN, names[a]).set_tuple_name(OUT, names[b])
            )
        constraints = isl.ScheduleConstraints.on_domain(domain).set_validity(validity)
        with bounded_work(_SCHEDULING):
            node, levels = constraints.compute_schedule().get_root().child(0), list[Level]()
        while node.get_type() == isl.schedule_node_type.band:
            band = node.band_get_partial_schedule()
            for member in map(band.get_union_pw_aff, range(node.band_n_member())):
                levels.append({each: _index(each, name, member) for each, name in names.items()})
            node = node.child(0)
        return levels, not _has_band(node)

    def witness(self, edge: Edge, broken: isl.Map) -> Witness:
        """Two accesses that make some of these pairs dependences."""
        first, second = edge
        for a, b in budgeted(product(first.accesses, second.accesses)):
            is_write = a.modref.writes or b.modref.writes
            if is_write and self.scop.memory.may_alias(a.modref.buffer, b.modref.buffer):
                of_a, of_b = first.relation(a), second.relation(b)
                pairs = aliasing_pairs(a.modref, of_a, b.modref, of_b).intersect(broken)
                if not pairs.is_empty():
                    return Witness(a, b, example(a, of_a, b, of_b, pairs, self.scop.indexing))
        raise AssertionError("a dependence comes from two accesses")


def _footprint(statement: Statement) -> dict[ModRef, isl.Map]:
    relations = defaultdict[ModRef, list[isl.Map]](list)
    for access in budgeted(statement.accesses):
        relations[access.modref].append(statement.relation(access))
    return {modref: union(parts) for modref, parts in relations.items()}


def _in_order(first: Statement, second: Statement, pairs: isl.Map) -> isl.Map:
    """Those of the pairs in which the iteration of the first statement runs first."""
    shared = len([*takewhile(lambda loops: loops[0] is loops[1], zip(first.loops, second.loops))])
    order = isl.Map.lex_le_first if first.position < second.position else isl.Map.lex_lt_first
    return pairs.intersect(order(pairs.get_space(), shared))


def _without_ends(pairs: isl.Map) -> isl.Map:
    """Drop the bounds that involve only one counter, or a multiple of anything.

    Each doubles the corners that the scheduler visits, and large factors can stall it.
    """

    def relates(constraint: isl.Constraint) -> bool:
        factors = [
            abs(to_int(constraint.get_coefficient_val(kind, dim)))
            for kind in (IN, OUT, PARAM)
            for dim in range(pairs.dim(kind))
        ]
        counters = factors[: pairs.dim(IN) + pairs.dim(OUT)]
        return constraint.is_equality() or (max(factors) == 1 and sum(counters) > 1)

    pieces = [
        reduce(
            isl.BasicMap.add_constraint,
            filter(relates, piece.get_constraints()),
            isl.BasicMap.universe(piece.get_space()),
        )
        for piece in pairs.remove_divs().get_basic_maps()
    ]
    return union(map(isl.Map.from_basic_map, pieces))


def _spans(part: isl.BasicSet, whole: isl.Set) -> bool:
    return whole.is_subset(isl.Set.from_basic_set(part.affine_hull()))


def _equal(level: Level, a: Statement, b: Statement) -> isl.Map:
    return a.function(level[a]).apply_range(b.function(level[b]).reverse())


def _index(statement: Statement, name: str, member: isl.UnionPwAff) -> Index:
    own = member.intersect_domain_space(statement.domain.set_tuple_name(name).get_space())
    if (piece := only_piece(own.get_pw_aff_list().get_at(0))) is None:
        raise Unsupported("isl's schedule is not affine")
    symbols = [*map(Index.of, statement.indexing.values)]
    return evaluate(expression(piece), statement.counters, symbols)


def _has_band(node: isl.ScheduleNode) -> bool:
    children = map(node.child, range(node.n_children()))
    return node.get_type() == isl.schedule_node_type.band or any(map(_has_band, children))
