"""Allocating, freeing and copying buffers, and globals."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, FunctionType, MemRefType, UnrankedMemRefType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.calling.errors import Unsupported
from xdsl_ext.calling.layouts import allocation as owner_of
from xdsl_ext.calling.layouts import byte_offset, strided_layout
from xdsl_ext.dialects.bufferization import DeallocOp
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.native.analysis.initialization import is_written_before_read
from xdsl_ext.native.analysis.work import LANES
from xdsl_ext.native.builder import I1, I8, PTR, VOID, Value
from xdsl_ext.native.emitter.copies import copy_views
from xdsl_ext.native.emitter.core import Emitter, rule
from xdsl_ext.native.emitter.overlap import ranges_meet
from xdsl_ext.native.emitter.values import (
    MAX_ELEMENTS,
    Memref,
    Native,
    filled,
    number_type,
    reach,
    row_major,
)
from xdsl_ext.native.runtime import memory
from xdsl_ext.native.runtime.memory import ALIGNMENT, Allocation
from xdsl_ext.native.runtime.state import process_wide

_STACK_BUFFER, _STACK_TOTAL = 1 << 15, 1 << 18
"""The bytes that one buffer, and all of them together, may take of a thread's stack."""
_HOISTED = 1 << 26
"""The largest buffer that is allocated before its loops, which may not run."""
_UNCOUNTED = 1 << 10
"""The most elements whose copying or clearing is not worth counting towards a poll."""


def usable(e: Emitter, buffer: SSAValue, *, writes: bool = False) -> Memref:
    """A buffer whose elements are about to be read or written."""
    view = e.memref(buffer)
    if e.program.lifetimes.may_be_dead(buffer):
        require_alive(e, view)
    if writes:
        e.require(view.writable, "writes to a buffer that is read-only")
    return view


def require_alive(e: Emitter, view: Memref) -> None:
    generation = Allocation(view.allocation).generation
    generation.ll.set_metadata("tbaa", e.program.bookkeeping)
    e.require(generation.eq(view.generation), "uses a buffer after its deallocation")


def permanent(e: Emitter) -> Value:
    """The `Allocation` of all the memory that a call cannot free."""
    return process_wide(e.b, Allocation).pointer


def is_moderate(e: Emitter, sizes: Sequence[Value], strides: Sequence[Value]) -> Value:
    """Whether sizes are not negative, and so small that `reach` cannot overflow."""
    limit = e.b.index(MAX_ELEMENTS)
    limits = (limit.binary("udiv", abs(stride).max(1)) for stride in strides)
    tests = zip(sizes, strides, limits)
    return e.b.all(size.compare("ule", most) & (abs(step) >= 0) for size, step, most in tests)


def is_countable(e: Emitter, sizes: Sequence[Value]) -> Value:
    """Proofs rely on sizes that memory could hold, even if a buffer is empty or a broadcast."""
    nonzero = [size.max(1) for size in sizes]
    return e.b.all(size >= 0 for size in sizes) & is_moderate(e, nonzero, row_major(e.b, nonzero))


def require_countable(e: Emitter, sizes: Sequence[Value]) -> None:
    e.require(e.b.all(size >= 0 for size in sizes), "has a negative size in the shape {}", sizes)
    message = f"has the shape {{}}, which is past the limit of {MAX_ELEMENTS} elements"
    e.require(is_countable(e, sizes), message, sizes, fault=Unsupported)


def _laid_out(e: Emitter, type: Attribute, sizes: Sequence[Value]) -> Memref:
    """A buffer that has no memory yet. Dynamic strides are the smallest that fit."""
    b, zero, element = e.b, e.b.index(0), get_element_type_or_self(type)
    number_type(element)
    e.require(b.all(size >= 0 for size in sizes), "has a negative size in the shape {}", sizes)
    strides, offset = row_major(b, sizes), 0
    if layout := strided_layout(type):
        offset = layout.get_offset() or 0
        for axis, stride in reversed([*enumerate(layout.get_strides())]):
            inner = reach(sizes[axis + 1 :], strides[axis + 1 :], zero)[1] + 1
            strides[axis] = inner if stride is None else b.index(stride)
    is_empty = b.any(size.eq(0) for size in sizes)
    message = "cannot allocate a buffer of the shape {}"
    fits = is_countable(e, sizes) & (is_empty | is_moderate(e, sizes, strides))
    e.require(fits, message, sizes, fault=Unsupported)
    least, most = reach(sizes, strides, zero + offset)
    itemsize, null = dtype_of(element).itemsize, b.constant(0, PTR)
    low, high = (is_empty.select(0, end * itemsize) for end in (least.min(0), most + 1))
    rank, writable = b.index(len(sizes)), b.constant(True, I1)
    return Memref(
        element, null, zero + offset, low, high, writable, null, zero, rank, sizes, strides
    )


def _on_heap(e: Emitter, buffer: Memref) -> Memref:
    b, size = e.b, buffer.high - buffer.low
    data = memory.allocate(b, e.thread.pointer, size, record := b.stack(PTR))
    data.ll.callee.return_value.add_attribute("noalias")
    data.ll.callee.return_value.attributes.align = ALIGNMENT
    e.require(data.ne(0), "ran out of memory for {} bytes", size, fault=Unsupported)
    allocation = Allocation(record.load(PTR))
    start = data.offset(-buffer.low)
    return replace(
        buffer, base=start, allocation=allocation.pointer, generation=allocation.generation
    )


def new_buffer(e: Emitter, type: Attribute, sizes: Sequence[Value]) -> Memref:
    """One whose elements must all be written before any is read."""
    return _on_heap(e, _laid_out(e, type, sizes))


def _spend_on(e: Emitter, buffer: Memref) -> None:
    count = prod(buffer.sizes, start=e.b.index(1))
    if count.constant is None or count.constant > _UNCOUNTED:
        e.spend(count.binary("udiv", LANES))


def _clear(e: Emitter, buffer: Memref) -> None:
    _spend_on(e, buffer)
    start, zero, no = buffer.base.offset(buffer.low), e.b.constant(0, I8), e.b.constant(False, I1)
    e.b.call("llvm.memset", VOID, start, zero, buffer.high - buffer.low, no)


def free(e: Emitter, buffer: Memref) -> None:
    with e.b.when(buffer.allocation.ne(permanent(e))):
        memory.deallocate(e.b, e.thread.pointer, buffer.allocation)


def _free_if_alive(e: Emitter, buffer: Memref) -> None:
    with e.b.when(Allocation(buffer.allocation).generation.eq(buffer.generation)):
        free(e, buffer)


def sizes_of(e: Emitter, result: SSAValue, dynamic: Sequence[SSAValue]) -> list[Value]:
    given = iter(dynamic)
    return e.scalars(next(given) if size == DYNAMIC_INDEX else size for size in shape_of(result))


@rule("memref.alloc", "memref.alloca")
def alloc(op: memref.AllocOp | memref.AllocaOp, e: Emitter) -> Memref:
    """A buffer that stays in its block lies on the stack, or is allocated once for its loops."""
    program, result = e.program, op.memref
    buffer = _laid_out(e, result.type, sizes_of(e, result, op.dynamic_sizes))
    is_local, size = result in program.lifetimes.local, (buffer.high - buffer.low).constant
    room = 0 if e.is_recursive else min(_STACK_BUFFER, _STACK_TOTAL - program.stack_bytes)
    if is_local and size is not None and 0 <= size <= room:
        program.stack_bytes += size
        data = e.b.stack(I8, size, ALIGNMENT)
        buffer = replace(buffer, base=data.offset(-buffer.low), allocation=permanent(e))
    elif is_local and size is not None and 0 <= size <= _HOISTED and e.loop_depth:
        with e.in_prologue():
            owned = _on_heap(e, buffer)
        e.at_exit.append(lambda: free(e, owned))
        buffer = replace(owned, allocation=permanent(e), generation=e.b.index(0))
    else:
        buffer = _on_heap(e, buffer)
        scope = program.lifetimes.scopes.get(result)
        if scope and not (is_local and program.lifetimes.is_freed(result)):
            e.at_end[scope].append(partial(_free_if_alive, e, buffer))
    if strided_layout(result.type) or not is_written_before_read(result):
        _clear(e, buffer)
    return replace(buffer, alias_class=result)


@rule("ub.poison")
def poison(op: Operation, e: Emitter) -> Native:
    """Zeros, and a size of 0 wherever the type leaves it open."""
    if isinstance(type := op.results[0].type, FunctionType | UnrankedMemRefType):
        raise Unsupported(f"uses the type {type}, which cannot be executed")
    if not isinstance(type, MemRefType):
        return filled(e.b, type)
    buffer = new_buffer(e, type, e.scalars(max(size, 0) for size in shape_of(op.results[0])))
    _clear(e, buffer)
    return buffer


@rule("memref.dealloc")
def dealloc(op: memref.DeallocOp, e: Emitter) -> None:
    free(e, usable(e, op.memref))


@rule("bufferization.dealloc")
def conditional_dealloc(op: DeallocOp, e: Emitter) -> list[Value]:
    """Free what is owned and not retained; say of each retained buffer whether it is owned."""
    b, retained = e.b, [*map(e.memref, op.retained)]
    owned = [*zip(map(e.memref, op.memrefs), e.scalars(op.conditions))]

    def same(one: Memref, other: Memref) -> Value:
        return one.base.offset(one.low).eq(other.base.offset(other.low))

    for buffer, condition in owned:
        with b.when(condition & ~b.any(same(buffer, kept) for kept in retained)):
            _free_if_alive(e, buffer)
    return [b.any(owns & same(buffer, kept) for buffer, owns in owned) for kept in retained]


@rule("memref.realloc")
def realloc(op: Operation, e: Emitter) -> Memref:
    old, result = usable(e, op.operands[0]), op.results[0]
    _clear(e, new := new_buffer(e, result.type, sizes_of(e, result, op.operands[1:])))
    kept = [old.sizes[0].min(new.sizes[0])]
    copy_elements(e, replace(old, sizes=kept), replace(new, sizes=kept))
    free(e, old)
    return new


@rule("bufferization.clone")
def clone(op: Operation, e: Emitter) -> Memref:
    return cloned(e, usable(e, op.operands[0]), op.results[0].type)


def cloned(e: Emitter, source: Memref, type: Attribute) -> Memref:
    copy = new_buffer(e, type, source.sizes)
    if strided_layout(type):
        _clear(e, copy)
    copy_elements(e, source, copy)
    return replace(copy, rank=source.rank)


@rule("memref.copy")
def copy(op: memref.CopyOp, e: Emitter) -> None:
    """As if all were read before any is written."""
    b, source, target = e.b, usable(e, op.source), usable(e, op.destination, writes=True)
    rank = max(len(source.sizes), len(target.sizes))
    agree = source.rank.eq(target.rank) & b.all(map(Value.eq, source.sizes, target.sizes))
    e.require(agree, "copies the shape {} into the shape {}", source.sizes, target.sizes)
    source, target = padded(source, rank), padded(target, rank)
    classes = {source.alias_class, target.alias_class}
    if (None not in classes and len(classes) == 2) or rank == 0:
        copy_elements(e, source, target)
        return
    overlap = ranges_meet(source, target)
    with b.when(overlap, rare=True):
        between = cloned(e, source, source.element)
        copy_elements(e, between, target)
        free(e, between)
    with b.when(~overlap):
        copy_elements(e, source, target)


def padded(view: Memref, rank: int) -> Memref:
    """With more axes of size 1."""
    ones = [view.base.builder.index(1)] * (rank - len(view.sizes))
    return replace(view, sizes=[*view.sizes, *ones], strides=[*view.strides, *ones])


def copy_elements(e: Emitter, source: Memref, target: Memref) -> None:
    """Between views that do not overlap."""
    _spend_on(e, source)
    with e.b.when(e.b.all(size.ne(0) for size in source.sizes)):
        copy_views(e.b, source, target)


@rule("memref.get_global")
def get_global(op: memref.GetGlobalOp, e: Emitter) -> Memref:
    b, program = e.b, e.program
    definition = program.lowered.symbols.lookup(op, op.name_)
    array = program.lowered.contents(definition)
    if definition not in program.globals:
        symbol = f"g{len(program.globals)}"
        program.globals[definition] = program.interface.new_global(
            symbol, program.llvm, owner_of(array)
        )
    start = b.address_of(program.globals[definition])
    size, writable = array.itemsize, array.flags.writeable
    return Memref(
        op.memref.type.element_type,
        start,
        offset=b.index(byte_offset(array) // size),
        low=b.index(0),
        high=b.index(owner_of(array).nbytes),
        writable=b.constant(writable, I1),
        allocation=permanent(e),
        generation=b.index(0),
        rank=b.index(array.ndim),
        sizes=e.scalars(array.shape),
        strides=e.scalars(stride // size for stride in array.strides),
        alias_class=program.outside_class(definition) if writable else definition,
    )
