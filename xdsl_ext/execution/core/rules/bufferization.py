"""The ops between tensors and memrefs. A tensor is a value, so it never follows a buffer."""

import numpy as np
from xdsl.dialects import bufferization
from xdsl.ir import Operation

from xdsl_ext.calling.arrays import Array, splat
from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.calling.layouts import allocation, with_layout
from xdsl_ext.dialects.bufferization import DeallocOp
from xdsl_ext.execution.core.arrays import overwrite
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.shapes import stage_shape
from xdsl_ext.execution.core.staging import Stager, rule
from xdsl_ext.execution.core.steps import Staged


@rule("bufferization.alloc_tensor")
def alloc_tensor(op: bufferization.AllocTensorOp, stager: Stager) -> Staged:
    if op.copy is not None:
        return stager.copy_if_live(op, op.copy)
    shape = stage_shape(op.tensor.type, op.dynamic_sizes, stager)
    element = stager.machine.garbage(dtype_of(op.tensor.type))
    return lambda frame: splat(element, shape(frame))


@rule("bufferization.clone", "bufferization.to_buffer", "bufferization.to_tensor")
def copy(op: Operation, stager: Stager) -> Staged:
    run = stager.apply(lambda array: with_layout(array.copy(), op.results[0].type), *op.operands)
    return stager.accessing(op, run, op.operands)


@rule("bufferization.materialize_in_destination")
def materialize(op: bufferization.MaterializeInDestinationOp, stager: Stager) -> Staged:
    source, dest = stager.read(op.source), stager.copy_if_live(op, op.dest)

    def run(frame: Frame) -> Array | None:
        target = dest(frame)
        overwrite(target, source(frame))
        return target if op.results else None

    return stager.accessing(op, run, [op.source], [op.dest])


@rule("bufferization.dealloc", variadic=True)
def dealloc(op: DeallocOp, stager: Stager) -> Staged:
    """Free what is owned and not retained; say of each retained buffer whether it is owned."""
    buffers, conditions, retained = map(stager.read_all, (op.memrefs, op.conditions, op.retained))

    def run(frame: Frame) -> list[np.bool_]:
        owned = {id(allocation(b)): b for b, owns in zip(buffers(frame), conditions(frame)) if owns}
        kept = [id(allocation(buffer)) for buffer in retained(frame)]
        for key in owned.keys() - kept:
            stager.machine.free(op, owned[key], frame)
        return [np.bool_(key in owned) for key in kept]

    return run
