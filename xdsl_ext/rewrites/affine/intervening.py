"""The ops that lie between nests, which must end up before the fused nest or after it."""

from collections.abc import Collection

from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.effects import FREE, READ, Effect, declared_effects
from xdsl_ext.analysis.memory import MemoryAnalysis, ModRef, ModRefTable
from xdsl_ext.diagnostics import name_of
from xdsl_ext.rewrites.affine.remarks import buffer_name
from xdsl_ext.rewrites.refusal import Refusal


class _Ops:
    """What some ops touch and use."""

    def __init__(self, memory: MemoryAnalysis) -> None:
        self._memory = memory
        self.accessed = ModRefTable[Effect](memory)
        self._users: dict[SSAValue, Operation] = {}

    def add(self, op: Operation, effects: list[Effect]) -> None:
        for effect in effects:
            self.accessed[ModRef.of(effect)] = effect
        self._users.update((value, inner) for inner in op.walk() for value in inner.operands)

    def user_of(self, op: Operation) -> Operation | None:
        return next((self._users[value] for value in op.results if value in self._users), None)

    def conflict(self, effects: list[Effect]) -> Effect | None:
        """An effect of these ops that must keep its order with one of `effects`."""
        modrefs = dict.fromkeys(map(ModRef.of, effects))
        return next((e for modref in modrefs for _, e in self.accessed.conflicts(modref)), None)


class InterveningOps:
    """
    Sorts the ops before an anchor, from the last to the first.

    An op is *pinned* before the fused nest if a later nest or pinned op depends on it. So is one
    that frees memory or has unknown effects, such as a call. Any other op could go after the nest.
    """

    def __init__(self, anchor: Operation, memory: MemoryAnalysis) -> None:
        self._memory = memory
        self._nests, self._pinned = _Ops(memory), _Ops(memory)
        self.add_nest(anchor)

    def add_nest(self, nest: Operation) -> None:
        self._nests.add(nest, self._memory.effects(nest))

    def add_other(self, op: Operation) -> None:
        effects = self._memory.effects(op)
        if any(
            effect.kind is FREE or declared_effects(effect.op) is None for effect in effects
        ) or any(ops.user_of(op) or ops.conflict(effects) for ops in (self._nests, self._pinned)):
            self._pinned.add(op, effects)

    def shares_buffer(self, nest: Operation) -> bool:
        targets = (effect.target for effect in self._memory.effects(nest))
        return any(self._nests.accessed.of_base(target) for target in targets if target)

    def check(self, nest: Operation, anchor: Operation) -> None:
        """Refuse a nest that cannot move down to the anchor."""
        if user := self._nests.user_of(nest) or self._pinned.user_of(nest):
            refusal = Refusal(anchor, "a result of the first loop is needed before the second ends")
            raise refusal.note(user, "it is used here")
        if effect := self._pinned.conflict(self._memory.effects(nest)):
            if declared_effects(effect.op) is None:
                verb = "may touch"
            else:
                verb = {READ: "reads", FREE: "frees"}.get(effect.kind, "writes")
            action = f"'{name_of(effect.op)}' {verb} {buffer_name(effect.target)}"
            raise Refusal(anchor, f"{action} between the loops").note(effect.op, "in the way")


def displaced(
    first: Operation, nests: Collection[Operation], memory: MemoryAnalysis
) -> list[Operation]:
    """The ops between these nests that depend on an earlier one, and so must follow them all."""
    earlier, moved = _Ops(memory), dict[Operation, None]()
    op, remaining = first, len(nests)
    while remaining:
        assert op is not None
        effects = memory.effects(op)
        if op in nests:
            remaining -= 1
            earlier.add(op, effects)
        elif earlier.conflict(effects) or any(
            value.owner in nests or value.owner in moved
            for inner in op.walk()
            for value in inner.operands
        ):
            moved[op] = None
            earlier.add(op, effects)
        op = op.next_op
    return list(moved)
