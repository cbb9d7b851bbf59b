"""Reading and writing one element of a tensor or a memref."""

from collections.abc import Callable
from typing import Any

from xdsl.dialects import memref, tensor
from xdsl.ir import Operation

from xdsl_ext.compat.atomic_kind import AtomicKind
from xdsl_ext.execution.accesses import LOADS, STORES, Access
from xdsl_ext.execution.arrays import Array
from xdsl_ext.execution.combining import combiner
from xdsl_ext.execution.machine import Frame
from xdsl_ext.execution.staging import Staged, Stager, rule


@rule(*LOADS)
def load(op: Operation, stager: Stager) -> Staged:
    access = Access.of(op)
    array, index = stager.slot(access.array), access.stage_index(stager)
    return lambda frame: frame[array][index(frame)]


@rule(*STORES)
def store(op: Operation, stager: Stager) -> Staged:
    access, races = Access.of(op), stager.machine.races
    value, array = map(stager.slot, op.operands[:2])
    index = access.stage_index(stager)

    def run(frame: Frame) -> None:
        if races:
            races.write(op, frame[array], index(frame))
        frame[array][index(frame)] = frame[value]

    return run


@rule("tensor.insert")
def insert(op: tensor.InsertOp, stager: Stager) -> Staged:
    value, dest = stager.read(op.scalar), stager.take(op, op.dest)
    index = Access.of(op).stage_index(stager)

    def run(frame: Frame) -> Array:
        result = dest(frame)
        result[index(frame)] = value(frame)
        return result

    return run


@rule("memref.atomic_rmw")
def atomic_rmw(op: memref.AtomicRMWOp, stager: Stager) -> Staged:
    combine, value = (
        combiner(AtomicKind(op.kind.value.data).name, op.value.type),
        stager.read(op.value),
    )
    return _exchange(Access.of(op), lambda frame, old: combine(old, value(frame)), stager)


@rule("memref.generic_atomic_rmw")
def generic_atomic_rmw(op: Operation, stager: Stager) -> Staged:
    body = stager.region(op.regions[0])
    return _exchange(Access.of(op), lambda frame, old: body(frame, [old])[0], stager)


def _exchange(access: Access, update: Callable[[Frame, Any], Any], stager: Stager) -> Staged:
    """Give the old value of an element, and replace it. That is no race."""
    array, index = stager.read(access.array), access.stage_index(stager)

    def run(frame: Frame) -> Any:
        old = array(frame)[position := index(frame)]
        array(frame)[position] = update(frame, old)
        return old

    return run


@rule("affine.prefetch", "bufferization.dealloc_tensor", "memref.prefetch")
def hint(op: Operation, stager: Stager) -> Staged:
    return lambda _: None
