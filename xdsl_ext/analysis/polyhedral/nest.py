"""A loop nest as one statement: the body of its band, run at each point of a set."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce

import islpy as isl
from xdsl.dialects import affine
from xdsl.ir import Block, Operation

from xdsl_ext.analysis.affine_values import band
from xdsl_ext.analysis.effects import is_buffer
from xdsl_ext.analysis.memory import MemoryAnalysis, ModRef, ModRefTable
from xdsl_ext.analysis.polyhedral.accesses import Access, read_access
from xdsl_ext.analysis.polyhedral.indexing import Indexing
from xdsl_ext.analysis.polyhedral.sets import (
    IN,
    OUT,
    SET,
    Unsupported,
    budgeted,
    empty_map,
    parameters,
    size,
    union,
)

MAX_DEPTH = 16
"""How many loops a band may have."""
_HOT = 1 << 14


def aliasing_pairs(a: ModRef, of_a: isl.Map, b: ModRef, of_b: isl.Map) -> isl.Map:
    """The pairs of points, from two relations to elements, that may touch the same memory."""
    if a.buffer is b.buffer:
        return of_a.apply_range(of_b.reverse())
    return isl.Map.from_domain_and_range(of_a.domain(), of_b.domain())


@dataclass(frozen=True, eq=False)
class Nest:
    op: Operation
    loops: tuple[affine.ForOp, ...]
    domain: isl.Set
    """Its iterations."""
    indexing: Indexing
    memory: MemoryAnalysis

    @staticmethod
    def read(op: Operation, indexing: Indexing, memory: MemoryAnalysis) -> "Nest":
        levels = band(op)
        if len(levels) > MAX_DEPTH:
            raise Unsupported(f"a nest is more than {MAX_DEPTH} loops deep")
        loops = [level for level in levels if isinstance(level, affine.ForOp)]
        while loops and not indexing.domain(loops[-1].body.block).is_exact:
            loops.pop()
        if not loops:
            raise Unsupported("a bound or a guard is not affine")
        domain = indexing.unbind(indexing.domain(loops[-1].body.block).points, loops).coalesce()
        if domain.is_empty():
            raise Unsupported("a nest has no iterations")
        return Nest(op, tuple(loops), domain, indexing, memory)

    @property
    def body(self) -> Block:
        return self.loops[-1].body.block

    @cached_property
    def accesses(self) -> list[Access]:
        """All but those to the temporaries that an iteration allocates for itself."""
        return [
            read_access(effect, self.indexing, self.memory)
            for effect in budgeted(self.memory.effects(self.op))
            if not (
                (buffer := self.memory.base(effect.target))
                and self.body.is_ancestor(buffer.owner)
                and self.memory.is_temporary(buffer)
            )
        ]

    def relation(self, access: Access) -> isl.Map:
        """From each iteration to the elements that an access touches in it."""
        depth, around = len(self.loops), access.domain.loops
        points = self.indexing.unbind(access.elements, around)
        points = points.project_out(SET, depth, len(around) - depth)
        return isl.Map.from_range(points).move_dims(IN, 0, OUT, 0, depth)

    @cached_property
    def footprint(self) -> dict[ModRef, isl.Map]:
        """From each iteration to all the elements that it reads, or writes, in each buffer."""
        relations = defaultdict[ModRef, list[isl.Map]](list)
        for access in budgeted(self.accesses):
            relations[access.modref].append(self.relation(access))
        return {modref: union(parts) for modref, parts in relations.items()}

    @cached_property
    def conflicting_pairs(self) -> list[tuple[ModRef, isl.Map]]:
        """From the iterations that write an element to those that touch it, by how they do."""
        table = ModRefTable[isl.Map](self.memory)
        for modref, relation in self.footprint.items():
            table[modref] = relation
        return [
            (other, aliasing_pairs(modref, relation, other, of_other))
            for modref, relation in self.footprint.items()
            if modref.writes
            for other, of_other in budgeted(table.overlapping(modref.buffer))
        ]

    @cached_property
    def order(self) -> isl.Map:
        """The pairs of its own iterations that must keep their order."""
        earlier = self.domain.lex_lt_set(self.domain)
        if self.op.results:
            return earlier
        pairs = self._union(pairs for _, pairs in self.conflicting_pairs)
        return pairs.union(pairs.reverse()).intersect(earlier)

    @cached_property
    def write_read_pairs(self) -> isl.Map:
        """From the iterations that write an element to those that read it, at whatever time."""
        return self._union(pairs for modref, pairs in self.conflicting_pairs if not modref.writes)

    def _union(self, relations: Iterable[isl.Map]) -> isl.Map:
        return union([empty_map(self.domain, self.domain), *relations])

    @cached_property
    def can_repeat(self) -> bool:
        """Whether running an iteration again only stores the same values in the same places."""
        # A write without subscripts may free or print, and a stored buffer may be new each time.
        only_stores = all(
            access.subscripts is not None and not is_buffer(access.op.operands[0])
            for access in self.accesses
            if access.modref.writes
        )
        return (
            only_stores
            and not self.op.results
            and self.order.is_empty()
            and self.write_read_pairs.is_empty()
        )

    @cached_property
    def writes_only_temporaries(self) -> bool:
        """Whether all that it yields lies in temporaries of its own block."""
        buffers = (self.memory.base(modref.buffer) for modref in self.footprint if modref.writes)
        return not self.op.results and all(
            buffer and self.memory.is_temporary(buffer) and buffer.owner.parent is self.op.parent
            for buffer in buffers
        )

    @cached_property
    def may_be_huge(self) -> bool:
        """Whether a counter may be so large that a shift or a scale of it wraps."""
        return any(map(self.indexing.may_be_huge, self.loops))

    @cached_property
    def work(self) -> int:
        """About how many ops an iteration runs."""
        return self._work(self.body)

    def _work(self, block: Block) -> int:
        total = 0
        for op in budgeted(block.ops):
            inner = sum(self._work(block) for region in op.regions for block in region.blocks)
            if isinstance(op, affine.ForOp):
                total += inner * self.indexing.trips(op)
            elif not isinstance(op, affine.YieldOp | affine.ApplyOp):
                total += inner or 1
        return total

    @cached_property
    def is_hot(self) -> bool:
        """Whether its body is that of an innermost loop, and may run so often that speed counts."""
        if any(isinstance(op, affine.ForOp) for op in self.body.walk()):
            return False
        runs, op = size(self.domain), self.op
        while op := op.parent_op():
            runs *= self.indexing.trips(op) if isinstance(op, affine.ForOp) else 1
        return runs >= _HOT or not self.domain.project_out_all_params().is_bounded()

    def is_sequential(self, dim: int) -> bool:
        """Whether one of its loops would carry a dependence, if it were the innermost."""
        others = (other for other in range(len(self.loops)) if other != dim)
        return not reduce(lambda m, d: m.equate(IN, d, OUT, d), others, self.order).is_empty()

    def strided(self, dim: int) -> int:
        """How many accesses of the innermost loop would leave their row, if it were this one."""
        name = self.indexing.name(self.loops[dim].body.block.args[0])
        return sum(
            any(name in parameters(row) for row in (access.subscripts or [])[:-1])
            for access in self.accesses
            if access.domain.loops == self.loops
        )
