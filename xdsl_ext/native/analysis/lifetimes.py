"""Which buffers live within one block, and which may be used after they are freed."""

from collections.abc import Iterator
from itertools import chain

from xdsl.dialects import func, memref
from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsTerminator

from xdsl_ext.analysis.aliasing import base
from xdsl_ext.analysis.effects import FREE, declared_effects
from xdsl_ext.analysis.position import precedes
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
        self.local = set(filter(self._is_local, allocations))
        """The allocations that no op can reach after their `dealloc`, or after their block."""
        self._frees_others = not self._frees.keys() <= self.local

    def is_freed(self, allocation: SSAValue) -> bool:
        return allocation in self._frees

    def may_be_dead(self, buffer: SSAValue) -> bool:
        root = base(buffer)
        if is_allocation(root):
            return root not in self.local and (self._frees_blindly or root in self._frees)
        return self._frees_others

    def _is_local(self, allocation: SSAValue) -> bool:
        op = allocation.owner
        assert isinstance(op, Operation) and op.parent is not None
        frees = self._frees.get(allocation, [])
        if len(frees) > 1 or not all(isinstance(each, memref.DeallocOp) for each in frees):
            return False
        if any(each.parent is not op.parent for each in frees):
            return False
        peers = set[Operation]()
        for user in _users(allocation):
            peer = op.parent.find_ancestor_op_in_block(user)
            if peer is None or peer.has_trait(IsTerminator):
                return False
            if self._frees_blindly and user not in frees and _may_free(user):
                return False
            peers.add(peer)
        return all(precedes(peer, free) for free in frees for peer in peers - {free})


def _may_free(op: Operation) -> bool:
    effects = declared_effects(op) or ()
    return isinstance(op, func.CallOp | CallIndirectOp) or any(e.kind is FREE for e in effects)


def _users(buffer: SSAValue) -> Iterator[Operation]:
    """The ops that use a buffer or any other that an op may have made of it."""
    assert isinstance(buffer.owner, Operation)
    seen, pending = {buffer}, [buffer]
    while pending:
        for use in pending.pop().uses:
            yield (user := use.operation)
            if user.has_trait(IsTerminator) and user.parent is not buffer.owner.parent:
                user = user.parent_op() or user
            blocks = (block for region in user.regions for block in region.blocks)
            for value in chain(user.results, *(block.args for block in blocks)):
                if is_buffer(value) and value not in seen:
                    seen.add(value)
                    pending.append(value)
