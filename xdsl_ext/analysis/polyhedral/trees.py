"""From the time at which each statement is to run to loops, through isl's AST generator."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product
from typing import NamedTuple, TypeAlias

import islpy as isl

from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.polyhedral.dependences import DependenceGraph, Edge, Level
from xdsl_ext.analysis.polyhedral.legality import Witness
from xdsl_ext.analysis.polyhedral.scop import Statement
from xdsl_ext.analysis.polyhedral.sets import OUT, SET, Unsupported, budgeted, coordinate, union
from xdsl_ext.analysis.polyhedral.syntax_tree import Node, Role, generate
from xdsl_ext.dialects.transform.times import Mark

MAX_TILE = 256
"""How many iterations the loops that are unrolled or become lanes may have together."""
_MAX_PIECES = 4
_IN_REGISTERS = Mark.UNROLL, Mark.VECTOR


class Coordinate(NamedTuple):
    index: Index  # pyright: ignore[reportIncompatibleMethodOverride]
    mark: Mark | None = None


Times: TypeAlias = Mapping[Statement, Sequence[Coordinate]]
"""Iterations run in the lexicographic order of their times, and as written where those are equal.

A short time is filled with zeros.
"""
_Group: TypeAlias = Mapping[Statement, isl.Set]
"""The points of some statements: the time of an iteration, and then its counters."""
_Fill: TypeAlias = Callable[[isl.ScheduleNode], isl.ScheduleNode]
"""Grows a subtree at a leaf, and returns its root."""


class Violated(Exception):
    """The times break a dependence."""

    def __init__(self, witness: Witness, at_once: bool) -> None:
        self.witness = witness
        self.at_once = at_once
        """Whether the iterations would run at the same time, rather than in the wrong order."""


def check(graph: DependenceGraph, times: Times) -> dict[Edge, isl.Map]:
    """Raise `Violated`, or return the dependences between lanes, which keep a tile scalar."""
    between_lanes: dict[Edge, isl.Map] = {}
    for depth in range(max(map(len, times.values()), default=0)):
        level = _level(times, depth)
        parallel, lanes = (
            graph.among(each for each in times if _at(times, each, depth).mark is mark)
            for mark in (Mark.PARALLEL, Mark.VECTOR)
        )
        for broken, at_once in (graph.backward(level), False), (parallel.carried(level), True):
            if found := next(broken, None):
                raise Violated(graph.witness(*found), at_once)
        between_lanes.update(lanes.carried(level))
        graph = graph.within(level)
    return between_lanes


def loops_for(graph: DependenceGraph, times: Times) -> Sequence[Node]:
    """The code that runs the statements at these times, or `Violated`."""
    if not times:
        return []
    if any(graph.scop.indexing.is_far_out(each.index) for time in times.values() for each in time):
        raise Unsupported("a new loop would come near the limits of an index")
    tree = _Tree(graph, times, check(graph, times))
    try:
        return tree.generate(isl.ast_loop_type.atomic)
    except Unsupported:  # No affine bound holds for all the statements of a loop.
        return tree.generate(isl.ast_loop_type.separate)


def _at(times: Times, statement: Statement, depth: int) -> Coordinate:
    return times[statement][depth] if depth < len(times[statement]) else Coordinate(Index(0))


def _level(times: Times, depth: int) -> Level:
    return {statement: _at(times, statement, depth).index for statement in times}


@dataclass(frozen=True)
class _Place:
    """Where a subtree stands."""

    depth: int = 0
    """How many coordinates are settled above it."""
    is_full: bool | None = None
    """Whether it has only full tiles; None above the point where they part from the others."""

    def next(self) -> _Place:
        return _Place(self.depth + 1, self.is_full)


class _Tree:
    """Builds isl's schedule tree. Points hold their time, so that it has no divisions."""

    def __init__(
        self, graph: DependenceGraph, times: Times, between_lanes: Mapping[Edge, isl.Map]
    ) -> None:
        self._graph, self._times, self._between_lanes = graph, times, between_lanes
        self._length = max(map(len, times.values()))
        self._names = {statement: f"S{number}" for number, statement in enumerate(times)}
        self._timings = {
            each: each.timing([_at(times, each, depth).index for depth in range(self._length)])
            for each in budgeted(times)
        }
        self._roles: list[Role] = []
        self._outer_type = isl.ast_loop_type.atomic

    def generate(self, outer_type: isl.ast_loop_type) -> Sequence[Node]:
        self._outer_type = outer_type
        group = {each: timing.reverse().wrap().flatten() for each, timing in self._timings.items()}
        leaf = isl.ScheduleNode.from_domain(self._named(group)).child(0)
        schedule = self._grow(group, _Place(), leaf).get_schedule()
        statements = {name: statement for statement, name in self._names.items()}
        return generate(schedule, self._graph.scop.context, statements, self._roles)

    def _named(self, group: _Group) -> isl.UnionSet:
        sets = (points.set_tuple_name(self._names[each]) for each, points in group.items())
        return reduce(isl.UnionSet.union, map(isl.UnionSet.from_set, sets))

    def _coordinate(self, statement: Statement, depth: int) -> Coordinate:
        if depth < self._length:
            return _at(self._times, statement, depth)
        return Coordinate(statement.written_order[depth - self._length])

    def _grow(self, group: _Group, place: _Place, leaf: isl.ScheduleNode) -> isl.ScheduleNode:
        (first, *others), depth = group, place.depth
        if not others and depth >= len(self._times[first]):
            is_last = depth == self._length + len(first.written_order)
            if is_last or self._timings[first].is_injective():
                return leaf
        values = {each: self._coordinate(each, depth).index.static for each in group}
        if None not in values.values():
            parts = [
                {each: points for each, points in group.items() if values[each] == value}
                for value in sorted({value or 0 for value in values.values()})
            ]
            inside = place.next()
            return self._sequence(
                [(part, partial(self._grow, part, inside)) for part in parts], leaf
            )
        if place.is_full is None and self._is_around_tile(group, depth):
            return self._sequence(list(self._separate(group, place)), leaf)
        return self._loop(group, place, leaf)

    def _sequence(
        self, parts: Sequence[tuple[_Group, _Fill]], leaf: isl.ScheduleNode
    ) -> isl.ScheduleNode:
        if len(parts) == 1:
            return parts[0][1](leaf)
        filters = isl.UnionSetList.alloc(leaf.get_ctx(), len(parts))
        node = leaf.insert_sequence(
            reduce(isl.UnionSetList.add, (self._named(group) for group, _ in parts), filters)
        )
        for position, (_, fill) in enumerate(parts):
            node = fill(node.child(position).child(0)).ancestor(2)
        return node

    def _loop(self, group: _Group, place: _Place, leaf: isl.ScheduleNode) -> isl.ScheduleNode:
        depth = place.depth
        coordinates = {each: self._coordinate(each, depth) for each in group}
        mark, *others = {coordinate.mark for coordinate in coordinates.values()}
        if others:
            raise Unsupported("the statements that share a loop must mark it alike")
        # Past the time, the written order has a counter at every other depth.
        dim = depth if depth < self._length else (depth + self._length) // 2
        counters = (
            isl.UnionPwAff.from_aff(coordinate(points.set_tuple_name(self._names[each]), dim))
            for each, points in group.items()
        )
        counter = reduce(isl.UnionPwAff.union_add, counters)
        node = leaf.insert_partial_schedule(isl.MultiUnionPwAff.from_union_pw_aff(counter))
        if place.is_full is None and not self._is_innermost(group, depth):
            node = node.band_member_set_ast_loop_type(0, self._outer_type)
        node = self._grow(group, place.next(), node.child(0)).parent()
        is_kernel = bool(place.is_full) and self._is_around_tile(group, depth)
        mark = None if mark in _IN_REGISTERS and not place.is_full else mark
        indices = [coordinate.index for coordinate in coordinates.values()]
        self._roles.append(Role(depth, mark, is_kernel, indices))
        return node.insert_mark(isl.Id(str(len(self._roles) - 1), context=node.get_ctx()))

    def _inner(self, statement: Statement, depth: int) -> list[Coordinate]:
        """The loops of a statement's time past a depth."""
        return [
            each for each in self._times[statement][depth + 1 :] if each.index.terms or each.mark
        ]

    def _is_innermost(self, group: _Group, depth: int) -> bool:
        return not any(self._inner(each, depth) for each in group) and all(
            self._timings[each].is_injective() for each in group
        )

    def _is_around_tile(self, group: _Group, depth: int) -> bool:
        """Whether this is the last loop before those that are unrolled or become lanes."""
        marks = [inner.mark for each in group for inner in self._inner(each, depth)]
        is_plain = all(self._coordinate(each, depth).mark not in _IN_REGISTERS for each in group)
        return is_plain and bool(marks) and all(mark in _IN_REGISTERS for mark in marks)

    def _separate(self, group: _Group, place: _Place) -> Iterator[tuple[_Group, _Fill]]:
        """Cut a loop into the stretches whose tiles are full, and those between them."""
        rank = place.depth + 1
        tiles = union(_prefix(points, rank) for points in group.values())
        for stretch, is_full in _stretches(tiles, self._full_tiles(group, tiles)):
            wide = {each: stretch.add_dims(SET, all.dim(SET) - rank) for each, all in group.items()}
            parts = {each: group[each].intersect(wide[each]).coalesce() for each in budgeted(group)}
            if part := {each: points for each, points in parts.items() if not points.is_empty()}:
                yield part, partial(self._loop, part, _Place(place.depth, is_full))

    def _full_tiles(self, group: _Group, tiles: isl.Set) -> isl.Set:
        """Where each statement that runs at all fills its box, with no dependence between lanes."""
        rank, full = tiles.dim(SET), tiles
        for each, points in budgeted(group.items()):
            marked = enumerate(self._times[each])
            box = {
                depth: self._ends(group, depth) for depth, at in marked if at.mark in _IN_REGISTERS
            }
            if (size := reduce(lambda n, e: n * (e[1] - e[0] + 1), box.values(), 1)) > MAX_TILE:
                raise Unsupported(
                    f"a tile in registers has {size} iterations, of {MAX_TILE} at most"
                )
            corners = (_fixed(points, dict(zip(box, corner))) for corner in product(*box.values()))
            filled = reduce(isl.Set.intersect, (_prefix(corner, rank) for corner in corners))
            full = full.subtract(_prefix(points, rank).subtract(filled.gist(tiles))).coalesce()
        for edge, pairs in budgeted(self._between_lanes.items()):
            if edge[0] in group and not full.is_empty():
                timing = self._timings[edge[0]]
                timing = timing.project_out(OUT, rank, self._length - rank)
                if (full := full.subtract(pairs.domain().apply(timing)).coalesce()).is_empty():
                    raise Violated(self._graph.witness(edge, pairs), at_once=True)
        return full

    def _ends(self, group: _Group, depth: int) -> tuple[int, int]:
        spans = [each.span(self._coordinate(each, depth).index) for each in group]
        ends = [end for span in spans for end in span if end is not None]
        if len(ends) < 2 * len(spans):
            raise Unsupported("a loop that is unrolled or becomes lanes needs a constant range")
        return min(ends), max(ends)


def _prefix(points: isl.Set, rank: int) -> isl.Set:
    return points.project_out(SET, rank, points.dim(SET) - rank)


def _fixed(points: isl.Set, values: Mapping[int, int]) -> isl.Set:
    return reduce(lambda fixed, pair: fixed.fix_val(SET, *pair), values.items(), points)


def _stretches(tiles: isl.Set, full: isl.Set) -> list[tuple[isl.Set, bool]]:
    """The parts of `tiles`, in order along the last dimension, and whether each is full."""
    last = tiles.dim(SET) - 1
    later = isl.Map.lex_lt(tiles.get_space())
    later = reduce(lambda m, dim: m.equate(isl.dim_type.in_, dim, OUT, dim), range(last), later)
    pieces = [isl.Set.from_basic_set(piece) for piece in full.make_disjoint().get_basic_sets()]
    pieces = pieces[:_MAX_PIECES]
    stretches, rest = list[tuple[isl.Set, bool]](), tiles
    while pieces:
        pasts = [piece.apply(later.reverse()).subtract(piece) for piece in budgeted(pieces)]
        first = next((n for n, past in enumerate(pasts) if all(map(past.is_disjoint, pieces))), 0)
        piece, before = pieces.pop(first).intersect(rest), pasts[first].intersect(rest).coalesce()
        if before.is_disjoint(piece.apply(later)):  # Else the piece has gaps, as with a stride.
            stretches += (before, False), (piece, True)
            rest = rest.subtract(before.union(piece).coalesce().gist(rest)).coalesce()
    stretches.append((rest, False))
    return [(part, is_full) for stretch, is_full in stretches for part in _by_run(stretch)]


def _by_run(tiles: isl.Set) -> list[isl.Set]:
    """Parts that never meet in one run of the last loop, so that their guards go around it."""
    parts: list[tuple[isl.Set, isl.Set]] = []
    for piece in budgeted(map(isl.Set.from_basic_set, tiles.make_disjoint().get_basic_sets())):
        runs, apart = _prefix(piece, tiles.dim(SET) - 1), list[tuple[isl.Set, isl.Set]]()
        for other, theirs in parts:
            if runs.is_disjoint(theirs):
                apart.append((other, theirs))
            else:
                piece, runs = piece.union(other), runs.union(theirs)
        parts = [*apart, (piece, runs)]
    return [part for part, _ in parts]
