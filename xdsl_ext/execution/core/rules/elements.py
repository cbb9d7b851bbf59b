"""Reading and writing one element of a tensor or a memref."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from xdsl.dialects import memref, tensor
from xdsl.ir import Operation

from xdsl_ext.dialects.arith import AtomicKind
from xdsl_ext.execution.core.accesses import LOADS, STORES, Access
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.races import Kind
from xdsl_ext.execution.core.scalars.combining import combiner
from xdsl_ext.execution.core.staging import Stager, rule
from xdsl_ext.execution.core.steps import Staged, after


@rule(*LOADS, *STORES)
def load_or_store(op: Operation, stager: Stager) -> Staged:
    access = Access.of(op)
    return access.watched(access.stage(stager), stager)


@rule("tensor.insert")
def insert(op: tensor.InsertOp, stager: Stager) -> Staged:
    store = replace(Access.of(op), array=op.result).stage(stager)
    return after(stager.slot(op.result), stager.copy_if_live(op, op.dest), store)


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
    """Give the old value of an element, and replace it. Two such updates do not race."""
    array, index = stager.read(access.array), access.stage_index(stager)
    races = stager.machine.races

    def run(frame: Frame) -> Any:
        old = array(frame)[position := index(frame)]
        if races:
            races.access(Kind.ATOMIC, access.op, array(frame), position)
        array(frame)[position] = update(frame, old)
        return old

    return run


@rule("affine.prefetch", "bufferization.dealloc_tensor", "memref.prefetch")
def hint(op: Operation, stager: Stager) -> Staged:
    return lambda _: None
