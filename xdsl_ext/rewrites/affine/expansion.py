"""Scalar expansion: a scalar that each iteration starts anew gets an element for each iteration.

One cell for all would order the iterations, and a carried value hides the loop in a statement.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

from xdsl.dialects import affine, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Index, evaluate, maximum
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.polyhedral.expressions import bounding_box
from xdsl_ext.analysis.polyhedral.indexing import Indexing
from xdsl_ext.dialects.interfaces import is_buffer
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.affine.instances import is_number
from xdsl_ext.rewrites.affine.maps import applied_map
from xdsl_ext.rewrites.affine.reordering import refusing
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.loops.counted import with_inits
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.vectors import element_of

_SPARE = 4
"""A new buffer may have this many times the elements of the largest that the nest touches."""


@dataclass(frozen=True)
class _Cells:
    """An element for each run of a block."""

    sizes: Sequence[Index]
    subscripts: Sequence[Index]

    def allocate(self, like: SSAValue, nest: Operation, rewriter: PatternRewriter) -> SSAValue:
        builder = IndexBuilder.before(nest, rewriter)
        shape = [DYNAMIC_INDEX if size.terms else size.constant for size in self.sizes]
        dynamic = [builder.value(size) for size in self.sizes if size.terms]
        op = builder.insert(
            memref.AllocOp.get(element_of(like), None, shape, dynamic), like.name_hint
        )
        builder.at(InsertPoint.after(nest)).insert(memref.DeallocOp.get(op))
        return op.memref

    def load(self, buffer: SSAValue, before: Operation, rewriter: PatternRewriter) -> SSAValue:
        builder = IndexBuilder.before(before, rewriter)
        return builder.insert(affine.LoadOp(buffer, *applied_map(self.subscripts, builder))).result

    def store(
        self, buffer: SSAValue, value: SSAValue, before: Operation, rewriter: PatternRewriter
    ) -> None:
        builder = IndexBuilder.before(before, rewriter)
        builder.insert(affine.StoreOp(value, buffer, *applied_map(self.subscripts, builder)))


@dataclass(frozen=True)
class Expansion:
    nest: Operation
    scalars: Sequence[tuple[SSAValue, Block, _Cells]]
    """Each buffer of rank 0, with a block in which it starts anew."""
    carrying: Sequence[tuple[affine.ForOp, _Cells]]

    def apply(self, rewriter: PatternRewriter) -> None:
        for scalar, block, cells in self.scalars:
            buffer = cells.allocate(scalar, self.nest, rewriter)
            for op in [op for op in _users(scalar) if block.is_ancestor(op)]:
                if isinstance(op, affine.LoadOp):
                    rewriter.replace(op, (), [cells.load(buffer, op, rewriter)])
                elif isinstance(op, affine.StoreOp):
                    cells.store(buffer, op.value, op, rewriter)
                    rewriter.erase(op)
        for scalar in dict.fromkeys(scalar for scalar, _, _ in self.scalars):
            if not any(user.results for user in _users(scalar)):
                for op in (*_users(scalar), scalar.owner):
                    assert isinstance(op, Operation)
                    rewriter.erase(op)
        for loop, cells in self.carrying:
            self._through_memory(loop, cells, rewriter)

    def _through_memory(self, loop: affine.ForOp, cells: _Cells, rewriter: PatternRewriter) -> None:
        body = loop.body.block
        assert body.first_op is not None and body.last_op is not None
        end, carried = body.last_op, body.args[1:]
        buffers = [cells.allocate(value, self.nest, rewriter) for value in carried]
        for buffer, init, value, result in zip(buffers, loop.inits, carried, loop.results):
            cells.store(buffer, init, loop, rewriter)
            rewriter.replace_all_uses_with(value, cells.load(buffer, body.first_op, rewriter))
            for use in list(result.uses):
                use.operation.operands[use.index] = cells.load(buffer, use.operation, rewriter)
        for buffer, value in zip(buffers, end.operands):
            cells.store(buffer, value, end, rewriter)
        rewriter.replace(end, affine.YieldOp.get())
        for value in reversed(carried):
            rewriter.erase_block_argument(value)
        IndexBuilder.before(loop, rewriter).insert(with_inits(Loop(loop), (), rewriter).op)
        rewriter.erase(loop)


def plan_expansion(nest: Operation) -> Expansion:
    if not isinstance(nest, affine.ForOp) or nest.results or nest.parent is None:
        raise Refusal(nest, "expected an 'affine.for' that carries no values")
    buffers = dict.fromkeys(x for op in nest.walk() for x in op.operands if is_buffer(x))
    cells = partial(_cells, Indexing(nest.parent), [*map(shape_of, buffers)])
    with refusing(nest):
        scalars = [
            (buffer, block, found)
            for buffer in buffers
            for block in _fresh_starts(buffer)
            if nest.is_ancestor(block) and (found := cells(block))
        ]
        carrying = [
            (op, found)
            for op in nest.walk(region_first=True)
            if isinstance(op, affine.ForOp) and op.results and all(map(is_number, op.result_types))
            if op.parent and (found := cells(op.parent))
        ]
    if not scalars and not carrying:
        raise Refusal(
            nest, "no scalar starts anew in each iteration of affine loops, or they are too many"
        )
    return Expansion(nest, scalars, carrying)


def _users(value: SSAValue) -> list[Operation]:
    return [*dict.fromkeys(use.operation for use in value.uses)]


def _fresh_starts(buffer: SSAValue) -> list[Block]:
    """The outermost bodies of loops that first store to a scalar, if those hold all its loads."""
    if not isinstance(owner := buffer.owner, memref.AllocOp | memref.AllocaOp) or shape_of(buffer):
        return []
    users = set(_users(buffer))
    if owner.parent is None or not all(
        isinstance(op, affine.LoadOp | affine.StoreOp | memref.DeallocOp) and op.memref is buffer
        for op in users
    ):
        return []
    touching = {around for user in users for around in _up_to(user, owner.parent)}

    def visit(block: Block) -> Iterator[Block | None]:
        ops = [op for op in block.ops if op in touching]
        if (
            ops
            and isinstance(ops[0], affine.StoreOp)
            and isinstance(block.parent_op(), affine.ForOp)
        ):
            yield block
            return
        for op in ops:
            yield from [None] * isinstance(op, affine.LoadOp)
            yield from (x for region in op.regions for inner in region.blocks for x in visit(inner))

    found = list(visit(owner.parent))
    is_local = all(map(owner.parent.is_ancestor, users))
    return [*filter(None, found)] if is_local and None not in found else []


def _up_to(op: Operation | None, block: Block) -> Iterator[Operation]:
    while op is not None:
        yield op
        op = None if op.parent is block else op.parent_op()


def _cells(indexing: Indexing, shapes: Sequence[Sequence[int]], block: Block) -> _Cells | None:
    """None unless the block's runs fill about as much as a buffer that is there already."""
    points, loops, is_exact = indexing.domain(block)
    if not is_exact or len(loops) > max(map(len, shapes), default=0):
        return None
    if (box := bounding_box(indexing.unbind(points, loops))) is None:
        return None
    symbols = [*map(Index.of, indexing.values)]
    ends = [[evaluate(end, (), symbols) for end in side] for side in box]
    sizes = [maximum(last - first + 1, Index(0)) for first, last in ends]
    if all(min(shape, default=0) >= 0 for shape in shapes) and (
        prod(size.static or 1 for size in sizes) > _SPARE * max(map(prod, shapes))
    ):
        return None
    counters = (Index.of(loop.body.block.args[0]) for loop in loops)
    return _Cells(sizes, [counter - first for counter, (first, _) in zip(counters, ends)])
