"""Tiling, interchange, skewing, distribution and parallelisation: each a choice of times."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, repeat

from xdsl.dialects import affine
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.indices.algebra import combine
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.polyhedral.dependences import DependenceGraph
from xdsl_ext.analysis.polyhedral.scop import Statement
from xdsl_ext.analysis.polyhedral.trees import Coordinate, check
from xdsl_ext.dialects.transform.times import Mark
from xdsl_ext.rewrites.affine.building import make_parallel
from xdsl_ext.rewrites.affine.maps import bounds
from xdsl_ext.rewrites.affine.reordering import Reordering, plan_reordering, read_nests, refusing
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.refusal import Refusal

_ZERO = Index(0)


def _plan(
    graph: DependenceGraph, times: Mapping[Statement, Sequence[Index]], moves: bool = True
) -> Reordering:
    return plan_reordering(graph, {s: [*map(Coordinate, t)] for s, t in times.items()}, moves)


def depth_of(graph: DependenceGraph) -> int:
    return max((len(statement.loops) for statement in graph.statements), default=0)


def _require_depth(graph: DependenceGraph, depth: int) -> None:
    if graph.statements and depth > depth_of(graph):
        message = f"expected {depth} nested affine loops, but there are {depth_of(graph)}"
        raise Refusal(graph.scop.nests[0], message)


def _runs(graph: DependenceGraph, depth: int) -> list[list[Statement]]:
    """The neighbours that have the same outer loops."""
    return [[*run] for _, run in groupby(graph.statements, lambda each: each.loops[:depth])]


def plan_tiling(graph: DependenceGraph, sizes: Sequence[int]) -> Reordering:
    """The loops over tiles at depth `d` are the coordinate `2 * d + 1` of the times.

    They keep the shape of the nest if they may. Otherwise all statements share them.
    """
    _require_depth(graph, len(sizes))
    apart, shared = dict[Statement, list[Index]](), dict[Statement, list[Index]]()
    for run in _runs(graph, len(sizes)):
        for statement in run:
            time = run[0].written_order[: 2 * len(sizes)]
            time[1::2] = map(_tile, statement.counters, statement.loops, sizes)
            apart[statement] = time + [_ZERO] * (2 * len(sizes) - len(time))
    try:
        return _plan(graph, apart, moves=any(sizes[1:]) or len(_runs(graph, len(sizes))) > 1)
    except Refusal:
        if len(_runs(graph, len(sizes))) == 1:
            raise
    for statement in graph.statements:
        tiles = map(_tile, _embedded(statement, graph.statements, len(sizes)), repeat(None), sizes)
        shared[statement] = [index for tile in tiles for index in (_ZERO, tile)]
    return _plan(graph, shared)


def _tile(counter: Index, loop: affine.ForOp | None, size: int) -> Index:
    """The first value of a counter in its tile."""
    if size <= 1:
        return counter * size
    first, step = (bounds(loop)[0][0].static or 0, loop.step.value.data) if loop else (0, 1)
    return (counter - first) // (size * step) * (size * step) + first


def _embedded(statement: Statement, others: Sequence[Statement], depth: int) -> list[Index]:
    """Its counters. For a loop that it lacks: the nearer end of a neighbour's, or the last one."""
    counters, own = statement.counters[:depth], len(statement.loops)
    deeper = [x for x in others if x.loops[:own] == statement.loops and len(x.loops) > own]
    earlier = [other for other in deeper if other.position < statement.position]
    values: dict[SSAValue, Index] = {}
    for loop in (earlier[-1:] or deeper)[0].loops[own:depth] if deeper else ():
        lowers, uppers = bounds(loop)
        end = combine("min", *uppers) if earlier else combine("max", *lowers)
        values[loop.body.block.args[0]] = end.substitute(values)
    known = [*counters, *values.values()]
    return known + known[-1:] * (depth - len(known))


def plan_interchange(graph: DependenceGraph, order: Sequence[int]) -> Reordering:
    _require_depth(graph, len(order))
    fixed = next((depth for depth, old in enumerate(order) if old != depth), len(order))
    times: dict[Statement, list[Index]] = {}
    for run in _runs(graph, len(order)):
        for statement in run:
            counters = [
                statement.counters[old] for old in order[fixed:] if old < len(statement.loops)
            ]
            place = Index(graph.statements.index(run[0]))
            outer = run[0].written_order[: 2 * fixed]
            times[statement] = [*outer, place, *counters]
    return _plan(graph, times)


def plan_skewing(graph: DependenceGraph, factors: Sequence[int]) -> Reordering:
    (loop,), shift = graph.scop.nests, _ZERO
    around = loop.parent_op()
    for factor in reversed(factors):
        while isinstance(around, affine.IfOp):
            around = around.parent_op()
        if not isinstance(around, affine.ForOp):
            raise Refusal(loop, f"expected {len(factors)} 'affine.for' around the loop")
        shift, around = shift + Index.of(around.body.block.args[0]) * factor, around.parent_op()
    return _plan(
        graph, {each: [each.counters[0] + shift] for each in graph.statements}, moves=False
    )


def plan_distribution(graph: DependenceGraph) -> Reordering:
    """If all the statements lie on one cycle, this tries their written order, for the refusal."""
    parts = [part.statements for part in graph.components()]
    if len(parts) == 1:
        parts = [[statement] for statement in graph.statements]
    times = {each: [Index(number)] for number, part in enumerate(parts) for each in part}
    return _plan(graph, times, moves=len(parts) > 1)


@dataclass(frozen=True)
class Parallelization:
    loop: affine.ForOp
    noalias: Collection[SSAValue]

    def apply(self, rewriter: PatternRewriter) -> affine.ParallelOp:
        mark_noalias(self.noalias, rewriter)
        return make_parallel(self.loop, IndexBuilder.before(self.loop, rewriter))


def plan_parallelization(loop: Operation, memory: MemoryAnalysis) -> Parallelization:
    graph = read_nests([loop], memory)
    assert isinstance(loop, affine.ForOp)
    with refusing(loop):
        check(graph, {s: [Coordinate(s.counters[0], Mark.PARALLEL)] for s in graph.statements})
    return Parallelization(loop, graph.scop.noalias())
