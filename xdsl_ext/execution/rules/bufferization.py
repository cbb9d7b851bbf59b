"""The ops between tensors and memrefs. A tensor is a value, so it never follows a buffer."""

from xdsl.dialects import bufferization
from xdsl.ir import Operation

from xdsl_ext.execution.arrays import Array, overwrite, splat
from xdsl_ext.execution.buffers import with_layout
from xdsl_ext.execution.dtypes import dtype_of
from xdsl_ext.execution.machine import Frame
from xdsl_ext.execution.shapes import stage_shape
from xdsl_ext.execution.staging import Staged, Stager, rule


@rule("bufferization.alloc_tensor")
def alloc_tensor(op: bufferization.AllocTensorOp, stager: Stager) -> Staged:
    if op.copy is not None:
        return stager.take(op, op.copy)
    shape = stage_shape(op.tensor.type, op.dynamic_sizes, stager)
    element = stager.machine.garbage(dtype_of(op.tensor.type))
    return lambda frame: splat(element, shape(frame))


@rule("bufferization.clone", "bufferization.to_buffer", "bufferization.to_tensor")
def copy(op: Operation, stager: Stager) -> Staged:
    return stager.apply(lambda array: with_layout(array.copy(), op.results[0].type), *op.operands)


@rule("bufferization.materialize_in_destination")
def materialize(op: bufferization.MaterializeInDestinationOp, stager: Stager) -> Staged:
    source, dest, races = stager.read(op.source), stager.take(op, op.dest), stager.machine.races

    def run(frame: Frame) -> Array | None:
        target = dest(frame)
        if races and not op.results:
            races.write(op, target)
        overwrite(target, source(frame))
        return target if op.results else None

    return run
