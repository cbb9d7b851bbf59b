"""The times that the scheduler builds: their parts, their parallel loops, and their text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from xdsl.ir import SSAValue

from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.indices.algebra import Atom, Node
from xdsl_ext.analysis.polyhedral.dependences import DependenceGraph, Level
from xdsl_ext.analysis.polyhedral.scop import Statement
from xdsl_ext.analysis.polyhedral.trees import Coordinate, Times
from xdsl_ext.autoschedule.affine.profiles import iterations, trips_of
from xdsl_ext.dialects.transform.times import Mark

_WORTH_THREADS = 1 << 19
"""The ops as written that a parallel loop must run each time, for waking threads to pay."""
_KEYWORDS = {"ceildiv", "floordiv", "mod", "symbol", *Mark}


@dataclass(frozen=True)
class Part:
    """Statements that run together, and their times from some depth on."""

    times: Times
    outermost: Level | None = None
    """What the first loop counts through, in tiles or not."""
    notes: Sequence[str] = ()
    """The decisions, in words. There are none if the order is no better than the written one."""
    height: int = 1
    """How many iterations of that loop make a tile in registers."""
    packs: bool = False
    """Whether it has a contraction, whose tiles share vectors that are worth a copy."""

    def under(self, *levels: Level, mark: Mark | None = None) -> Part:
        times = {
            statement: [*(Coordinate(level[statement], mark) for level in levels), *time]
            for statement, time in self.times.items()
        }
        return replace(self, times=times)

    def noting(self, note: str) -> Part:
        return replace(self, notes=[note, *self.notes])

    @staticmethod
    def empty(statements: Iterable[Statement]) -> Part:
        return Part({statement: [] for statement in statements})

    @staticmethod
    def sequence(parts: Sequence[Part]) -> Part:
        if len(parts) == 1:
            return parts[0]
        times = {
            statement: [Coordinate(Index(number)), *time]
            for number, part in enumerate(parts)
            for statement, time in part.times.items()
        }
        notes = [note for part in parts for note in part.notes]
        return Part(times, None, notes, packs=any(part.packs for part in parts))


def tiles(level: Level, size: int) -> Level:
    return {statement: index // size for statement, index in level.items()}


def points(level: Level, size: int) -> Level:
    return {statement: index % size for statement, index in level.items()}


def total(*levels: Level) -> Level:
    return {each: sum((level[each] for level in levels), Index(0)) for each in levels[0]}


def with_threads(graph: DependenceGraph, times: Times, depth: int = 0, entries: int = 1) -> Times:
    """Mark the outermost loops that carry no dependence and have work enough."""
    own = {statement: times[statement] for statement in graph.statements}
    work = sum(iterations(statement) * len(statement.ops) for statement in own)
    if work < _WORTH_THREADS * entries or any(
        len(time) <= depth or time[depth].mark for time in own.values()
    ):
        return own
    level = {statement: time[depth].index for statement, time in own.items()}
    if all(index.static is not None for index in level.values()):
        ordered = sorted(own, key=lambda statement: level[statement].constant)
        groups = (graph.among(group) for _, group in groupby(ordered, level.get))
        marked = (with_threads(group, times, depth + 1, entries) for group in groups)
        return {statement: time for each in marked for statement, time in each.items()}
    trips = max(trips_of(statement, index) for statement, index in level.items())
    if trips == 1 or not graph.is_parallel(level):
        return with_threads(graph.within(level), times, depth + 1, entries * trips)
    return {
        statement: [*time[:depth], Coordinate(level[statement], Mark.PARALLEL), *time[depth + 1 :]]
        for statement, time in own.items()
    }


def names_in(statement: Statement) -> dict[Atom, str]:
    """Those of its counters: as in the IR, if an affine map can have them."""
    counters = [loop.body.block.args[0] for loop in statement.loops]
    names = [counter.name_hint or "" for counter in counters]
    fit = {name for name in names if name.isascii() and name.isalpha()} - _KEYWORDS
    if len(fit) < len(names):
        names = [f"d{number}" for number in range(len(names))]
    return dict(zip(counters, names))


def spell_time(
    statement: Statement, time: Sequence[Coordinate], symbols: Sequence[SSAValue]
) -> str:
    counters = names_in(statement)
    used = {value for index, _ in time for value in index.values()}.difference(counters)
    outside = {symbol: f"s{number}" for number, symbol in enumerate(symbols if used else ())}
    names = {**counters, **outside}
    results = (f"{mark} " * bool(mark) + spell(index, names) for index, mark in time)
    inputs = f"({', '.join(counters.values())})" + f"[{', '.join(outside.values())}]" * bool(used)
    return f"{inputs} -> ({', '.join(results)})"


def spell(index: Index, names: Mapping[Atom, str]) -> str:
    def term(atom: Atom, factor: int) -> str:
        if isinstance(atom, Node):
            dividend, divisor = atom.operands
            inner = spell(dividend, names)
            inner = inner if isinstance(dividend.atom, SSAValue) else f"({inner})"
            text = f"{inner} {atom.kind} {divisor.constant}"
        else:
            text = names.get(atom, "a symbol")
        return text if factor == 1 else f"{text} * {factor}"

    terms = [term(*pair) for pair in index.terms.items()]
    constant = [str(index.constant)] if index.constant or not terms else []
    return " + ".join(terms + constant).replace("+ -", "- ")
