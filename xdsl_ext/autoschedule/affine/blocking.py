"""Tiles for the caches: of a contraction, of the time steps of a stencil, and of shared rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil, prod
from typing import NamedTuple

from xdsl.ir import SSAValue

from xdsl_ext.analysis.polyhedral.dependences import DependenceGraph, Level
from xdsl_ext.analysis.polyhedral.scop import Statement
from xdsl_ext.autoschedule.affine.kernels import Kernel
from xdsl_ext.autoschedule.affine.profiles import NOMINAL, Profile, bytes_in, rank, references
from xdsl_ext.autoschedule.affine.times import Part, tiles, total
from xdsl_ext.autoschedule.machine import Machine, size_of
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.affine.remarks import buffer_name
from xdsl_ext.rewrites.vectors import element_of

_ROW_BYTES = 4096
"""A stretch of memory long enough for the prefetcher to get going."""
_STEPS = 16
_TALLEST = 8
"""The most copies that a tile in registers has."""


def _even(trips: int, most: int, multiple: int = 1, tiles: int = 1) -> int:
    """The size, near `most`, of tiles that are all about as large. Their number has a factor."""
    count = ceil(trips / (1.25 * max(most, multiple)) / tiles) * tiles
    return ceil(trips / count / multiple) * multiple


def wavefront(levels: Sequence[Level]) -> list[Level]:
    """Loops over the same tiles, of which the second carries no dependence."""
    return [total(*levels), *levels[:-1]] if len(levels) > 1 else [*levels]


def contraction_tiles(
    graph: DependenceGraph,
    levels: Sequence[Level],
    kernel: Kernel,
    profile: Profile,
    machine: Machine,
) -> list[Level]:
    """A panel of vectors stays in the first cache, and the block that it meets in the second."""
    inner, vector, unrolled = kernel.inner, kernel.vector, kernel.unrolled
    assert vector is not None and unrolled is not None
    moving = [each for each in profile.references if each.moves(inner)]
    panel, block = (
        sum(size_of(element_of(each.buffer)) for each in moving if each.moves(loop)) or 1
        for loop in (vector, unrolled)
    )
    depth = _even(profile.trips[inner], machine.l1_bytes // 2 // (panel * kernel.lanes), _TALLEST)
    most = machine.l2_bytes // 2 // (block * depth)
    rows = tiles(levels[unrolled], _even(profile.trips[unrolled], most, kernel.copies, 2))
    columns = tiles(levels[vector], _even(profile.trips[vector], most, kernel.lanes, 2))
    if graph.is_parallel(levels[unrolled]):
        outer = [rows]
    else:
        outer = [columns, rows] if graph.is_parallel(levels[vector]) else wavefront([rows, columns])
    return [*outer, tiles(levels[inner], depth)]


def is_time_loop(statement: Statement, profile: Profile, machine: Machine) -> bool:
    """Whether the outermost loop sweeps the same buffers again and again, and they are large."""
    others, first = statement.counters[1:], statement.loops[0].body.block.args[0]
    swept = [each for each in profile.references if rank(statement, each.subscripts) >= len(others)]
    return (
        bool(others)
        and any(each.writes for each in swept)
        and not any(first in index.terms for each in swept for index in each.subscripts)
        and sum(map(bytes_in, {each.buffer for each in swept})) > machine.l2_bytes
    )


def stencil_tiles(profiles: Sequence[Profile], machine: Machine) -> list[int]:
    """The sizes along each loop, time first. What a time step touches stays in the cache."""
    buffers = {each.buffer for profile in profiles for each in profile.references if each.moves(1)}
    itemsizes = [size_of(element_of(buffer)) for buffer in buffers]
    *rows, columns = profiles[0].trips[1:]
    if not rows:
        return [_STEPS, machine.l1_bytes // 2 // sum(itemsizes)]
    # A recurrence waits for arithmetic, not memory, and starts slowly at each edge of a tile.
    waits = any(profile.latencies[-1] for profile in profiles)
    length = columns if waits else _even(columns, _ROW_BYTES // max(itemsizes), _TALLEST)
    side = (machine.l2_bytes / 2 / sum(itemsizes) / length) ** (1 / len(rows))
    side = max(_TALLEST, round(side / _TALLEST) * _TALLEST)
    return [2 if waits else _STEPS, *[side] * len(rows), length]


def _streamed_rows(part: Part, depth: int, machine: Machine) -> set[SSAValue]:
    """The large buffers of which a part takes a row at a time, and each element once."""
    return {
        each.buffer
        for statement, outermost in (part.outermost or {}).items()
        for each in (references(statement) or {}).values()
        if each.subscripts and (each.subscripts[0] - outermost).static is not None
        if rank(statement, each.subscripts) >= len(statement.loops) - depth >= len(each.subscripts)
        if bytes_in(each.buffer) > machine.l2_bytes
    }


class _Group(NamedTuple):
    parts: list[Part]
    buffers: set[SSAValue]


def share_rows(
    graph: DependenceGraph, parts: Sequence[Part], depth: int, machine: Machine
) -> list[Part]:
    """Let parts that stream through the same buffer take turns on each block of its rows."""
    groups: list[_Group] = []
    for part in parts:
        own = _streamed_rows(part, depth, machine)
        counters = set(_outermost([part]).values())
        sources = {a for a, b in graph.edges if b in part.times}
        for group in _reachable(groups, sources):
            # What was distributed out of one loop, such as the scaling of a row's sum, goes back.
            was_shared = not counters.isdisjoint(_outermost(group.parts).values())
            pays = own & group.buffers or (group.buffers and was_shared and not part.packs)
            if pays and (joining := _in_step(graph, group.parts, part)):
                group.parts.append(joining)
                group.buffers.update(own)
                break
        else:
            groups.append(_Group([part], own))
    return [_in_blocks(*group, machine) for group in groups]


def _reachable(groups: Sequence[_Group], sources: set[Statement]) -> Iterator[_Group]:
    """From the last group back to the first one that holds one of these statements."""
    for group in reversed(groups):
        yield group
        if any(not sources.isdisjoint(part.times) for part in group.parts):
            return


def _outermost(parts: Sequence[Part]) -> Level:
    return {each: index for part in parts for each, index in (part.outermost or {}).items()}


def _in_step(graph: DependenceGraph, group: Sequence[Part], part: Part) -> Part | None:
    """The part, as many rows behind the group as its dependences need, if that is a constant."""
    level = _outermost([*group, part])
    distance = graph.among(level).least_distance(level)
    if distance is None or distance < (0 if part.height > 1 else -_TALLEST):
        return None
    late = replace(part, outermost={each: level[each] - distance for each in part.times})
    level = _outermost([*group, late])
    return late if graph.among(level).allows(level) else None


def _in_blocks(group: Sequence[Part], buffers: set[SSAValue], machine: Machine) -> Part:
    if len(group) == 1:
        return group[0]
    row = sum(
        size_of(element_of(buffer)) * prod(n if n >= 0 else NOMINAL for n in shape_of(buffer)[1:])
        for buffer in buffers
    )
    size = 1 << max((machine.l2_bytes // 4 // max(row, 1)).bit_length() - 1, 0)
    size = max(size, *(part.height for part in group))
    names = ", ".join(sorted(map(buffer_name, buffers)))
    shared = Part.sequence(group).under(tiles(_outermost(group), size))
    return shared.noting(f"{len(group)} nests take turns on blocks of {size} rows of {names}.")
