"""
What an op does to memory, and whether it may be moved or speculated.

Effects come from an op's traits and models. An op that declares nothing, such as a call or
an unregistered op, may read and write whatever it can reach.
"""

from collections.abc import Iterable
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue
from xdsl.traits import (
    ConditionallySpeculatable,
    HasParent,
    IsTerminator,
    MemoryEffect,
    MemoryEffectKind,
    RecursivelySpeculatable,
    RecursiveMemoryEffect,
    SymbolOpInterface,
)

from xdsl_ext.dialects.interfaces import FixedBody, is_buffer, lookup, lookup_all

READ, WRITE = MemoryEffectKind.READ, MemoryEffectKind.WRITE
ALLOC, FREE = MemoryEffectKind.ALLOC, MemoryEffectKind.FREE


class Effect(NamedTuple):
    kind: MemoryEffectKind
    target: SSAValue | None
    """A buffer, or None for the outside world: globals, buffers that have escaped, and I/O."""
    op: Operation
    """The innermost op that has the effect."""


def effects(op: Operation) -> list[Effect]:
    """The effects of `op` and of every op inside it, in program order."""
    found: list[Effect] = []
    for inner in op.walk():
        declared = declared_effects(inner)
        found += _worst_case(inner) if declared is None else declared
    return found


def is_pure(op: Operation) -> bool:
    """Whether `op` touches no memory, so that it can be repeated or moved past any other op."""
    return all(declared_effects(inner) == [] for inner in op.walk())


def is_dead(op: Operation) -> bool:
    """Whether erasing `op` changes nothing that can be observed."""
    return (
        all(result.first_use is None for result in op.results)
        and not op.has_trait(IsTerminator)
        and not op.has_trait(SymbolOpInterface)
        and not lookup(op.parent_op(), FixedBody)
        and all(effect.kind in (READ, ALLOC) for effect in effects(op))
    )


def declared_effects(op: Operation) -> list[Effect] | None:
    """The effects of `op` itself, without those inside its regions. None if they are unknown."""
    traits = lookup_all(op, MemoryEffect)
    if not traits:
        return None
    found: list[Effect] = []
    for trait in traits:
        instances = () if isinstance(trait, RecursiveMemoryEffect) else trait.get_effects(op)
        if instances is None:
            return None
        for instance in instances:
            if isinstance(instance.value, SSAValue):
                # A tensor is a value: to read or update one touches no memory.
                is_memory = is_buffer(instance.value) or instance.kind in (ALLOC, FREE)
                targets = [instance.value] if is_memory else []
            else:
                targets = _buffers(op.results if instance.kind is ALLOC else op.operands) or [None]
            found += (Effect(instance.kind, target, op) for target in targets)
    return found


def _worst_case(op: Operation) -> list[Effect]:
    reachable = (*_buffers(op.operands), None)
    return [Effect(kind, target, op) for target in reachable for kind in (READ, WRITE)]


def _buffers(values: Iterable[SSAValue]) -> list[SSAValue]:
    return [value for value in values if is_buffer(value)]


def belongs_to_parent(op: Operation) -> bool:
    """Whether the op around `op` is a part of its meaning."""
    return bool(lookup(op, HasParent)) or has_fixed_body(op.parent_op())


def has_fixed_body(op: Operation | None) -> bool:
    """Whether the region of `op` describes it, rather than holds ops that are run in turn."""
    return bool(lookup(op, FixedBody))


def is_movable(op: Operation) -> bool:
    """Whether `op` means the same in any block that can see its operands."""
    is_bound = op.has_trait(IsTerminator) or op.has_trait(SymbolOpInterface)
    return is_pure(op) and not is_bound and not belongs_to_parent(op)


def is_speculatable(op: Operation) -> bool:
    """Whether a movable op is defined on all operands, so that it may run where it did not."""
    return all(map(_is_total, op.walk()))


def _is_total(op: Operation) -> bool:
    """Leaves out the ops in its regions, of which xDSL's trait would not see the models."""
    trait = lookup(op, ConditionallySpeculatable)
    return isinstance(trait, RecursivelySpeculatable) or bool(trait and trait.is_speculatable(op))
