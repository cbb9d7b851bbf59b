"""Reading and writing one element of a tensor or a memref."""

from xdsl.dialects import tensor
from xdsl.ir import Operation

from xdsl_ext.execution.accesses import LOADS, STORES, Access
from xdsl_ext.execution.arrays import Array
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
