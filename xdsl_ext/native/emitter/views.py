"""The ops that make one memref of another, and those that ask for its shape."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from math import prod
from typing import Any

from xdsl.dialects import memref
from xdsl.dialects.builtin import AffineMapAttr, MemRefType
from xdsl.ir import BlockArgument, Operation
from xdsl.ir.affine import AffineMap

from xdsl_ext.analysis.indices import read
from xdsl_ext.calling.errors import Unsupported
from xdsl_ext.calling.layouts import strided_layout
from xdsl_ext.calling.uses import may_be_written
from xdsl_ext.dialects.memref import ReshapeOp, TransposeOp
from xdsl_ext.dialects.mixed import Slice, as_shape, dropped_dims, join
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.native.builder import I64, Value
from xdsl_ext.native.emitter.bounds import Number, within
from xdsl_ext.native.emitter.core import Emitter, rule
from xdsl_ext.native.emitter.memory import (
    is_countable,
    is_moderate,
    padded,
    require_countable,
    sizes_of,
    usable,
)
from xdsl_ext.native.emitter.overlap import require_apart
from xdsl_ext.native.emitter.values import (
    Memref,
    Native,
    load_numbers,
    number_type,
    reach,
    row_major,
)
from xdsl_ext.native.frames import MAX_UNRANKED, padded_rank


def _shaped(view: Memref, sizes: Sequence[Value], strides: Sequence[Value], **more: Any) -> Memref:
    rank = view.base.builder.index(len(sizes))
    return replace(view, rank=rank, sizes=sizes, strides=strides, **more)


@rule("memref.dim")
def dim(op: memref.DimOp, e: Emitter) -> Value:
    view, axis = e.memref(op.source), e.scalar(op.index)
    message = "dimension {} is out of bounds for rank {}"
    e.require(axis.compare("ult", view.rank), message, axis, view.rank)
    return sum((axis.eq(n).select(size, 0) for n, size in enumerate(view.sizes)), e.b.index(0))


@rule("memref.rank")
def rank(op: Operation, e: Emitter) -> Value:
    return e.memref(op.operands[0]).rank


@rule("memref.assume_alignment", "memref.cast", "memref.memory_space_cast")
def cast(op: Operation, e: Emitter) -> Native:
    view, type = e.memref(op.operands[0]), op.results[0].type
    if max(len(view.sizes), len(shape_of(op.results[0]))) > MAX_UNRANKED and not (
        isinstance(type, MemRefType) and isinstance(op.operand_types[0], MemRefType)
    ):
        raise Unsupported(f"is past the limit of rank {MAX_UNRANKED} for an unranked memref")
    return e.conform(view, type) if isinstance(type, MemRefType) else padded(view, MAX_UNRANKED)


@rule("memref.distinct_objects")
def distinct_objects(op: Operation, e: Emitter) -> list[Native]:
    buffers, written = [e[operand] for operand in op.operands], [*map(may_be_written, op.results)]
    pairs = (pair for pair in combinations(range(len(buffers)), 2) if any(written[n] for n in pair))
    require_apart(e, buffers, pairs, "has operands #{} and #{} that overlap")
    return buffers


@rule("memref.subview")
def subview(op: memref.SubviewOp, e: Emitter) -> Memref:
    source, box = e.memref(op.source), Slice.of(op)
    offsets, sizes, steps = (
        e.scalars(entries) for entries in (box.offsets, box.sizes, box.strides)
    )
    for axis, (offset, size, step) in enumerate(zip(offsets, sizes, steps)):
        limit = source.sizes[axis]
        if step.constant == 1:
            start, count = (
                Number(offset, read(box.offsets[axis])),
                Number(size, read(box.sizes[axis])),
            )
            holds = within(e, op.source, axis, start, count)
        else:
            ends = (end.compare("ult", limit) for end in (offset, offset + (size - 1) * step))
            holds = e.b.all(ends) & (size.eq(1) | is_moderate(e, [size], [step]))
        message = "slice with offset {}, size {} and stride {} is out of bounds"
        message += " for a dimension of size {}"
        e.require(holds | size.eq(0), message, offset, size, step, limit)
        message = "has a stride of 0, which cannot be executed"
        e.require(step.ne(0) | (size <= 1), message, fault=Unsupported)
    dropped = dropped_dims(as_shape(box.sizes), shape_of(op.result)) or ()
    kept = [axis for axis in range(len(sizes)) if axis not in dropped]
    strides = [source.strides[axis] * steps[axis] for axis in kept]
    first = sum(map(Value.__mul__, offsets, source.strides), source.offset)
    return _shaped(source, [sizes[axis] for axis in kept], strides, offset=first)


def _in_allocation(e: Emitter, view: Memref) -> Memref:
    """Check a view whose layout the program has chosen freely."""
    b, size = e.b, view.itemsize
    require_countable(e, view.sizes)
    least, most = reach(view.sizes, view.strides, view.offset)
    inside = (least * size >= view.low) & ((most + 1) * size <= view.high)
    inside &= is_moderate(e, [*view.sizes, b.index(1)], [*view.strides, view.offset])
    is_empty = b.any(each.eq(0) for each in view.sizes)
    message = "reaches elements {} to {} of a buffer of {}"
    e.require(is_empty | inside, message, least, most, view.high / size)
    # A strided argument's allocation may hold other arguments too.
    if isinstance(view.alias_class, BlockArgument) and strided_layout(view.alias_class.type):
        return replace(view, alias_class=None)
    return view


@rule("memref.reinterpret_cast")
def reinterpret_cast(op: memref.ReinterpretCastOp, e: Emitter) -> Native:
    box = Slice.of(op)
    offset, sizes, strides = e.scalar(box.offsets[0]), e.scalars(box.sizes), e.scalars(box.strides)
    view = _in_allocation(e, _shaped(e.memref(op.source), sizes, strides, offset=offset))
    return e.conform(view, _any_layout(op.result.type))


def _any_layout(type: Any) -> MemRefType:
    return MemRefType(
        type.element_type, type.shape, AffineMapAttr(AffineMap.identity(len(type.shape)))
    )


@rule("memref.extract_strided_metadata")
def extract_strided_metadata(op: Operation, e: Emitter) -> list[Native]:
    view = e.memref(op.operands[0])
    start = _shaped(view, [], [], offset=e.b.index(0))
    users = (use.operation for use in op.results[0].uses)
    if not all(isinstance(user, memref.ReinterpretCastOp | memref.DeallocOp) for user in users):
        start = _in_allocation(e, start)
    return [start, view.offset, *view.sizes, *view.strides]


@rule("memref.extract_aligned_pointer_as_index")
def pointer_as_index(op: Operation, e: Emitter) -> Value:
    return e.memref(op.operands[0]).base.cast("ptrtoint", I64)


@rule("memref.view")
def view(op: memref.ViewOp, e: Emitter) -> Memref:
    source, shift = _contiguous(e, e.memref(op.source)), e.scalar(op.byte_shift)
    sizes, element = sizes_of(e, op.result, op.sizes), op.result.type.element_type
    number_type(element)
    length, start = source.sizes[0], source.offset + shift
    e.require(shift.compare("ule", length), "starts at byte {} of a buffer of {}", shift, length)
    moved = replace(source, element=element, base=source.base.offset(start), offset=e.b.index(0))
    result = _shaped(moved, sizes, row_major(e.b, sizes), low=e.b.index(0), high=length - shift)
    _in_allocation(e, result)
    return replace(result, low=source.low - start, high=source.high - start)


@rule("memref.transpose")
def transpose(op: TransposeOp, e: Emitter) -> Memref:
    view, map = e.memref(op.source), op.permutation.data
    order = map.eval(range(map.num_dims), ())
    return _shaped(view, [view.sizes[n] for n in order], [view.strides[n] for n in order])


def _merged(e: Emitter, view: Memref, axes: Sequence[int]) -> tuple[Value, Value]:
    """The size and the stride of adjacent axes taken as one."""
    size, stride, holds = e.b.index(1), e.b.index(1), e.b.all(())
    for axis in reversed(axes):
        own_size, own_stride = view.sizes[axis], view.strides[axis]
        holds &= size.eq(1) | own_size.eq(1) | own_stride.eq(stride * size)
        size, stride = size * own_size, size.eq(1).select(own_stride, stride)
    if not holds.constant:
        holds |= e.b.any(each.eq(0) for each in view.sizes)
    e.require(holds, "cannot merge dimensions with the strides [{}]", view.strides)
    return size, stride


def _contiguous(e: Emitter, view: Memref) -> Memref:
    size, stride = _merged(e, view, range(len(view.sizes)))
    e.require(
        stride.eq(1) | (size <= 1), "needs contiguous elements, not the strides [{}]", view.strides
    )
    return _shaped(view, [size], [e.b.index(1)])


def _split(
    e: Emitter, size: Value, parts: Sequence[Value], whole: Sequence[Value], shape: Sequence[Value]
) -> list[Value]:
    """The strides, for a stride of 1, of the axes into which one of this size is split."""
    strides = row_major(e.b, parts)
    holds = prod(parts, start=e.b.index(1)).eq(size) & is_countable(e, parts)
    e.require(holds, "cannot turn the shape {} into {}", whole, shape)
    return strides


def _groups(op: Any) -> list[list[int]]:
    return [[axis.value.data for axis in group] for group in op.reassociation]


@rule("memref.collapse_shape")
def collapse_shape(op: memref.CollapseShapeOp, e: Emitter) -> Native:
    view = e.memref(op.src)
    merged = [_merged(e, view, group) for group in _groups(op)]
    if not merged:
        _split(e, e.b.index(1), view.sizes, view.sizes, [])
    result = _shaped(view, [size for size, _ in merged], [stride for _, stride in merged])
    return e.conform(result, op.result.type)


@rule("memref.expand_shape")
def expand_shape(op: memref.ExpandShapeOp, e: Emitter) -> Native:
    view, sizes = e.memref(op.src), e.scalars(join(op.static_output_shape, op.operands[1:]))
    groups, strides = _groups(op) or [range(len(sizes))], list[Value]()
    source = padded(view, 1)
    for group, size, stride in zip(groups, source.sizes, source.strides):
        inner = _split(e, size, [sizes[axis] for axis in group], view.sizes, sizes)
        strides += (each * stride for each in inner)
    return e.conform(_shaped(view, sizes, strides), op.result.type)


@rule("memref.reshape")
def reshape(op: ReshapeOp, e: Emitter) -> Native:
    """An unranked result is padded with sizes of 1."""
    b, view, shape, type = e.b, e.memref(op.source), usable(e, op.shape), op.result.type
    (rank,), sizes = shape.sizes, list[Value]()
    most = padded_rank(type)
    message = f"has the rank {{}}, which is past the limit of {most}"
    e.require(rank <= most, message, rank, fault=Unsupported)
    for axis in range(most):
        size = b.variable(b.index(1))
        with b.when(rank > axis):
            size.set(load_numbers(shape.address([b.index(axis)]), shape.element).resize(I64))
        sizes.append(size.get())
    strides = _split(e, _contiguous(e, view).sizes[0], sizes, view.sizes, sizes)
    return e.conform(replace(view, rank=rank, sizes=sizes, strides=strides), type)
