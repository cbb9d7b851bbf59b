"""The ops of `memref`: allocation, views and copies."""

from collections.abc import Sequence
from itertools import combinations
from math import prod
from typing import Any, cast

import numpy as np
from xdsl.dialects import memref
from xdsl.dialects.builtin import AffineMapAttr, MemRefType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from xdsl_ext.calling.arrays import Array, check_shape
from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.calling.errors import Fault, Overlap, Unsupported
from xdsl_ext.calling.layouts import base_buffer, byte_offset, overlap, rebased, with_layout
from xdsl_ext.calling.uses import may_be_written
from xdsl_ext.dialects.memref import TransposeOp
from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.execution.core.arrays import overwrite, strided
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.shapes import stage_list, stage_shape, stage_slice
from xdsl_ext.execution.core.staging import Stager, rule
from xdsl_ext.execution.core.steps import Staged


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


def _check_strided(buffer: SSAValue) -> None:
    match buffer.type:
        case MemRefType(layout=AffineMapAttr(data=map)) if map != AffineMap.identity(map.num_dims):
            raise Unsupported("cannot see a layout that is an affine map; write it as `strided`")
        case _:
            pass


@rule("memref.reinterpret_cast")
def reinterpret_cast(op: memref.ReinterpretCastOp, stager: Stager) -> Staged:
    _check_strided(op.source)
    source, box = stager.read(op.source), Slice.of(op)
    offsets, sizes, strides = (stage_list(e, stager) for e in (box.offsets, box.sizes, box.strides))
    return lambda frame: strided(source(frame), offsets(frame)[0], sizes(frame), strides(frame))


@rule("memref.extract_strided_metadata", variadic=True)
def extract_strided_metadata(op: Operation, stager: Stager) -> Staged:
    _check_strided(op.operands[0])
    type = cast(MemRefType, op.operands[0].type)
    # NumPy keeps no stride for a dimension of size 1, and no offset for an empty view.
    static = [type.get_offset(), *cast(Sequence[int | None], type.get_strides())]

    def run(view: Array) -> Sequence[Any]:
        base = base_buffer(view)
        found = (n // view.itemsize for n in (byte_offset(view, base), *view.strides))
        offset, *strides = (n if known is None else known for known, n in zip(static, found))
        first = strided(view, 0, (), ()) if base.size else np.zeros((), view.dtype)
        return [first, *map(np.int64, (offset, *view.shape, *strides))]

    return stager.apply(run, *op.operands)


@rule("memref.view")
def view(op: memref.ViewOp, stager: Stager) -> Staged:
    source, shift = stager.read(op.source), stager.read(op.byte_shift)
    sizes, dtype = stage_shape(op.result.type, op.sizes, stager), dtype_of(op.result.type)

    def run(frame: Frame) -> Array:
        data, start, shape = source(frame), int(shift(frame)), sizes(frame)
        check_shape(shape, dtype)
        stop = start + prod(shape) * dtype.itemsize
        if not 0 <= start <= stop <= data.size:
            raise Fault(f"reaches bytes {start} to {stop - 1} of a buffer of {data.size}")
        return rebased(data[start:])[: stop - start].view(dtype).reshape(shape)

    return run


@rule("memref.transpose")
def transpose(op: TransposeOp, stager: Stager) -> Staged:
    axes = [cast(AffineDimExpr, expr).position for expr in op.permutation.data.results]
    return stager.apply(lambda array: array.transpose(axes), op.source)


@rule("memref.distinct_objects", variadic=True)
def distinct_objects(op: Operation, stager: Stager) -> Staged:
    written = [*map(may_be_written, op.results)]
    pairs = [(a, b) for a, b in combinations(range(len(written)), 2) if written[a] or written[b]]

    def run(*buffers: Array) -> Sequence[Array]:
        for a, b in pairs:
            if overlap(buffers[a], buffers[b]):
                raise Overlap(f"has operands #{a} and #{b} that overlap")
        return buffers

    return stager.apply(run, *op.operands)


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
