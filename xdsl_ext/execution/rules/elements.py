"""Reading and writing one element of a tensor or a memref."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from xdsl.dialects import memref, tensor
from xdsl.ir import Operation

from xdsl_ext.compat.atomic_kind import AtomicKind
from xdsl_ext.execution.accesses import LOADS, STORES, Access, is_shift
from xdsl_ext.execution.combining import combiner
from xdsl_ext.execution.machine import Frame
from xdsl_ext.execution.ownership import is_tensor, is_writeable
from xdsl_ext.execution.races import Kind
from xdsl_ext.execution.rules.scalar import any_other
from xdsl_ext.execution.staging import Stager, rule
from xdsl_ext.execution.steps import Staged, after, nothing


@rule(*LOADS, *STORES)
def load_or_store(op: Operation, stager: Stager) -> Staged:
    access, races = Access.of(op).with_shifts(stager), stager.machine.races
    if not races:
        return access.stage(stager)
    array, index, run = stager.read(access.array), access.stage_index(stager), access.stage(stager)
    note = races.write if access.stored else partial(races.read, tensor=is_tensor(access.array))

    def watched(frame: Frame) -> Any:
        if races.is_watching:
            note(op, array(frame), index(frame))
        return run(frame)

    return watched


@rule("tensor.insert")
def insert(op: tensor.InsertOp, stager: Stager) -> Staged:
    result, dest = stager.slot(op.result), stager.take(op, op.dest)
    access = Access.of(op).with_shifts(stager)
    if is_writeable(op.dest) and stager.ownership.may_overwrite(op, op.dest):
        return access.stage(stager)
    return after(result, dest, replace(access, array=op.result).stage(stager))


@rule("arith.addi", "arith.subi")
def shift_or_sum(op: Operation, stager: Stager) -> Staged:
    return nothing if is_shift(op, stager) else any_other(op, stager)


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
