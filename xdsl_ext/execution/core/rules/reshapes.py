"""The ops on shapes that `tensor` and `memref` have in common."""

from collections.abc import Sequence
from math import prod
from operator import attrgetter

import numpy as np
from xdsl.dialects import tensor
from xdsl.ir import Operation

from xdsl_ext.calling.arrays import Array, check_shape, spell_shape
from xdsl_ext.calling.errors import Fault
from xdsl_ext.dialects.mixed import join
from xdsl_ext.execution.core.liveness import is_memref
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.shapes import fitting, stage_list
from xdsl_ext.execution.core.staging import Stager, rule
from xdsl_ext.execution.core.steps import Staged


@rule("memref.dim", "tensor.dim")
def dim(op: Operation, stager: Stager) -> Staged:
    def run(array: Array, axis: np.int64) -> np.int64:
        if not 0 <= axis < array.ndim:
            raise Fault(f"dimension {axis} is out of bounds for rank {array.ndim}")
        return np.int64(array.shape[axis])

    return stager.apply(run, *op.operands)


@rule("memref.rank", "tensor.rank")
def rank(op: Operation, stager: Stager) -> Staged:
    return stager.apply(lambda array: np.int64(array.ndim), *op.operands)


@rule("memref.assume_alignment", "memref.cast", "memref.memory_space_cast", "tensor.cast")
def cast(op: Operation, stager: Stager) -> Staged:
    return stager.apply(lambda array: fitting(array, op.results[0].type), *op.operands)


def _reshaped(op: Operation, array: Array, shape: Sequence[int]) -> Array:
    """A tensor may be copied to get the shape. A memref must stay a view."""
    if min(shape, default=0) < 0 or prod(shape) != array.size:
        raise Fault(f"cannot turn the shape {spell_shape(array.shape)} into {spell_shape(shape)}")
    result = op.results[0]
    check_shape(shape, array.dtype)
    reshaped = array.reshape(shape)
    if is_memref(result) and array.size and not np.may_share_memory(array, reshaped):
        raise Fault("needs dimensions that are contiguous in memory")
    return fitting(reshaped, result.type)


def _groups(op: tensor.CollapseShapeOp | tensor.ExpandShapeOp) -> list[list[int]]:
    return [[axis.value.data for axis in group] for group in op.reassociation]


def _collapsed(shape: Sequence[int], groups: Sequence[Sequence[int]]) -> tuple[int, ...]:
    return tuple(prod(shape[axis] for axis in group) for group in groups)


@rule("memref.collapse_shape", "tensor.collapse_shape")
def collapse_shape(op: tensor.CollapseShapeOp, stager: Stager) -> Staged:
    groups = _groups(op)
    return stager.apply(lambda array: _reshaped(op, array, _collapsed(array.shape, groups)), op.src)


@rule("memref.expand_shape", "tensor.expand_shape")
def expand_shape(op: tensor.ExpandShapeOp, stager: Stager) -> Staged:
    source, groups = stager.read(op.src), _groups(op)
    output_shape = stage_list(join(op.static_output_shape, op.operands[1:]), stager)

    def run(frame: Frame) -> Array:
        array, shape = source(frame), output_shape(frame)
        if _collapsed(shape, groups) != array.shape:
            raise Fault(f"cannot expand {spell_shape(array.shape)} to {spell_shape(shape)}")
        return _reshaped(op, array, shape)

    return run


@rule("memref.reshape", "tensor.reshape")
def reshape(op: Operation, stager: Stager) -> Staged:
    return stager.apply(lambda array, shape: _reshaped(op, array, shape.tolist()), *op.operands)


@rule("shape.shape_of", "shape.to_extent_tensor")
def extents(op: Operation, stager: Stager) -> Staged:
    part = attrgetter("shape") if op.name == "shape.shape_of" else np.asarray
    return stager.apply(lambda array: np.array(part(array), np.int64), *op.operands)
