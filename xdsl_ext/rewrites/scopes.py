"""Wrapping ops in an `scf.scope`, and dissolving one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cmp_to_key

from xdsl.dialects import affine, scf
from xdsl.ir import Block, Operation, Region, SSAValue, Use
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.traits import IsolatedFromAbove, IsTerminator
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.analysis.affine_values import is_symbol_by_position, moves_with_affine_loop
from xdsl_ext.analysis.dominance import follows, is_visible, outside_uses, precedes
from xdsl_ext.analysis.effects import (
    Effect,
    belongs_to_parent,
    effects,
    has_fixed_body,
    is_movable,
    is_speculatable,
)
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.diagnostics import name_of
from xdsl_ext.dialects.interfaces import check_invariants
from xdsl_ext.dialects.scf import ScopeOp
from xdsl_ext.rewrites.cleanup.lower_affine import lower_ops
from xdsl_ext.rewrites.refusal import Refusal


@dataclass(frozen=True)
class Site:
    """The place just before or just after an op."""

    anchor: Operation
    after: bool

    def sees(self, value: SSAValue) -> bool:
        return (self.after and value.owner is self.anchor) or is_visible(value, self.anchor)

    def is_before(self, op: Operation) -> bool:
        return follows(op, self.anchor) or (not self.after and self.anchor.is_ancestor(op))

    def ops_until(self, op: Operation) -> Iterator[Operation]:
        """What lies between this place and another op of its block."""
        if op is self.anchor:
            return
        forwards = precedes(self.anchor, op)
        if forwards != self.after:
            yield self.anchor
        between = self.anchor
        while (between := between.next_op if forwards else between.prev_op) and between is not op:
            yield between


@dataclass(frozen=True)
class ScopePlan:
    """Ops that can be run, in this order, at one site."""

    ops: dict[Operation, int]
    """Each with its position in the order."""
    site: Site
    noalias: set[SSAValue] = field(default_factory=set[SSAValue])

    def holds(self, node: Operation | Block | None) -> bool:
        while node is not None and node not in self.ops:
            node = node.parent_op()
        return node is not None

    @property
    def live_ins(self) -> list[SSAValue]:
        used = (value for op in self.ops for _, value in outside_uses(op))
        return [value for value in dict.fromkeys(used) if value.owner not in self.ops]

    def uses_outside(self, value: SSAValue) -> list[Use]:
        return [use for use in value.uses if not self.holds(use.operation)]

    def apply(self, rewriter: PatternRewriter) -> tuple[ScopeOp, Callable[[], None]]:
        """Move the ops into a new scope.

        Also returns a function that puts them back, provided that the scope is as it was made.
        """
        inputs, anchor = self.live_ins, self.site.anchor
        outputs = [result for op in self.ops for result in op.results if self.uses_outside(result)]
        body = Block(arg_types=[value.type for value in inputs])
        scope = ScopeOp(inputs, [value.type for value in outputs], Region(body))
        scope.location = anchor.location
        rewriter.insert(
            scope, (InsertPoint.after if self.site.after else InsertPoint.before)(anchor)
        )
        for value, result in zip(outputs, scope.results, strict=True):
            rewriter.replace_uses_with_if(value, result, lambda use: not self.holds(use.operation))
        arguments = dict(zip(inputs, body.args, strict=True))
        origins: list[InsertPoint] = []
        for op in self.ops:
            origins.append(InsertPoint.after(op))
            op.detach()
            for user in op.walk():
                user.operands = [arguments.get(value, value) for value in user.operands]
            rewriter.insert(op, InsertPoint.at_end(body))
        rewriter.insert(scf.YieldOp(*outputs), InsertPoint.at_end(body)).location = anchor.location

        def undo() -> None:
            for value, argument in arguments.items():
                rewriter.replace_all_uses_with(argument, value)
            for op, origin in reversed(list(zip(self.ops, origins, strict=True))):
                op.detach()
                rewriter.insert(op, origin)
            rewriter.replace(scope, (), outputs)

        return scope, undo


def inline_scope(scope: ScopeOp, rewriter: PatternRewriter) -> None:
    """Put the ops of a scope in its place.

    All that a scope takes or defines is an affine symbol in it, but under a loop or a branch may
    not be one without it. An affine op that needs such a symbol is lowered.
    """
    body, outermost = scope.body.block, scope
    while (parent := outermost.parent_op()) and not parent.has_trait(IsolatedFromAbove):
        outermost = parent
    for argument, value in zip(body.args, scope.inputs, strict=True):
        rewriter.replace_all_uses_with(argument, value)
    terminator = body.last_op
    assert terminator is not None
    rewriter.inline_block(body, InsertPoint.before(scope))
    rewriter.replace(scope, (), terminator.operands)
    rewriter.erase(terminator)
    if outermost is not scope:
        lower_for_lack_of_symbols(list(outermost.walk()), rewriter)


def lower_for_lack_of_symbols(ops: Sequence[Operation], rewriter: PatternRewriter) -> None:
    """`ops` are in program order, since an index that is lowered is not affine for its users."""
    for op in ops:
        if op.parent is not None and _lacks_symbol(op):
            lower_ops(list(op.walk()), rewriter)


def _lacks_symbol(op: Operation) -> bool:
    if isinstance(op, affine.ApplyOp):
        return any(map(moves_with_affine_loop, op.operands[op.map.data.num_dims :]))
    try:
        check_invariants(op)
    except VerifyException:
        return True
    return False


def end_of_interval(ops: Sequence[Operation]) -> Site | None:
    """The place after `ops` if, in some order, each follows directly on another."""
    members = set(ops)
    ends = [op for op in members if op.next_op not in members]
    return Site(ends[0], after=True) if len(ends) == 1 else None


def check_members(ops: Sequence[Operation]) -> None:
    """Refuse what no scope can hold, wherever it stands."""
    members = set(ops)
    for op in ops:
        if op.parent is None:
            raise Refusal(op, "cannot scope the outermost op")
        if op.has_trait(IsTerminator, value_if_unregistered=op.next_op is None):
            raise Refusal(op, "cannot scope a terminator")
        if belongs_to_parent(op):
            raise Refusal(op, f"cannot scope '{name_of(op)}' apart from its parent")
        ancestor = op
        while ancestor := ancestor.parent_op():
            if ancestor in members:
                refusal = Refusal(op, "cannot scope an op together with its ancestor")
                raise refusal.note(ancestor, "ancestor payload op")


def plan_scope(ops: Sequence[Operation], site: Site) -> ScopePlan:
    """Plan to move ops, which pass `check_members`, into a scope at `site`."""
    plan = ScopePlan({op: position for position, op in enumerate(ops)}, site)
    anchor = site.anchor
    if anchor.parent is None or has_fixed_body(anchor.parent_op()):
        raise Refusal(anchor, "no scope can stand beside this op")
    if site.after and anchor.has_trait(IsTerminator, value_if_unregistered=False):
        raise Refusal(anchor, "no scope can stand after a terminator")
    if plan.holds(anchor.parent):
        raise Refusal(anchor, "the scope cannot stand inside one of its own ops")
    for op in ops:
        _check_dominance(plan, op)
        if op.parent is not anchor.parent:
            _check_change_of_block(op, anchor)
    _check_memory(plan)
    return plan


def _check_dominance(plan: ScopePlan, op: Operation) -> None:
    for user, value in outside_uses(op):
        if isinstance(value.owner, Operation) and value.owner in plan.ops:
            if plan.ops[value.owner] > plan.ops[op]:
                reason = f"the order would break dominance: '{name_of(op)}' precedes its operand"
                raise Refusal(user, reason).note(value, "operand defined here")
        elif not (plan.site.sees(value) or _stays_visible(value, op, plan.site)):
            reason = f"the position would break dominance: '{name_of(user)}' precedes its operand"
            raise Refusal(user, reason).note(value, "operand defined here")
    for use in (use for result in op.results for use in plan.uses_outside(result)):
        user = use.operation
        if not (plan.site.is_before(user) or _stays_visible(user, op, plan.site)):
            reason = f"the position would break dominance: '{name_of(op)}' is used before it"
            raise Refusal(op, reason).note(user, "used here")


def _stays_visible(other: SSAValue | Operation, op: Operation, site: Site) -> bool:
    """Whether `op` stays in its block, and the operand or user `other` lies outside that block."""
    block = op.parent
    node = other.owner if isinstance(other, SSAValue) else other
    return block is site.anchor.parent and block is not None and not block.is_ancestor(node)


def _check_change_of_block(op: Operation, anchor: Operation) -> None:
    sinks = op.parent is not None and op.parent.is_ancestor(anchor)
    if _isolator(op) is not _isolator(anchor):
        reason = "cannot be moved into or out of an op that is isolated from above"
    elif not is_movable(op):
        reason = "cannot be moved to another block, since it has effects or is a symbol"
    elif sinks and any(map(is_symbol_by_position, op.results)):
        reason = "cannot be moved to another block, where it would not be an affine symbol"
    elif not (sinks or is_speculatable(op)):
        reason = (
            "cannot be moved to another block, where it might run on operands that make it fail"
        )
    else:
        return
    raise Refusal(op, f"'{name_of(op)}' {reason}").note(anchor, "position of the scope")


def _isolator(op: Operation) -> Operation | None:
    parent = op.parent_op()
    return parent if parent is None or parent.has_trait(IsolatedFromAbove) else _isolator(parent)


def _check_memory(plan: ScopePlan) -> None:
    """No op may pass one that stays, or one that moves with it, if their effects conflict."""
    moving = {op: found for op in plan.ops if (found := effects(op))}
    in_order = sorted(moving, key=cmp_to_key(lambda a, b: -1 if precedes(a, b) else 1))
    rank = {op: position for position, op in enumerate(in_order)}
    memory = MemoryAnalysis(plan.site.anchor)
    for op, own in moving.items():
        passed = [other for other in plan.site.ops_until(op) if other not in plan.ops]
        overtaken = [o for o in moving if plan.ops[o] > plan.ops[op] and rank[o] < rank[op]]
        others = [effect for other in (*passed, *overtaken) for effect in effects(other)]
        if pair := memory.conflict(own, others):
            raise _conflict(*pair)
    plan.noalias.update(memory.assumed)


def _conflict(moved: Effect, other: Effect) -> Refusal:
    def named(effect: Effect) -> str:
        return f"the {effect.kind.name.lower()} by '{name_of(effect.op)}'"

    reason = f"the scope would move {named(moved)} across {named(other)} of the same memory"
    return Refusal(moved.op, reason).note(other.op, "conflicting memory effect")
