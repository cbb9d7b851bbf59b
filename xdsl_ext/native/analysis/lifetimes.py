"""Which buffers live within one block or region, and which may be used after they are freed."""

from collections.abc import Iterator
from itertools import chain

from xdsl.dialects import func, memref
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import IsTerminator

from xdsl_ext.analysis.aliasing import base
from xdsl_ext.analysis.dominance import precedes
from xdsl_ext.analysis.effects import FREE, declared_effects
from xdsl_ext.dialects.func import CallIndirectOp
from xdsl_ext.dialects.interfaces import is_buffer


def is_allocation(buffer: SSAValue) -> bool:
    return isinstance(buffer.owner, memref.AllocOp | memref.AllocaOp)


class Lifetimes:
    def __init__(self, module: Operation) -> None:
        self._frees: dict[SSAValue, list[Operation]] = {}
        allocations: list[SSAValue] = []
        for op in module.walk():
            allocations += filter(is_allocation, op.results)
            for effect in declared_effects(op) or ():
                if effect.kind is FREE and effect.target is not None:
                    self._frees.setdefault(base(effect.target), []).append(op)
        self._frees_blindly = not all(map(is_allocation, self._frees))
        """Whether an op frees a buffer that it knows by another name than its allocation's."""
        self.scopes = {each: scope for each in allocations if (scope := _scope(each))}
        """For each allocation that is not handed on, the block or region that holds its uses."""
        self.local = set(filter(self._is_local, self.scopes))
        """Those of them that are freed at one known op after all their uses, or by none."""
        self._frees_others = not self._frees.keys() <= self.local

    def is_freed(self, allocation: SSAValue) -> bool:
        return allocation in self._frees

    def may_be_dead(self, buffer: SSAValue) -> bool:
        root = base(buffer)
        if is_allocation(root):
            return root not in self.local and (self._frees_blindly or root in self._frees)
        return self._frees_others

    def _is_local(self, allocation: SSAValue) -> bool:
        frees, scope = self._frees.get(allocation, []), self.scopes[allocation]
        users = set(_users(allocation)).difference(frees)
        if self._frees_blindly and any(map(_may_free, users)):
            return False
        match frees:
            case [memref.DeallocOp() as free] if isinstance(scope, Block) and free.parent is scope:
                peers = map(scope.find_ancestor_op_in_block, users)
                return all(peer and precedes(peer, free) for peer in peers)
            case _:
                return not frees


def _scope(allocation: SSAValue) -> Block | Region | None:
    """Its block, or else the region that this block starts, which runs the allocation once."""
    home = allocation.owner.parent
    assert isinstance(home, Block)
    users = set(_users(allocation))
    if any(user.has_trait(IsTerminator) and user.parent_region() is home.parent for user in users):
        return None
    if all(map(home.is_ancestor, users)):
        return home
    return home.parent if home.prev_block is None else None


def _may_free(op: Operation) -> bool:
    effects = declared_effects(op) or ()
    return isinstance(op, func.CallOp | CallIndirectOp) or any(e.kind is FREE for e in effects)


def _defined_by(op: Operation) -> Iterator[SSAValue]:
    blocks = (block for region in op.regions for block in region.blocks)
    return chain(op.results, *(block.args for block in blocks))


def _users(buffer: SSAValue) -> Iterator[Operation]:
    """The ops that use a buffer or any other that an op may have made of it."""
    assert isinstance(buffer.owner, Operation)
    seen, pending, home = {buffer}, [buffer], buffer.owner.parent_region()
    while pending:
        for use in pending.pop().uses:
            yield (user := use.operation)
            receivers = [user]
            if user.has_trait(IsTerminator) and user.parent_region() is not home:
                receivers.append(user.parent_op() or user)
            for value in chain.from_iterable(map(_defined_by, receivers)):
                if is_buffer(value) and value not in seen:
                    seen.add(value)
                    pending.append(value)
