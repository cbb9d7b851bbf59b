"""Loop nests as *statements*, each run at the points of a set: a static control part, or SCoP.

A statement is a run of ops that hands no value to another. A loop or a guard that is not affine,
or that carries values, is part of a statement, so any nest can be read.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import count, product
from typing import NamedTuple

import islpy as isl
from xdsl.dialects import affine
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import ConstantLike

from xdsl_ext.analysis.aliasing import Origin, origin
from xdsl_ext.analysis.effects import is_buffer, is_dead, is_movable, is_pure
from xdsl_ext.analysis.indices import Index, evaluate
from xdsl_ext.analysis.memory import MemoryAnalysis, ModRef
from xdsl_ext.analysis.polyhedral.accesses import Access, AffineAccess, read_access
from xdsl_ext.analysis.polyhedral.expressions import expression
from xdsl_ext.analysis.polyhedral.indexing import Indexing, position_of
from xdsl_ext.analysis.polyhedral.sets import (
    IN,
    OUT,
    PARAM,
    SET,
    Unsupported,
    budgeted,
    integer,
    only_piece,
)

MAX_STATEMENTS, MAX_DEPTH = 64, 16


class Span(NamedTuple):
    """The least and the greatest value of a function. None is an end that only a run can tell."""

    least: int | None
    greatest: int | None


@dataclass(frozen=True, eq=False)
class Statement:
    ops: Sequence[Operation]
    """With those that it recomputes, such as constants, which other statements may have too."""
    loops: tuple[affine.ForOp, ...]
    position: tuple[int, ...]
    """Where it stands among its siblings, outside the first loop and then inside each."""
    domain: isl.Set
    accesses: Sequence[Access]
    indexing: Indexing
    _functions: dict[Index, isl.Map] = field(default_factory=dict[Index, isl.Map])

    @cached_property
    def counters(self) -> list[Index]:
        return [Index.of(loop.body.block.args[0]) for loop in self.loops]

    @cached_property
    def written_order(self) -> list[Index]:
        """Positions and counters by turns. The run as written is their lexicographic order."""
        pairs = zip(self.counters, map(Index, self.position[1:]))
        return [Index(self.position[0]), *(index for pair in pairs for index in pair)]

    @cached_property
    def affine_ops(self) -> set[Operation]:
        """Those that compute indices or subscripts from counters and symbols, without wrapping."""
        mapped = {op: op.indices for op in self.ops if isinstance(op, AffineAccess)} | {
            op: op.mapOperands for op in self.ops if isinstance(op, affine.ApplyOp)
        }
        return {
            op
            for op, operands in mapped.items()
            if all(each is not None for each in self.indexing.results(op.map.data, operands))
        }

    def function(self, index: Index) -> isl.Map:
        """From any point to the value there of an expression in counters and symbols."""
        if index not in self._functions:
            self._functions[index] = self._relate(isl.Set.from_pw_aff(self.indexing.index(index)))
        return self._functions[index]

    def timing(self, time: Sequence[Index]) -> isl.Map:
        """From each iteration to the values of several expressions."""
        functions = map(self.function, time)
        return reduce(isl.Map.flat_range_product, functions, isl.Map.from_domain(self.domain))

    def relation(self, access: Access) -> isl.Map:
        """From each iteration to the elements that an access touches in it."""
        inner = access.domain.loops[len(self.loops) :]
        elements = self.indexing.unbind(access.elements, inner).project_out(SET, 0, len(inner))
        return self._relate(elements).intersect_domain(self.domain)

    def _relate(self, values: isl.Set) -> isl.Map:
        points = self.indexing.unbind(values, self.loops)
        return isl.Map.from_range(points).move_dims(IN, 0, OUT, 0, len(self.loops))

    def subscripts(self, access: Access) -> list[Index] | None:
        """None unless each is one expression in counters and symbols."""
        pieces = [only_piece(subscript) for subscript in access.subscripts or ()]
        symbols = [*map(Index.of, self.indexing.values)]
        found = [evaluate(expression(piece), (), symbols) for piece in pieces if piece is not None]
        return found if access.subscripts is not None and len(found) == len(pieces) else None

    def span(self, index: Index) -> Span:
        values = self.domain.apply(self.function(index))
        return Span(integer(values.dim_min_val(0)), integer(values.dim_max_val(0)))


class Scop:
    """Some `affine.for` nests of one block, in order, between which no op touches memory."""

    def __init__(self, nests: Sequence[Operation], memory: MemoryAnalysis) -> None:
        assert nests[0].parent is not None
        self.nests, self.memory, self.indexing = nests, memory, Indexing(nests[0].parent)
        effects = (effect for nest in nests for effect in memory.effects(nest))
        self._modrefs = list(dict.fromkeys(map(ModRef.of, effects)))
        self._order = {op: n for n, op in enumerate(op for nest in nests for op in nest.walk())}
        self._recomputed: set[Operation] = set()
        self._counters: set[SSAValue] = set()
        self.statements: list[Statement] = []
        for position, nest in enumerate(nests):
            if not isinstance(nest, affine.ForOp) or nest.results:
                raise Unsupported("the loop carries values")
            if not self._is_affine(nest):
                raise Unsupported("a bound of the loop is not affine")
            self._read_loop(nest, (), (position,))

    @cached_property
    def context(self) -> isl.Set:
        """What the loops and guards around the nests say of the symbols."""
        return self.indexing.domain(self.indexing.top).points

    @cached_property
    def symbols(self) -> list[SSAValue]:
        """The values from outside that bounds, guards and subscripts use, as they were met."""
        sets = (
            x
            for each in self.statements
            for x in (each.domain, *(a.elements for a in each.accesses))
        )
        positions = {position_of(name) for each in sets for name in each.get_var_dict(PARAM)}
        values = (self.indexing.values[position] for position in sorted(positions))
        return [value for value in values if not self.indexing.is_inside(value)]

    @property
    def repeats_loads(self) -> bool:
        """Whether statements load anew what was loaded once, since no write is to alias it."""
        return any(isinstance(op, affine.LoadOp) for op in self._recomputed)

    def noalias(self) -> set[SSAValue]:
        """The arguments that must be distinct if accesses are to change their order."""
        self.memory.assumed.clear()
        for a, b in product(self._modrefs, repeat=2):
            if a.writes:
                self.memory.assume_distinct(a.buffer, b.buffer)
                if b.buffer and self.memory.base(a.buffer) is self.memory.base(b.buffer):
                    self.memory.assume_injective(b.buffer)
        return set(self.memory.assumed)

    def _is_affine(self, op: Operation) -> bool:
        blocks = (block for region in op.regions for block in region.blocks)
        return (
            isinstance(op, affine.ForOp | affine.IfOp)
            and not op.results
            and all(self.indexing.domain(block).is_exact for block in blocks)
        )

    def _read_loop(
        self, loop: affine.ForOp, around: tuple[affine.ForOp, ...], position: tuple[int, ...]
    ) -> None:
        if len(around) == MAX_DEPTH:
            raise Unsupported(f"a nest is more than {MAX_DEPTH} loops deep")
        if self.indexing.has_far_bound(loop):
            raise Unsupported("a bound comes near the limits of an index")
        self._counters.add(loop.body.block.args[0])
        self._read_block(loop.body.block, (*around, loop), position, count())

    def _read_block(
        self,
        block: Block,
        loops: tuple[affine.ForOp, ...],
        position: tuple[int, ...],
        places: Iterator[int],
    ) -> None:
        ops = list(block.ops)[:-1]
        self._recomputed.update(self._to_recompute(ops))
        for run in budgeted(_runs([op for op in ops if op not in self._recomputed], block)):
            if len(run) > 1 or not self._is_affine(run[0]):
                if not all(is_dead(op) and is_pure(op) for op in run):  # Any load can race.
                    self._add(run, block, loops, (*position, next(places)))
            elif isinstance(run[0], affine.ForOp):
                self._read_loop(run[0], loops, (*position, next(places)))
            else:
                for branch in (block for region in run[0].regions for block in region.blocks):
                    self._read_block(branch, loops, position, places)

    def _to_recompute(self, ops: Sequence[Operation]) -> set[Operation]:
        """The ops that would tie statements together for no reason, and can run in each."""
        possible = set[Operation]()
        for op in ops:
            is_constant = isinstance(op, affine.LoadOp) and not self._is_written(op.memref)
            if (is_constant or (is_movable(op) and not op.regions)) and all(
                value.owner in possible or self._is_everywhere(value) for value in op.operands
            ):
                possible.add(op)
        chosen = set[Operation]()
        for op in (op for op in reversed(ops) if op in possible):
            users = [use.operation for result in op.results for use in result.uses]
            if (
                op.has_trait(ConstantLike)
                or all(value.type == IndexType() or is_buffer(value) for value in op.results)
                or any(user in chosen or user.parent is not op.parent for user in users)
            ):
                chosen.add(op)
        return chosen

    def _is_everywhere(self, value: SSAValue) -> bool:
        return (
            value in self._counters
            or value.owner in self._recomputed
            or not self.indexing.is_inside(value)
        )

    def _is_written(self, buffer: SSAValue) -> bool:
        written = (modref.buffer for modref in self._modrefs if modref.writes)
        return any(self.memory.may_alias(buffer, other) for other in written)

    def _add(
        self,
        run: list[Operation],
        block: Block,
        loops: tuple[affine.ForOp, ...],
        position: tuple[int, ...],
    ) -> None:
        if len(self.statements) == MAX_STATEMENTS:
            raise Unsupported(f"the loops have more than {MAX_STATEMENTS} statements")
        ops, pending = set(run), list(run)
        while pending:
            for owner in {value.owner for op in pending.pop().walk() for value in op.operands}:
                if isinstance(owner, Operation) and owner in self._recomputed and owner not in ops:
                    ops.add(owner)
                    pending.append(owner)
        ordered = sorted(ops, key=self._order.__getitem__)
        accesses = [
            read_access(effect, self.indexing, self.memory)
            for op in ordered
            for effect in budgeted(self.memory.effects(op))
            if not self._is_private(self.memory.base(effect.target))
        ]
        domain = self.indexing.unbind(self.indexing.domain(block).points, loops).coalesce()
        if not domain.is_empty():
            self.statements.append(
                Statement(ordered, loops, position, domain, accesses, self.indexing)
            )

    def _is_private(self, buffer: SSAValue | None) -> bool:
        """Whether each run of a statement has its own."""
        return (
            buffer is not None
            and origin(buffer) is Origin.ALLOCATION
            and self.indexing.is_inside(buffer)
            and self.memory.is_temporary(buffer)
        )


def _runs(ops: Sequence[Operation], block: Block) -> Iterator[list[Operation]]:
    """Cut a sequence of ops wherever no value is live."""
    numbers = {op: number for number, op in enumerate(ops)}
    run, last_use = list[Operation](), 0
    for number, op in enumerate(ops):
        run.append(op)
        for use in (use for result in op.results for use in result.uses):
            user = block.find_ancestor_op_in_block(use.operation)
            last_use = max(last_use, numbers.get(user or op, number))
        if last_use <= number:
            yield run
            run = []
