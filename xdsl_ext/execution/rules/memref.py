"""The ops of `memref`: allocation, views and copies."""

from collections.abc import Sequence
from math import prod
from typing import Any, cast

import numpy as np
from xdsl.dialects import memref
from xdsl.ir import Operation
from xdsl.ir.affine import AffineDimExpr

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.calling.errors import Fault
from xdsl_ext.calling.layouts import byte_offset, with_layout
from xdsl_ext.dialects.memref import TransposeOp
from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.execution.arrays import overwrite
from xdsl_ext.execution.buffers import strided
from xdsl_ext.execution.machine import Frame
from xdsl_ext.execution.shapes import stage_list, stage_shape, stage_slice
from xdsl_ext.execution.staging import Stager, rule
from xdsl_ext.execution.steps import Staged


@rule("memref.alloc", "memref.alloca")
def alloc(op: memref.AllocOp, stager: Stager) -> Staged:
    type, machine = op.memref.type, stager.machine
    shape, dtype = stage_shape(type, op.dynamic_sizes, stager), dtype_of(type)
    return lambda frame: with_layout(machine.uninitialised(shape(frame), dtype), type)


@rule("memref.dealloc")
def dealloc(op: memref.DeallocOp, stager: Stager) -> Staged:
    buffer, machine = stager.read(op.memref), stager.machine
    return lambda frame: machine.free(op, buffer(frame), frame)


@rule("memref.copy")
def copy(op: memref.CopyOp, stager: Stager) -> Staged:
    run = stager.apply(overwrite, op.destination, op.source)
    return stager.accessing(op, run, [op.source], [op.destination])


@rule("memref.subview")
def subview(op: memref.SubviewOp, stager: Stager) -> Staged:
    source, view = stager.read(op.source), stage_slice(op, op.result.type, stager)
    return lambda frame: view(frame, source(frame))


@rule("memref.reinterpret_cast")
def reinterpret_cast(op: memref.ReinterpretCastOp, stager: Stager) -> Staged:
    source, box = stager.read(op.source), Slice.of(op)
    offsets, sizes, strides = (stage_list(e, stager) for e in (box.offsets, box.sizes, box.strides))
    return lambda frame: strided(source(frame), offsets(frame)[0], sizes(frame), strides(frame))


@rule("memref.extract_strided_metadata", variadic=True)
def extract_strided_metadata(op: Operation, stager: Stager) -> Staged:
    def run(view: Array) -> Sequence[Any]:
        offset, *strides = (n // view.itemsize for n in (byte_offset(view), *view.strides))
        return [strided(view, 0, (), ()), *map(np.int64, (offset, *view.shape, *strides))]

    return stager.apply(run, *op.operands)


@rule("memref.view")
def view(op: memref.ViewOp, stager: Stager) -> Staged:
    source, shift = stager.read(op.source), stager.read(op.byte_shift)
    sizes, dtype = stage_shape(op.result.type, op.sizes, stager), dtype_of(op.result.type)

    def run(frame: Frame) -> Array:
        data, start, shape = source(frame), int(shift(frame)), sizes(frame)
        stop = start + prod(shape) * dtype.itemsize
        if not 0 <= start <= stop <= data.size:
            raise Fault(f"reaches bytes {start} to {stop - 1} of a buffer of {data.size}")
        return data[start:stop].view(dtype).reshape(shape)

    return run


@rule("memref.transpose")
def transpose(op: TransposeOp, stager: Stager) -> Staged:
    axes = [cast(AffineDimExpr, expr).position for expr in op.permutation.data.results]
    return stager.apply(lambda array: array.transpose(axes), op.source)


@rule("memref.distinct_objects", variadic=True)
def distinct_objects(op: Operation, stager: Stager) -> Staged:
    return stager.read_all(op.operands)


@rule("memref.realloc")
def realloc(op: Operation, stager: Stager) -> Staged:
    source, machine = stager.read(op.operands[0]), stager.machine
    shape = stage_shape(op.results[0].type, op.operands[1:], stager)

    def run(frame: Frame) -> Array:
        old = source(frame)
        new = machine.uninitialised(shape(frame), old.dtype)
        new[: old.size] = old[: new.size]
        machine.free(op, old, frame)
        return new

    return run
