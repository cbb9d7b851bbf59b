"""Keeping a part of an array in a loop-carried value, instead of moving it in each iteration.

The part is read once before the loop and written once after it. In between, each read of it gives
the value that was last written. That is right if nothing else in the loop touches the part.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects import arith, scf, vector
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.dominance import outside_uses
from xdsl_ext.analysis.effects import ALLOC, READ, Effect, is_dead, is_movable, is_speculatable
from xdsl_ext.analysis.indices import at_most
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.subsets import Subset, subset_of, transfer_of
from xdsl_ext.dialects.interfaces import SequentialLoop, ShapeQuery, is_buffer, lookup
from xdsl_ext.rewrites.canonicalization.loops import erase_iter_args
from xdsl_ext.rewrites.canonicalization.transfers import padded, read_of_write
from xdsl_ext.rewrites.loops.counted import carry_more
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.vectors import VectorBuilder, is_poison


@dataclass(frozen=True)
class _Group:
    """The ops in a loop that move the same part of an array, in the order of their effect."""

    members: Sequence[Subset]
    slot: int | None = None
    """Which of the loop's carried values the array is; None for a memref."""
    noalias: Collection[SSAValue] = ()

    @property
    def reads(self) -> list[Subset]:
        return [member for member in self.members if not member.is_insertion]

    @property
    def writes(self) -> list[Subset]:
        return [member for member in self.members if member.is_insertion]

    @property
    def operands(self) -> list[SSAValue]:
        """What the ops outside the loop need, but for the part and a carried array."""
        return [
            operand
            for each in (*self.reads[:1], *self.writes[:1])
            for operand in each.op.operands[each.is_insertion + (self.slot is not None) :]
        ]

    @property
    def is_uniform(self) -> bool:
        """Whether all reads give the same in the lanes that the transfers leave out."""
        first = self.members[0]
        if first.is_exact:
            return True
        paddings = {
            op.padding for each in self.reads if isinstance(op := each.op, vector.TransferReadOp)
        }
        return len(paddings) == 1 or all(map(is_poison, paddings))


@dataclass(frozen=True)
class Hoisting:
    loop: Loop
    groups: Sequence[_Group]
    invariants: Sequence[Operation]
    """The ops of the body that compute where the parts are, and that leave with them."""
    needs_guard: bool

    def apply(self, rewriter: PatternRewriter) -> Operation:
        """Returns the loop, which is a new op if it carries other values."""
        loop, body = self.loop, self.loop.body
        if self.needs_guard:
            _guard(loop, rewriter)
        for op in self.invariants:
            _move(op, InsertPoint.before(loop.op), rewriter)
        for group in self.groups:
            mark_noalias(group.noalias, rewriter)
            first, *others = group.reads
            if group.slot is not None:
                first.op.operands[0] = loop.inits[group.slot]
            _move(first.op, InsertPoint.before(loop.op), rewriter)
            for read in () if group.writes else others:
                rewriter.replace(read.op, (), [first.part])
        if not (updated := [group for group in self.groups if group.writes]):
            return loop.op
        loop = carry_more(loop, [group.reads[0].part for group in updated], rewriter)
        for slot, group in enumerate(updated, len(loop.carried) - len(updated)):
            _forward(group, loop, slot, rewriter)
        slots = sorted({group.slot for group in updated if group.slot is not None})
        if unchanged := [n for n in slots if loop.terminator.operands[n] is loop.carried[n]]:
            for slot in unchanged:
                rewriter.replace_all_uses_with(loop.op.results[slot], loop.inits[slot])
            erase_iter_args(loop.op, unchanged, rewriter)
        _skip_round_trips(updated, rewriter)
        return cast(Operation, body.parent_op())


def _move(op: Operation, point: InsertPoint, rewriter: PatternRewriter) -> None:
    op.detach()
    rewriter.insert(op, point)


def _forward(group: _Group, loop: Loop, slot: int, rewriter: PatternRewriter) -> None:
    """Hand the part from each member to the next, and leave one write, after the loop."""
    current: SSAValue = loop.carried[slot]
    read, write = group.reads[0].op, group.writes[0].op
    for member in group.members:
        if member.op is read:
            rewriter.replace_uses_with_if(
                member.part, current, lambda u: u.operation is not loop.op
            )
        elif not member.is_insertion:
            rewriter.replace(member.op, (), [current])
        else:
            current = member.part
            if isinstance(read, vector.TransferReadOp):
                current = padded(VectorBuilder.before(member.op, rewriter), member, read.padding)
            for result in member.op.results:
                rewriter.replace_all_uses_with(result, member.array)
            if member.op is not write:
                rewriter.erase(member.op)
    loop.terminator.operands[slot] = current
    write.operands[0] = loop.op.results[slot]
    if group.slot is not None:
        rewriter.replace_all_uses_with(loop.op.results[group.slot], write.results[0])
        write.operands[1] = loop.op.results[group.slot]
    _move(write, InsertPoint.after(loop.op), rewriter)


def _skip_round_trips(groups: Sequence[_Group], rewriter: PatternRewriter) -> None:
    """A vector goes to and from the loop directly, not through a tensor that only passes it on."""
    writes = [group.writes[0].op for group in groups]
    later = (use.operation for write in writes for result in write.results for use in result.uses)
    for op in [*(group.reads[0].op for group in groups), *later]:
        if isinstance(op, vector.TransferReadOp):
            read_of_write(op, rewriter)
    for write in writes:
        while isinstance(write, vector.TransferWriteOp) and write.parent and is_dead(write):
            dead, write = write, write.source.owner
            rewriter.erase(dead)


def _guard(loop: Loop, rewriter: PatternRewriter) -> None:
    """Put an `scf.for` under the condition that it runs."""
    op, builder = loop.op, VectorBuilder.before(loop.op, rewriter)
    assert isinstance(op, scf.ForOp)
    runs, then = builder.build(arith.CmpiOp(op.lb, op.ub, "slt")), Block()
    otherwise = Region(Block([scf.YieldOp(*loop.inits)]) if op.results else ())
    branch = builder.insert(scf.IfOp(runs, op.result_types, Region(then), otherwise))
    for old, new in zip(op.results, branch.results):
        rewriter.replace_all_uses_with(old, new)
    op.detach()
    rewriter.insert([op, scf.YieldOp(*op.results)], InsertPoint.at_end(then))


def plan_subset_hoisting(op: Operation) -> Hoisting | None:
    """For the tensors that a loop carries. None if there is nothing to hoist."""
    if (loop := _sequential(op)) is None:
        return None
    groups: list[_Group] = []
    for slot, argument in enumerate(loop.carried):
        if isinstance(argument.type, TensorType) and (subsets := _subsets_of(loop, slot)):
            for members in _group_by_subset(loop, subsets):
                others = (subset for subset in subsets if subset not in members)
                group = _Group(members, slot)
                if group.writes and all(other.is_disjoint(members[0]) for other in others):
                    groups.append(group)
    return _plan(loop, groups, may_guard=True)


def plan_transfer_hoisting(op: Operation, *, may_guard: bool = True) -> Hoisting | None:
    """For the vector transfers on memrefs in a loop. None if there is nothing to hoist."""
    if (loop := _sequential(op)) is None:
        return None
    transfers = {inner: transfer for inner in op.walk() if (transfer := transfer_of(inner))}
    by_buffer: dict[SSAValue, list[Subset]] = defaultdict(list)
    for transfer in transfers.values():
        if is_buffer(transfer.array):
            by_buffer[transfer.array].append(transfer)
    memory = MemoryAnalysis(op)
    effects = [effect for effect in memory.effects(op) if effect.kind is not ALLOC]

    def is_disjoint_from(subset: Subset, effect: Effect) -> bool:
        if effect.target is subset.array and (other := transfers.get(effect.op)):
            return other.is_disjoint(subset) and memory.assume_injective(subset.array)
        return memory.assume_disjoint(effect.target, subset.array)

    groups: list[_Group] = []
    for members in (
        members for each in by_buffer.values() for members in _group_by_subset(loop, each)
    ):
        memory.assumed, own = set(), {member.op for member in members}
        first, is_written = members[0], any(member.is_insertion for member in members)
        others = (e for e in effects if e.op not in own and (is_written or e.kind is not READ))
        if all(is_disjoint_from(first, effect) for effect in others) and (
            not is_written or memory.assume_injective(first.array)
        ):
            groups.append(_Group(members, noalias=memory.assumed))
    return _plan(loop, groups, may_guard)


def _sequential(op: Operation | Block) -> Loop | None:
    return Loop.of(op) if lookup(op, SequentialLoop) else None


def _group_by_subset(loop: Loop, subsets: Iterable[Subset]) -> Iterable[list[Subset]]:
    """The subsets that each iteration moves once, in groups with the same part."""
    groups: dict[object, list[Subset]] = defaultdict(list)
    for subset in subsets:
        if subset.op.parent is loop.body:
            groups[subset.key].append(subset)
    return groups.values()


def _subsets_of(loop: Loop, slot: int) -> list[Subset] | None:
    """All uses of a carried tensor, if they update it part by part from the argument to the yield.

    The extractions from one version of the tensor come before the insertion that gives the next.
    """
    found: list[Subset] = []
    version: SSAValue = loop.carried[slot]
    while True:
        updates: list[tuple[list[Subset], SSAValue | None]] = []
        for use in version.uses:
            user, subset = use.operation, subset_of(use.operation)
            if subset and use.index == subset.is_insertion:
                if subset.is_insertion:
                    updates.append(([subset], user.results[0]))
                else:
                    found.append(subset)
            elif user is loop.terminator and use.index == slot:
                updates.append(([], None))
            elif inner := _sequential(user):
                position = use.index - inner.first_init
                if (nested := _subsets_of(inner, position)) is None:
                    return None
                updates.append((nested, user.results[position]))
            elif not lookup(user, ShapeQuery):
                return None
        if len(updates) != 1:
            return None
        subsets, following = updates[0]
        found += subsets
        if following is None:
            return found
        version = following


def _plan(loop: Loop, candidates: Iterable[_Group], may_guard: bool) -> Hoisting | None:
    invariant: dict[Operation, list[Operation]] = {}

    def producers(values: Iterable[SSAValue]) -> list[Operation] | None:
        """The ops of the body that give these values; None if one may vary."""
        found: dict[Operation, None] = {}
        for owner in (value.owner for value in values):
            if loop.op.is_ancestor(owner):
                if not isinstance(owner, Operation) or owner not in invariant:
                    return None
                found |= dict.fromkeys([*invariant[owner], owner])
        return list(found)

    for op in loop.body.ops:
        if is_movable(op) and (needs := producers(v for _, v in outside_uses(op))) is not None:
            invariant[op] = needs
    runs = all(at_most(range.lower + 1, range.upper) for range in loop.ranges)
    groups: list[_Group] = []
    moved: set[Operation] = set()
    needs_guard = False
    for group in candidates:
        if not group.reads or not group.is_uniform or (ops := producers(group.operands)) is None:
            continue
        # Were the loop not to run, the moved ops must neither trap nor touch memory.
        is_total = group.slot is not None and group.members[0].is_within(loop.inits[group.slot])
        if not (runs or (is_total and all(map(is_speculatable, ops)))):
            if not (may_guard and isinstance(loop.op, scf.ForOp)):
                continue
            needs_guard = True
        groups.append(group)
        moved.update(ops)
    invariants = [op for op in invariant if op in moved]
    return Hoisting(loop, groups, invariants, needs_guard) if groups else None
