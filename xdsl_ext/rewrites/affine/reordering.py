"""Runs the statements of some nests at new times. Tiling, interchange and the rest come to this."""

from collections.abc import Collection, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from xdsl.dialects import affine
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index, evaluate
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.polyhedral.dependences import DependenceGraph
from xdsl_ext.analysis.polyhedral.scop import Scop, Statement
from xdsl_ext.analysis.polyhedral.sets import Unsupported, bounded_work
from xdsl_ext.analysis.polyhedral.syntax_tree import For, If, Instance, Node, Role
from xdsl_ext.analysis.polyhedral.trees import Coordinate, Times, Violated, loops_for
from xdsl_ext.diagnostics import name_of
from xdsl_ext.dialects.transform.times import Mark, Time
from xdsl_ext.rewrites.affine.building import (
    Position,
    Values,
    build_guard,
    build_loop,
    make_parallel,
)
from xdsl_ext.rewrites.affine.instances import build_instance, without_vector_form
from xdsl_ext.rewrites.affine.remarks import forbidden_by
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.refusal import Refusal

BUDGET = 100
"""How many times the steps that fusion allows isl for one question. Whole nests take more."""


@contextmanager
def refusing(at: Operation) -> Generator[None]:
    """Limit isl's work in the `with` block, and turn what the analysis raises into a `Refusal`."""
    try:
        with bounded_work(BUDGET):
            yield
    except Unsupported as failure:
        raise Refusal(at, str(failure)) from None
    except Violated as violated:
        raise forbidden_by(at, violated.witness, violated.at_once) from None


def next_with_effects(op: Operation, stop: Operation, memory: MemoryAnalysis) -> Operation | None:
    """The next op in the block that touches memory, unless `stop` comes first."""
    found = op.next_op
    while found is not None and found is not stop and not memory.effects(found):
        found = found.next_op
    return found


def read_nests(nests: Sequence[Operation], memory: MemoryAnalysis) -> DependenceGraph:
    for nest in nests:
        if not isinstance(nest, affine.ForOp):
            raise Refusal(nest, f"expected an 'affine.for', not '{name_of(nest)}'")
    for nest, following in pairwise(nests):
        if (op := next_with_effects(nest, following, memory)) is not following:
            refusal = Refusal(following, "the nests must follow one another in one block")
            raise refusal.note(op, "this touches memory between them") if op else refusal
    with refusing(nests[0]):
        return DependenceGraph.of(Scop(nests, memory))


@dataclass(frozen=True)
class NewLoops:
    nests: list[Operation]
    """The outermost ones."""
    roles: dict[Operation, Role]

    def at_depth(self, depth: int) -> list[Operation]:
        """Those that count through one coordinate of the times."""
        return [op for op, role in self.roles.items() if role.depth == depth]


@dataclass(frozen=True)
class Reordering:
    nests: Sequence[Operation]
    code: Sequence[Node]
    symbols: Sequence[SSAValue]
    noalias: Collection[SSAValue]

    def apply(self, rewriter: PatternRewriter) -> NewLoops:
        mark_noalias(self.noalias, rewriter)
        builder = IndexBuilder.before(self.nests[-1], rewriter)
        roles: dict[Operation, Role] = {}
        _build(self.code, roles, Position(builder, (), [*map(Index.of, self.symbols)]), ())
        for nest in self.nests:
            rewriter.erase(nest)
        inner = {inner for op in roles for inner in op.regions[0].walk()}
        return NewLoops([op for op in roles if op not in inner], roles)


def plan_reordering(graph: DependenceGraph, times: Times, moves: bool = True) -> Reordering:
    """`moves` says whether any two iterations may change their order."""
    scop = graph.scop
    for statement, time in times.items():
        if any(each.mark is Mark.VECTOR for each in time) and (
            op := without_vector_form(statement)
        ):
            refusal = Refusal(scop.nests[0], f"'{name_of(op)}' cannot run in the lanes of a vector")
            raise refusal.note(op, "here")
    with refusing(scop.nests[0]):
        code = loops_for(graph, {statement: times[statement] for statement in scop.statements})
    noalias = scop.noalias() if moves or scop.repeats_loads else ()
    return Reordering(scop.nests, code, scop.indexing.values, noalias)


def plan_written_times(
    nests: Sequence[Operation], times: Sequence[Time], memory: MemoryAnalysis
) -> Reordering:
    graph = read_nests(nests, memory)
    statements, symbols = graph.statements, [*map(Index.of, graph.scop.symbols)]
    if [time.map.num_dims for time in times] != [len(each.loops) for each in statements]:
        refusal = Refusal(nests[0], "expected a time for each statement, in terms of its counters")
        for number, each in enumerate(statements):
            refusal.note(each.ops[-1], f"statement {number} is {len(each.loops)} deep")
        raise refusal
    if any(time.map.num_symbols > len(symbols) for time in times):
        raise Refusal(
            nests[0], f"a time has more symbols than the nests, which have {len(symbols)}"
        )

    def coordinates(statement: Statement, time: Time) -> list[Coordinate]:
        indices = (evaluate(result, statement.counters, symbols) for result in time.map.results)
        return [*map(Coordinate, indices, time.marks)]

    return plan_reordering(graph, dict(zip(statements, map(coordinates, statements, times))))


def _build(code: Sequence[Node], roles: dict[Operation, Role], at: Position, _: Values) -> Values:
    for node in code:
        match node:
            case Instance():
                build_instance(node.statement, [[*map(at.index, node.counters)]], at.builder)
            case If():
                op = build_guard(node.guard, partial(_build, node.then, roles), at)
                if node.otherwise:
                    op.else_region.add_block(block := Block())
                    _build(node.otherwise, roles, inside := at.inside(block), ())
                    inside.builder.insert(affine.YieldOp.get())
            case For():
                _build_loop(node, roles, at)
    return ()


def _build_loop(node: For, roles: dict[Operation, Role], at: Position) -> None:
    mark, loop = node.role.mark, node.loop
    ends = [at.index(expr).static for side in (*loop.lower, *loop.upper) for expr in side]
    if mark in (Mark.UNROLL, Mark.VECTOR) and len(ends) == 2 and None not in ends:
        counts = range(ends[0] or 0, ends[1] or 0, loop.step)
        points = [replace(at, dims=(*at.dims, Index(count))) for count in counts]
        instances = [each for each in node.body if isinstance(each, Instance)]
        if mark is Mark.VECTOR and len(instances) == len(node.body):
            for each in instances:
                lanes = [[*map(point.index, each.counters)] for point in points]
                build_instance(each.statement, lanes, at.builder)
        else:
            for point in points:
                _build(node.body, roles, point, ())
        return
    inner: dict[Operation, Role] = {}
    template, name = _origin(node.role.counter)
    op = build_loop(loop, template, partial(_build, node.body, inner), at)
    op.body.block.args[0].name_hint = name
    roles[make_parallel(op, at.builder) if mark is Mark.PARALLEL else op] = node.role
    roles.update(inner)


def _origin(counter: Sequence[Index]) -> tuple[affine.ForOp | None, str | None]:
    """The old loop that a new one is, if any, and a name: `i` for it, `ii` for its tiles."""
    index = next((index for index in counter if index.terms), Index())
    if isinstance(index.atom, SSAValue) and isinstance(
        op := index.atom.owner.parent_op(), affine.ForOp
    ):
        return op, index.atom.name_hint
    name = "_".join(dict.fromkeys(value.name_hint for value in index.values() if value.name_hint))
    is_tile = any(getattr(atom, "kind", None) == "floordiv" for atom in index.terms)
    return None, (name + (name if len(name) == 1 else "_tile") * is_tile if name else None)
