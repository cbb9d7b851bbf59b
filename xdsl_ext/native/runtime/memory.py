"""Heap memory. A call lists what it allocates, and frees what is left however it ends.

Touching a fresh page costs more than most arithmetic on it, so large blocks are kept for reuse.
"""

import sys

from xdsl_ext.native.builder import I32, I64, PTR, VOID, WORD, Builder, Value
from xdsl_ext.native.records import Field, Record
from xdsl_ext.native.runtime.state import Call, Thread, holding, process_wide, routine

ALIGNMENT = 64
_KEPT_FROM = 1 << 16
_CACHE_BYTES = 1 << 29
_HUGE_PAGES_FROM = 1 << 22
_PAGE, _MADV_HUGEPAGE = 4096, 14


class _Block(Record):
    """Stands `ALIGNMENT` bytes before the data."""

    capacity = Field()
    next = Field(PTR)


class _Cache(Record):
    """The free blocks, the most recently used first."""

    lock = Field()
    first = Field(PTR)


class Allocation(Record):
    """What a call knows of a buffer. It outlives the data, so that a late use can be told."""

    generation = Field()
    """How often it has been freed. A memref is alive while it holds the same number."""
    data = Field(PTR)
    """Null unless the call must free it."""
    closure = Field(PTR)
    """That of the thread which made it."""
    next = Field(PTR)
    next_spare = Field(PTR)


@routine(PTR, I64)
def acquire(b: Builder, size: Value) -> Value:
    """Aligned memory with any contents, or null."""
    cache, found = process_wide(b, _Cache), b.variable(null := b.constant(0, PTR))
    with b.when(size >= _KEPT_FROM), holding(b, cache.address(_Cache.lock)):
        link = b.variable(cache.address(_Cache.first))
        with b.loop() as continue_if:
            block = _Block(link.get().load(PTR))
            continue_if(block.pointer.ne(null))
            fits = (block.capacity - size).compare("ule", size >> 2)
            with b.when(fits):
                link.get().store(block.next)
                found.set(block.pointer)
            continue_if(~fits)
            link.set(block.address(_Block.next))
    with b.when(found.get().eq(null)):
        with b.when(
            b.call("posix_memalign", I32, found.address, ALIGNMENT, size + ALIGNMENT).ne(0)
        ):
            b.leave(null)
        _Block(found.get()).capacity = size
        if sys.platform == "linux":
            with b.when(size >= _HUGE_PAGES_FROM):
                page = found.get().offset(-found.get().cast("ptrtoint", I64) & _PAGE - 1)
                b.call("madvise", I32, page, size - _PAGE, b.constant(_MADV_HUGEPAGE, I32))
    return found.get().offset(ALIGNMENT)


@routine(VOID, PTR)
def release(b: Builder, data: Value) -> None:
    block, cache = _Block(data.offset(-ALIGNMENT)), process_wide(b, _Cache)
    with b.when((block.capacity < _KEPT_FROM) | (block.capacity > _CACHE_BYTES)):
        b.call("free", VOID, block.pointer)
        b.leave()
    with holding(b, cache.address(_Cache.lock)):
        block.next, cache.first = cache.first, block.pointer
        link, total = b.variable(cache.address(_Cache.first)), b.variable(b.index(0))
        with b.loop() as continue_if:
            block = _Block(link.get().load(PTR))
            continue_if(block.pointer.ne(0))
            total.set(total.get() + block.capacity)
            continue_if(total.get() <= _CACHE_BYTES)
            link.set(block.address(_Block.next))
        evicted = b.variable(link.get().load(PTR))
        link.get().store(b.constant(0, PTR))
    with b.loop() as continue_if:
        block = _Block(evicted.get())
        continue_if(block.pointer.ne(0))
        evicted.set(block.next)
        b.call("free", VOID, block.pointer)


@routine(PTR, PTR, I64, PTR)
def allocate(b: Builder, thread: Value, size: Value, record: Value) -> Value:
    """The data of a new buffer, or null. Its `Allocation` is stored at `record`."""
    call, null = Call(Thread(thread).call), b.constant(0, PTR)
    with holding(b, call.address(Call.lock)):
        record.store(spare := call.spare_allocations)
        with b.when(spare.ne(null)):
            call.spare_allocations = Allocation(spare).next_spare
        with b.when(spare.eq(null)):
            record.store(new := b.call("calloc", PTR, Allocation.WORDS, WORD))
            with b.when(new.ne(null)):
                Allocation(new).next, call.allocations = call.allocations, new
    allocation = Allocation(record.load(PTR))
    with b.when(allocation.pointer.eq(null)):
        b.leave(null)
    allocation.closure = Thread(thread).closure
    allocation.data = data = acquire(b, size)
    return data


@routine(VOID, PTR, PTR)
def deallocate(b: Builder, thread: Value, record: Value) -> None:
    """Data that other threads of a parallel loop may be using stays until the call ends."""
    call, allocation = Call(Thread(thread).call), Allocation(record)
    with holding(b, call.address(Call.lock)):
        allocation.generation += 1
        is_shared = allocation.closure.ne(Thread(thread).closure)
        data = is_shared.select(b.constant(0, PTR), allocation.data)
        with b.when(data.ne(0)):
            allocation.data = 0
            allocation.next_spare, call.spare_allocations = call.spare_allocations, record
    with b.when(data.ne(0)):
        release(b, data)


@routine(VOID, PTR)
def free_all(b: Builder, call: Value) -> None:
    current = b.variable(Call(call).allocations)
    with b.loop() as continue_if:
        allocation = Allocation(current.get())
        continue_if(allocation.pointer.ne(0))
        current.set(allocation.next)
        with b.when(allocation.data.ne(0)):
            release(b, allocation.data)
        b.call("free", VOID, allocation.pointer)


@routine(VOID)
def recover_cache(b: Builder) -> None:
    """After a fork: a thread that held the lock is gone, and may have left the list broken."""
    cache = process_wide(b, _Cache)
    with b.when(cache.lock.ne(0)):
        cache.lock, cache.first = 0, 0
