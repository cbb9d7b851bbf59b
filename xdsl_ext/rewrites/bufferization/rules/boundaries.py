"""Where tensors meet memrefs: the conversions, and the ops that keep their tensors."""

from __future__ import annotations

from bisect import bisect_right
from typing import TYPE_CHECKING, Any, cast

from xdsl.dialects import bufferization, func, memref
from xdsl.dialects.builtin import UnitAttr, UnregisteredOp
from xdsl.ir import Attribute, Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.traits import IsTerminator

from xdsl_ext.analysis.effects import FREE, declared_effects
from xdsl_ext.diagnostics import name_of
from xdsl_ext.dialects.interfaces import LoopLike, is_buffer, lookup
from xdsl_ext.rewrites.bufferization.buffers import Buffer, Steps
from xdsl_ext.rewrites.bufferization.emitter import Emitter
from xdsl_ext.rewrites.bufferization.layouts import (
    BufferType,
    can_cast,
    dense_type,
    has_tensors,
    is_dense,
    is_strided,
    is_tensor,
)
from xdsl_ext.rewrites.bufferization.liveness import (
    Hint,
    Liveness,
    ancestor_in,
    home,
    tensor_operands,
)
from xdsl_ext.rewrites.bufferization.planner import Planner, Runs
from xdsl_ext.rewrites.bufferization.rule import Rule, rule
from xdsl_ext.rewrites.bufferization.rules.branches import BORROWED, Exit, exits
from xdsl_ext.rewrites.refusal import Refusal

if TYPE_CHECKING:
    from xdsl_ext.rewrites.bufferization.program import Program

ALIASES = 64
"""How many views of a tensor are followed, so that planning takes linear time."""


def to_buffer(emitter: Emitter, tensor: SSAValue, read_only: bool = True) -> SSAValue:
    op = bufferization.ToBufferOp.create(
        operands=[tensor],
        result_types=[dense_type(tensor.type)],
        properties={"read_only": UnitAttr()} if read_only else {},
    )
    return emitter.value(op, optional=True)


def to_tensor(emitter: Emitter, buffer: SSAValue, type: Attribute) -> SSAValue:
    op = bufferization.ToTensorOp.create(
        operands=[buffer], result_types=[type], properties={"restrict": UnitAttr()}
    )
    return emitter.value(op)


class Opaque(Rule[Operation]):
    """An op that keeps its tensors. Whoever bufferises it later may make a result any operand."""

    def plan(self, planner: Planner) -> None:
        views = [planner.views[value] for value in tensor_operands(self.op)]
        memory = frozenset[Buffer]().union(*(view.buffer.memory for view in views))
        # What it borrows is the memory itself, not the chain of results that led here.
        memory = frozenset(buffer for buffer in memory if buffer.writable_in or buffer.owner)
        self.after: Steps = []
        for result in filter(is_tensor, self.op.results):
            view = planner.root(result, Buffer(borrows=memory))
            if len(memory) > BORROWED:
                with planner.at(self.op, self.after):
                    planner.bind(result, planner.clone(result, view))

    def rewrite(self, emitter: Emitter) -> None:
        op = self.op
        buffers = {value: emitter.buffer(value) for value in tensor_operands(op)}
        tensors = {value: to_tensor(emitter, b, value.type) for value, b in buffers.items()}
        op.operands = [tensors.get(value, value) for value in op.operands]
        with emitter.at(InsertPoint.after(op)):
            results = {r: to_buffer(emitter, r) for r in op.results if is_tensor(r)}
            for result, buffer in results.items():
                emitter.define(result, buffer)
            emitter.steps(self.after)
        for value, buffer in buffers.items():
            for alias in (tensors[value], *results.values()):
                emitter.ownership.add_alias(buffer, alias)


class Enclosing(Rule[Operation]):
    """An op that has no tensors itself, while the ops in its regions do."""

    def analyse(self, liveness: Liveness) -> None:
        for region in reversed(self.op.regions):
            arguments = region.blocks[0].args if region.blocks else ()
            if any(map(is_tensor, arguments)) or exits(liveness, region):
                raise _unknown(self.op)
            liveness.region(region)

    def plan(self, planner: Planner) -> None:
        loop = lookup(self.op, LoopLike)
        for region in self.op.regions:
            planner.region(region, Runs.IN_PARALLEL if loop and loop.is_parallel else Runs.APART)

    def rewrite(self, emitter: Emitter) -> None:
        for region in self.op.regions:
            emitter.region(region)


def _unknown(op: Operation) -> Refusal:
    return Refusal(op, f"op was not bufferized: there is no rule for '{name_of(op)}' on tensors")


def fallback(op: Operation, program: Program) -> Rule[Any]:
    """The rule of an op for which none is registered."""
    if not has_tensors(op) and not isinstance(op, UnregisteredOp):
        return Enclosing(op, program)
    is_terminator = op.has_trait(IsTerminator, value_if_unregistered=False)
    if is_terminator and not op.successors and not op.regions:
        return Exit(op, program)
    nested = (inner for region in op.regions for inner in region.walk())
    if not program.options.allow_unknown_ops or not op.next_op or any(map(has_tensors, nested)):
        raise _unknown(op)
    return Opaque(op, program)


def lives_across_a_write(tensor: SSAValue, liveness: Liveness) -> bool:
    """Whether a memref of the program may change before the last use of a tensor or its views."""
    block = home(tensor)
    assert block is not None
    first = last = liveness.start[tensor.op] if isinstance(tensor, OpResult) else 0
    tensors, pending = {tensor}, [tensor]
    while pending:
        for use in pending.pop().uses:
            user = ancestor_in(block.parent, use.operation)
            is_left = user is block.last_op and not isinstance(user, func.ReturnOp)
            if user.parent is not block or is_left or len(tensors) > ALIASES:
                return True
            last = max(last, liveness.start[user])
            for result in user.results:
                write = liveness.writes.get(result)
                if is_tensor(result) and result not in tensors and (not write or write.source):
                    tensors.add(result)
                    pending.append(result)
    writers = liveness.memory_writers(block)
    return bisect_right(writers, first) < bisect_right(writers, last)


@rule(bufferization.ToTensorOp)
class ToTensor(Rule[bufferization.ToTensorOp]):
    """A tensor is a value: it is read from the memref only if no memory changes while it lives."""

    def plan(self, planner: Planner) -> None:
        tensor, type = self.op.tensor, cast(BufferType, self.op.memref.type)
        view = planner.root(tensor, Buffer(), type)
        if is_strided(type) and not lives_across_a_write(tensor, planner.liveness):
            planner.bind(tensor, planner.cast(view, tensor))
        else:
            planner.bind(tensor, planner.clone(tensor, view, planner.liveness.target(tensor)))

    def rewrite(self, emitter: Emitter) -> None:
        emitter.replace(self.op)

    def prepare(self, emitter: Emitter) -> None:
        emitter.define(self.op.tensor, self.op.memref)


@rule(bufferization.ToBufferOp)
class ToBuffer(Rule[bufferization.ToBufferOp]):
    """The memref is the program's to write, so no live tensor stays in it.

    It is freed after its last use, unless it escapes: then it is the program's to free.
    """

    def analyse(self, liveness: Liveness) -> None:
        super().analyse(liveness)
        liveness.prefer(self.op, self.op.tensor, Hint.OWNED)

    def plan(self, planner: Planner) -> None:
        op, region = self.op, self.op.parent_region()
        view, type = planner.views[op.tensor], cast(BufferType, op.memref.type)
        self.aliases = _aliases(op.memref)
        if not can_cast(dense_type(op.tensor.type), type):
            raise Refusal(op, f"cannot bufferize '{op.name}' to the layout of '{type}'")
        if op.read_only and view.buffer.is_constant and is_dense(view.type) and self.aliases:
            self.view = view
        elif region is not None and len(region.blocks) == 1:
            (self.view,) = planner.hand_over([(op.tensor, view)], planner.used_later([view]))
        else:
            self.view = planner.clone(op.tensor, view)
            self.view.buffer.is_handed_over = True

    def rewrite(self, emitter: Emitter) -> None:
        buffer = emitter.memrefs[self.view] if self.aliases else emitter.abandon(self.view)
        for alias in self.aliases or ():
            emitter.ownership.add_alias(buffer, alias)
        emitter.replace(self.op, emitter.cast(buffer, self.op.memref.type))


def _aliases(buffer: OpResult) -> list[SSAValue] | None:
    """The memrefs that may be this one. None if it leaves its region, or the program frees it."""
    aliases: list[SSAValue] = [buffer]
    seen = set(aliases)
    for alias in aliases:
        for user in (use.operation for use in alias.uses):
            is_stored = isinstance(user, memref.StoreOp) and user.value is alias
            is_freed = any(effect.kind is FREE for effect in declared_effects(user) or ())
            is_exposed = isinstance(user, memref.ExtractAlignedPointerAsIndexOp)
            is_left = user.next_op is None and user.parent_region() is buffer.op.parent_region()
            if is_stored or is_freed or is_exposed or is_left:
                return None
            receiver = user if user.next_op else user.parent_op() or user
            blocks = (block for region in receiver.regions for block in region.blocks)
            values = *receiver.results, *(value for block in blocks for value in block.args)
            aliases += (value for value in values if is_buffer(value) and value not in seen)
            seen.update(values)
    return aliases
