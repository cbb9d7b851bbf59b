"""
What an op does to memory.

Effects come from an op's traits. Those that xDSL's own ops lack are supplied here, because a trait
on its classes would change what its own passes do. An op that declares nothing, such as a call or
an unregistered op, may read and write whatever it can reach.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from xdsl.dialects.builtin import MemRefType, UnrankedMemRefType
from xdsl.ir import Operation, SSAValue
from xdsl.traits import (
    IsTerminator,
    MemoryEffect,
    MemoryEffectKind,
    RecursiveMemoryEffect,
    SymbolOpInterface,
)

from xdsl_ext.dialects.linalg.model import Structured

READ, WRITE = MemoryEffectKind.READ, MemoryEffectKind.WRITE
ALLOC, FREE = MemoryEffectKind.ALLOC, MemoryEffectKind.FREE


class Effect(NamedTuple):
    kind: MemoryEffectKind
    target: SSAValue | None
    """A buffer, or None for the outside world: globals, buffers that have escaped, and I/O."""
    op: Operation
    """The innermost op that has the effect."""


# What an op does to its last buffer operands, in order: a stored value, which comes first, may be a
# buffer too. Ops in its regions speak for themselves.
_SUPPLIED: dict[str, tuple[MemoryEffectKind, ...]] = {
    "affine.for": (),
    "affine.load": (READ,),
    "affine.min": (),
    "affine.parallel": (),
    "affine.store": (WRITE,),
    "affine.vector_load": (READ,),
    "affine.vector_store": (WRITE,),
    "arith.extsi": (),
    "arith.remui": (),
    "bufferization.alloc_tensor": (),
    "bufferization.materialize_in_destination": (WRITE,),
    "bufferization.to_tensor": (READ,),
    "cf.br": (),
    "cf.cond_br": (),
    "func.return": (),
    "linalg.index": (),
    "linalg.softmax": (READ, WRITE),
    "linalg.yield": (),
    "memref.alloca_scope.return": (),
    "memref.copy": (READ, WRITE),
    "ml_program.global_load_const": (),
    "scf.execute_region": (),
    "tensor.parallel_insert_slice": (),
    "tensor.yield": (),
    "vector.bitcast": (),
    "vector.create_mask": (),
    "vector.load": (READ,),
    "vector.maskedload": (READ,),
    "vector.maskedstore": (WRITE,),
    "vector.reduction": (),
    "vector.store": (WRITE,),
    "vector.transfer_read": (READ,),
    "vector.transfer_write": (WRITE,),
}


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
        and op.name != "tensor.parallel_insert_slice"  # it is part of a terminator
        and all(effect.kind in (READ, ALLOC) for effect in effects(op))
    )


def is_buffer(value: SSAValue) -> bool:
    return isinstance(value.type, MemRefType | UnrankedMemRefType)


def declared_effects(op: Operation) -> list[Effect] | None:
    """The effects of `op` itself, without those inside its regions. None if they are unknown."""
    if (kinds := _SUPPLIED.get(op.name)) is not None:
        targets = _buffers(op.operands)[-len(kinds) :]
        return [Effect(kind, target, op) for kind, target in zip(kinds, targets)]
    if (structured := Structured.of(op)) is not None:
        return list(_structured_effects(structured))
    traits = op.get_traits_of_type(MemoryEffect)
    if not traits:
        return None
    found: list[Effect] = []
    for trait in traits:
        instances = () if isinstance(trait, RecursiveMemoryEffect) else trait.get_effects(op)
        if instances is None:
            return None
        for instance in instances:
            if isinstance(instance.value, SSAValue):
                targets = [instance.value]
            else:
                targets = _buffers(op.results if instance.kind is ALLOC else op.operands) or [None]
            found += (Effect(instance.kind, target, op) for target in targets)
    return found


def _structured_effects(structured: Structured) -> Iterator[Effect]:
    op = structured.op
    for operand, element in zip(op.operands, structured.body.args):
        if is_buffer(operand):
            if element.first_use is not None:
                yield Effect(READ, operand, op)
            if element.index >= len(structured.inputs):
                yield Effect(WRITE, operand, op)


def _worst_case(op: Operation) -> list[Effect]:
    reachable = (*_buffers(op.operands), None)
    return [Effect(kind, target, op) for target in reachable for kind in (READ, WRITE)]


def _buffers(values: Iterable[SSAValue]) -> list[SSAValue]:
    return [value for value in values if is_buffer(value)]
