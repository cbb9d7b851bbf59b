"""Gives each statement of some nests its time.

Statements are distributed as far as their dependences allow. For each cycle that remains, isl's
scheduler finds loops that can be permuted. The cost model picks the innermost among them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import Any

from xdsl_ext.analysis.polyhedral.dependences import DependenceGraph, Level
from xdsl_ext.analysis.polyhedral.scop import Statement
from xdsl_ext.analysis.polyhedral.trees import Coordinate
from xdsl_ext.autoschedule.affine import blocking
from xdsl_ext.autoschedule.affine.kernels import Kernel, ranked
from xdsl_ext.autoschedule.affine.profiles import (
    Profile,
    is_linear,
    iterations,
    rank,
    references,
)
from xdsl_ext.autoschedule.affine.times import (
    Part,
    names_in,
    points,
    spell,
    tiles,
    total,
    with_threads,
)
from xdsl_ext.autoschedule.machine import Machine
from xdsl_ext.dialects.transform.times import Mark
from xdsl_ext.rewrites.affine.remarks import buffer_name

_SMALL = 1024
"""A statement with fewer iterations is not worth more code."""
_OFFERED, _TRIED = 4, 24
"""How many kernels a tuner may choose from, and how many are tried for one that is legal."""


@dataclass(frozen=True)
class _Option:
    """A kernel, and the loops that it names by their position."""

    kernel: Kernel
    levels: Sequence[Level]
    profile: Profile
    statement: Statement

    def __str__(self) -> str:
        def name(loop: int) -> str:
            return spell(self.levels[loop][self.statement], names_in(self.statement))

        kernel, clauses = self.kernel, [f"{name(self.kernel.inner)} innermost"]
        if kernel.unrolled is not None:
            clauses.append(f"{kernel.copies} copies along {name(kernel.unrolled)}")
        if kernel.vector is not None:
            clauses.append(f"{kernel.lanes} lanes along {name(kernel.vector)}")
        return ", ".join(clauses)


@dataclass(frozen=True)
class Planner:
    machine: Machine
    choose: Callable[[str, Sequence[Any]], Any]

    def plan(self, graph: DependenceGraph) -> Part:
        parts: list[Part] = []
        for _, statements in groupby(graph.statements, lambda each: each.position[0]):
            nest = graph.among(statements)
            own = [self._cycle(cycle, ()) for cycle in nest.components()]
            parts += own if any(part.notes for part in own) else [_as_written(nest, 0)]
        whole = Part.sequence(blocking.share_rows(graph, parts, 0, self.machine))
        return replace(whole, times=with_threads(graph, whole.times))

    def _cycle(self, graph: DependenceGraph, outer: Sequence[Level]) -> Part:
        """The times of statements that must share a loop, inside some that are settled."""
        statements = graph.statements
        if max(map(iterations, statements)) < _SMALL or None in map(references, statements):
            return _as_written(graph, len(outer))
        levels, is_all = graph.schedule()
        levels = _independent(outer, levels)
        if not levels or not graph.allows(levels[0]):
            return _as_written(graph, len(outer))
        if is_all and (
            part := self._stencil(graph, outer, levels) or self._kernel(graph, outer, levels)
        ):
            return part
        inside, outer = graph.within(levels[0]), (*outer, levels[0])
        parts = [self._cycle(cycle, outer) for cycle in inside.components()]
        part = Part.sequence(blocking.share_rows(inside, parts, len(outer), self.machine))
        return replace(part.under(levels[0]), outermost=levels[0], height=1)

    def _stencil(
        self, graph: DependenceGraph, outer: Sequence[Level], levels: Sequence[Level]
    ) -> Part | None:
        """Several time steps of each tile in turn, the tiles in a wavefront."""
        profiles, (time, *space) = _profiles(graph, outer, levels), levels
        if outer or not profiles or not all(map(graph.allows, space)):
            return None
        if not all(
            time[each] == each.counters[0] and blocking.is_time_loop(each, profile, self.machine)
            for each, profile in profiles.items()
        ):
            return None
        if len(space) == 1 and any(each.latencies[1] for each in profiles.values()):
            return None  # Only several time steps side by side can hide the recurrence of one row.
        inside, first = graph.within(time), next(iter(profiles))
        parts = [
            self._kernel(cycle, [time], space) or _in_order(cycle, space)
            for cycle in inside.components()
        ]
        sizes = blocking.stencil_tiles([*profiles.values()], self.machine)
        steps = sizes[0] = self.choose(
            f"{_label(first)}: time steps", [sizes[0], sizes[0] // 2, sizes[0] * 2]
        )
        trips = profiles[first].trips
        around = [
            tiles(level, size) for level, size, length in zip(levels, sizes, trips) if length > size
        ]
        shape = " x ".join(map(str, sizes[1:]))
        note = f"{_label(first)}: skewed tiles of {shape} take {steps} time steps, in a wavefront."
        return Part.sequence(parts).under(*blocking.wavefront(around), time).noting(note)

    def _kernel(
        self, graph: DependenceGraph, outer: Sequence[Level], levels: Sequence[Level]
    ) -> Part | None:
        """The cheapest legal order of loops that all the statements share."""
        costed: list[tuple[float, _Option]] = []
        for basis, profiles in _bases(graph, outer, levels):
            for statement, profile in islice(profiles.items(), 1):
                kernels = ranked([*profiles.values()], self.machine)
                costed += (
                    (cost, _Option(each, basis, profile, statement)) for cost, each in kernels
                )
        options = [option for _, option in sorted(costed, key=lambda pair: pair[0])][:_TRIED]
        if not options:
            return None
        offered = {str(option): option for option in options[:_OFFERED]}
        chosen = offered[self.choose(f"{_label(options[0].statement)}: kernel", [*offered])]
        return next(filter(None, (self._arrange(graph, each) for each in (chosen, *options))), None)

    def _arrange(self, graph: DependenceGraph, option: _Option) -> Part | None:
        """None if the kernel would break a dependence."""
        kernel, levels, profile = option.kernel, option.levels, option.profile
        tile, inner = kernel.tile, kernel.inner
        others = [loop for loop in range(len(levels)) if loop != inner and loop not in tile]
        sums = [loop for loop in others if tile and profile.is_reduction(loop)]
        first = [loop for loop in others if loop not in sums]
        packs = any(kernel.packs(each, profile) for each in profile.references)
        # Tiles go along the rows, unless they share a packed panel down a column.
        tiled = [loop for loop in tile if loop != inner][:: -1 if packs else 1]
        order = [*first, *tiled, *sums, inner]
        loops = [tiles(levels[n], tile[n]) if n in tile else levels[n] for n in order]
        if packs and not sums:
            around = graph.within(*loops[: len(first)])
            if all(around.allows(levels[loop]) for loop in (inner, *tile)):
                blocks = blocking.contraction_tiles(around, levels, kernel, profile, self.machine)
                loops[len(first) : len(first)] = blocks
        if (inside := _within(graph, loops[:-1])) is None or not inside.allows(loops[-1]):
            return None
        is_written = inner == profile.innermost and not tile
        if is_written and len(graph.statements) > 1:  # Sharing all loops could only add guards.
            return _as_written(graph, len(option.statement.loops) - len(levels))
        parts = [_in_tile(cycle, kernel, levels) for cycle in inside.within(loops[-1]).components()]
        if None in parts:
            return None
        part = Part.sequence([*filter(None, parts)]).under(*loops)
        part = replace(part, outermost=levels[order[0]], height=tile.get(order[0], 1), packs=packs)
        return part if is_written else part.noting(f"{_label(option.statement)}: {option}.")


def _label(statement: Statement) -> str:
    written = (access.modref.buffer for access in statement.accesses if access.modref.writes)
    return f"Nest {statement.position[0]}, {', '.join(dict.fromkeys(map(buffer_name, written)))}"


def _as_written(graph: DependenceGraph, depth: int) -> Part:
    """Inside new loops, equal times leave the order as it is."""
    if depth:
        return Part.empty(graph.statements)
    if len(graph.statements) == 1:
        times = {each: [*map(Coordinate, each.counters)] for each in graph.statements}
    else:
        times = {each: [*map(Coordinate, each.written_order[1:])] for each in graph.statements}
    return Part(times, {each: each.counters[0] for each in graph.statements})


def _in_order(graph: DependenceGraph, levels: Sequence[Level]) -> Part:
    return Part.empty(graph.statements).under(*levels)


def _independent(outer: Sequence[Level], levels: Sequence[Level]) -> list[Level]:
    """The levels that are loops for some statement, given the ones before them."""
    kept = list(outer)
    for level in levels:
        if not all(map(is_linear, level.values())):
            return []
        known = {each: [earlier[each] for earlier in kept] for each in level}
        if any(rank(each, [*known[each], level[each]]) > rank(each, known[each]) for each in level):
            kept.append(level)
    return kept[len(outer) :]


def _profiles(
    graph: DependenceGraph, outer: Sequence[Level], levels: Sequence[Level]
) -> dict[Statement, Profile]:
    """Those of the deepest statements, or none."""
    depth = max(len(each.loops) for each in graph.statements)
    profiles: dict[Statement, Profile] = {}
    for each in (each for each in graph.statements if len(each.loops) == depth):
        found = Profile.of(
            each, [level[each] for level in outer], [level[each] for level in levels]
        )
        if found is None:
            return {}
        profiles[each] = found
    deepest = graph.among(profiles)
    for loop, level in enumerate(levels):
        # A profile sees the recurrences of one statement, and misses those through several.
        if not any(each.latencies[loop] for each in profiles.values()):
            alone = deepest.within(*levels[:loop], *levels[loop + 1 :])
            if not all(cycle.is_parallel(level) for cycle in alone.components()):
                waits = alone.is_recurrence(level)
                profiles = {each: old.carrying(loop, waits) for each, old in profiles.items()}
    return profiles


def _bases(
    graph: DependenceGraph, outer: Sequence[Level], levels: Sequence[Level]
) -> Iterator[tuple[Sequence[Level], dict[Statement, Profile]]]:
    """The loops; and if the last two are recurrences, the same with the last one skewed."""
    profiles = _profiles(graph, outer, levels)
    yield levels, profiles
    if len(levels) > 1 and any(all(each.latencies[-2:]) for each in profiles.values()):
        skewed = [*levels[:-1], total(*levels[-2:])]
        yield skewed, _profiles(graph, outer, skewed)


def _within(graph: DependenceGraph, loops: Sequence[Level]) -> DependenceGraph | None:
    """The dependences that these loops leave open, or None if they reverse one."""
    for loop in loops:
        if not graph.allows(loop):
            return None
        graph = graph.within(loop)
    return graph


def _in_tile(graph: DependenceGraph, kernel: Kernel, levels: Sequence[Level]) -> Part | None:
    loops = {loop: points(levels[loop], extent) for loop, extent in kernel.tile.items()}
    if (inside := _within(graph, [*loops.values()])) is None:
        return None
    cycles = inside.components()
    part = Part.sequence([Part.empty(cycle.statements) for cycle in cycles])
    for loop, level in reversed(loops.items()):
        part = part.under(level, mark=Mark.VECTOR if loop == kernel.vector else Mark.UNROLL)
    return part
