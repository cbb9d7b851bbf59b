"""Freeing each buffer that a function owns, on every path, as soon as it is dead.

A buffer has one owner at a time: it passes to another region or function only as a whole, and for
certain. So no flag has to say at run time who frees it.
"""

from collections import defaultdict
from collections.abc import Iterator

from xdsl.dialects import cf, memref
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xdsl_ext.diagnostics import location_of
from xdsl_ext.dialects.interfaces import view_source
from xdsl_ext.rewrites.bufferization.layouts import dense_type
from xdsl_ext.rewrites.bufferization.liveness import ancestor_in, home, live_in_blocks, successors


class Ownership:
    def __init__(self) -> None:
        self._owned: dict[SSAValue, set[Block]] = {}
        """With the blocks that hand each one over."""
        self._aliases = defaultdict[SSAValue, list[SSAValue]](list)
        self._positions: dict[Operation, int] = {}

    def own(self, buffer: SSAValue) -> None:
        self._owned[buffer] = set()

    def disown(self, buffer: SSAValue) -> None:
        self._owned.pop(buffer, None)

    def give(self, buffer: SSAValue, block: Block) -> None:
        self._owned[buffer].add(block)

    def add_alias(self, buffer: SSAValue, alias: SSAValue) -> None:
        """Keep a buffer for as long as a value is used that is not a view of it, but may be it."""
        self._aliases[buffer].append(alias)

    def insert_deallocations(self) -> None:
        for buffer, given in self._owned.items():
            for point in list(self._ends(buffer, given)):
                for op in _freeing(buffer):
                    op.location = location_of(buffer)
                    Rewriter.insert_op(op, point)

    def _ends(self, buffer: SSAValue, given: set[Block]) -> Iterator[InsertPoint]:
        """Where the life of a buffer ends in its owner's hands."""
        definition = home(buffer)
        assert definition is not None
        users = defaultdict[Block | None, list[Operation]](list)
        for user in self.users(buffer):
            ancestor = ancestor_in(definition.parent, user)
            users[ancestor.parent].append(ancestor)
        live = live_in_blocks(definition, filter(None, users))
        blocks = [definition]
        if live and definition.parent:
            blocks += (block for block in definition.parent.blocks if block in live)
        for block in blocks:
            if not live.isdisjoint(following := list(successors(block))):
                yield from (_on_edge(block, n) for n, b in enumerate(following) if b not in live)
            elif block in given:
                continue
            elif users[block]:
                yield InsertPoint.after(max(users[block], key=self._position))
            elif isinstance(buffer.owner, Operation):
                yield InsertPoint.after(buffer.owner)
            else:
                yield InsertPoint.at_start(block)

    def users(self, buffer: SSAValue) -> Iterator[Operation]:
        """The ops that use a buffer under any name."""
        names, seen = [buffer], {buffer}
        for name in names:
            aliases = list(self._aliases.get(name, ()))
            for user in (use.operation for use in name.uses):
                yield user
                aliases += (result for result in user.results if view_source(result) is name)
            names += (alias for alias in aliases if alias not in seen)
            seen.update(aliases)

    def _position(self, op: Operation) -> int:
        if op not in self._positions and op.parent:
            self._positions.update((each, n) for n, each in enumerate(op.parent.ops))
        return self._positions[op]


def _freeing(buffer: SSAValue) -> list[Operation]:
    if buffer.type == (plain := dense_type(buffer.type)):
        return [memref.DeallocOp.get(buffer)]
    # MLIR lowers an allocation in any memory space, but a deallocation only in the default one.
    cast = memref.MemorySpaceCastOp.create(operands=[buffer], result_types=[plain])
    return [cast, memref.DeallocOp.get(cast)]


def _on_edge(block: Block, number: int) -> InsertPoint:
    """A point that is passed exactly when `block` branches to its successor of this number."""
    branch, region = block.last_op, block.parent
    assert branch is not None and region is not None
    successor = branch.successors[number]
    if len(successor.predecessors()) > 1:
        edge = Block(arg_types=successor.arg_types)
        edge.add_op(jump := cf.BranchOp(successor, *edge.args))
        jump.location = branch.location
        region.insert_block_after(edge, block)
        branch.successors[number] = successor = edge
    return InsertPoint.at_start(successor)
