"""The ops of `tensor`. Those named in `liveness.VIEWS` give views, and no other does."""

from math import prod

import numpy as np
from xdsl.dialects import tensor
from xdsl.ir import Operation

from xdsl_ext.calling.arrays import Array, allocate, check_allocation, spell_shape, splat
from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.calling.errors import Fault
from xdsl_ext.dialects.mixed import join
from xdsl_ext.dialects.tensor import GatherOp, ScatterOp
from xdsl_ext.execution.core.arrays import check_indices, gather, overwrite
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.scalars.encoding import reinterpreting
from xdsl_ext.execution.core.shapes import (
    fitting,
    is_whole,
    shape_of,
    stage_list,
    stage_shape,
    stage_slice,
)
from xdsl_ext.execution.core.staging import Stager, rule
from xdsl_ext.execution.core.steps import Staged


@rule("tensor.empty")
def empty(op: tensor.EmptyOp, stager: Stager) -> Staged:
    shape = stage_shape(op.tensor.type, op.dynamic_sizes, stager)
    element = stager.machine.garbage(dtype_of(op.tensor.type))
    if op.dynamic_sizes:
        return lambda frame: splat(element, shape(frame))
    array = splat(element, shape_of(op.tensor.type))
    return lambda _: array


@rule("tensor.splat")
def tensor_splat(op: tensor.SplatOp, stager: Stager) -> Staged:
    element, shape = stager.read(op.input), stage_shape(op.result.type, op.dynamicSizes, stager)
    return lambda frame: splat(element(frame), shape(frame))


@rule("tensor.from_elements")
def from_elements(op: Operation, stager: Stager) -> Staged:
    type, elements = op.results[0].type, stager.read_all(op.operands)
    dtype, shape = dtype_of(type), shape_of(type)
    return lambda frame: np.array(elements(frame), dtype).reshape(shape)


@rule("tensor.extract_slice")
def extract_slice(op: tensor.ExtractSliceOp, stager: Stager) -> Staged:
    source, view = stager.read(op.source), stage_slice(op, op.result.type, stager)
    if stager.liveness.is_copied(op):
        return lambda frame: view(frame, source(frame)).copy()
    if is_whole(op, op.result.type, op.source.type):
        return source
    return lambda frame: view(frame, source(frame))


@rule("tensor.insert_slice")
def insert_slice(op: tensor.InsertSliceOp, stager: Stager) -> Staged:
    if is_whole(op, op.source.type, op.dest.type):
        return stager.copy_if_live(op, op.source)
    source, dest = stager.read(op.source), stager.copy_if_live(op, op.dest)
    view = stage_slice(op, op.source.type, stager)

    def run(frame: Frame) -> Array:
        result = dest(frame)
        overwrite(view(frame, result), source(frame))
        return result

    return stager.accessing(op, run, [op.source])


@rule("tensor.concat")
def concat(op: tensor.ConcatOp, stager: Stager) -> Staged:
    axis, type = op.dim.value.data, op.result.type

    def run(*parts: Array) -> Array:
        if len({part.shape[:axis] + part.shape[axis + 1 :] for part in parts}) > 1:
            shapes = " and ".join(spell_shape(part.shape) for part in parts)
            raise Fault(f"cannot join the shapes {shapes} along dimension {axis}")
        check_allocation([sum(part.size for part in parts)], parts[0].dtype)
        return fitting(np.concatenate(parts, axis), type)

    return stager.apply(run, *op.inputs)


@rule("tensor.pad")
def pad(op: tensor.PadOp, stager: Stager) -> Staged:
    source, body = stager.read(op.source), stager.region(op.region)
    low = stage_list(join(op.static_low, op.low), stager)
    high = stage_list(join(op.static_high, op.high), stager)
    is_uniform = not any(argument.uses for argument in op.region.block.args)

    def run(frame: Frame) -> Array:
        array, before, after = source(frame), low(frame), high(frame)
        if min(*before, *after, 0, 0) < 0:
            raise Fault("has negative padding")
        shape = [sum(sizes) for sizes in zip(before, array.shape, after, strict=True)]
        result = fitting(allocate(shape, array.dtype), op.result.type)
        inside = (*(slice(b, b + n) for b, n in zip(before, array.shape, strict=True)), ...)
        if is_uniform and result.size > array.size:
            (result[...],) = body(frame, shape)
        elif not is_uniform:
            border = np.ones(shape, np.bool_)
            border[inside] = False
            for index in np.argwhere(border):
                (result[tuple(index)],) = body(frame, [*index])
        result[inside] = array
        return result

    return run


@rule("tensor.generate")
def generate(op: Operation, stager: Stager) -> Staged:
    type, body = op.results[0].type, stager.region(op.regions[0])
    shape, dtype = stage_shape(type, op.operands, stager), dtype_of(type)

    def run(frame: Frame) -> Array:
        result = allocate(shape(frame), dtype)
        for index in np.ndindex(result.shape):
            (result[index],) = body(frame, [*map(np.int64, index)])
        return result

    return run


@rule("tensor.bitcast", "vector.bitcast")
def bitcast(op: Operation, stager: Stager) -> Staged:
    function = reinterpreting(op.operands[0].type, op.results[0].type)
    return stager.apply(lambda array: np.asarray(function(array)), *op.operands)


@rule("tensor.gather")
def tensor_gather(op: GatherOp, stager: Stager) -> Staged:
    dims, type = op.gather_dims.get_values(), op.results[0].type

    def run(source: Array, indices: Array) -> Array:
        slices = gather(np.moveaxis(source, dims, range(len(dims))), np.unstack(indices, axis=-1))
        if slices.ndim < len(shape_of(type)):
            slices = np.expand_dims(slices, [indices.ndim - 1 + dim for dim in dims])
        return np.array(slices)

    return stager.apply(run, *op.operands)


@rule("tensor.scatter")
def tensor_scatter(op: ScatterOp, stager: Stager) -> Staged:
    source, dest, indices = (
        stager.read(op.source),
        stager.copy_if_live(op, op.dest),
        stager.read(op.indices),
    )
    dims = op.scatter_dims.get_values()

    def run(frame: Frame) -> Array:
        result, position = dest(frame), np.unstack(indices(frame), axis=-1)
        target = np.moveaxis(result, dims, range(len(dims)))
        check_indices(target, position)
        slices, shape = source(frame), position[0].shape + target.shape[len(dims) :]
        if slices.size != prod(shape):
            raise Fault(f"scatters the shape {spell_shape(slices.shape)} as {spell_shape(shape)}")
        target[position] = slices.reshape(shape)
        return result

    return run
