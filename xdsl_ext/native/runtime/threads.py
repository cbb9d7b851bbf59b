"""The pool of threads behind parallel loops. They live on between calls, and never run Python.

A job is a function that takes iterations from a shared counter until none is left. The calling
thread offers some seats, runs the job itself, and waits only for the workers that took a seat.
"""

from xdsl_ext.native.builder import I1, I32, I64, PTR, VOID, Builder, Value
from xdsl_ext.native.records import Field, Record
from xdsl_ext.native.runtime.state import (
    OPAQUE,
    Call,
    Thread,
    new_thread,
    poll,
    process_wide,
    routine,
)

_SPINS = 1000
"""How often a thread that waits yields before it sleeps."""
_NAP_MICROSECONDS = 50
_STACK_BYTES = 8 << 20


class _Pool(Record):
    busy = Field()
    workers = Field()
    seats = Field()
    finished = Field()
    job = Field(PTR)
    closure = Field(PTR)
    call = Field(PTR)
    depth = Field()
    mutex = Field(words=OPAQUE)
    wake = Field(words=OPAQUE)


@routine(PTR, PTR)
def work(b: Builder, _: Value) -> Value:
    pool = process_wide(b, _Pool)
    seats, mutex = pool.address(_Pool.seats), pool.address(_Pool.mutex)
    with b.loop():
        spins = b.variable(b.index(0))
        with b.loop() as continue_if:
            continue_if(seats.load_atomic().eq(0) & (spins.get() < _SPINS))
            spins.set(spins.get() + 1)
            b.call("sched_yield", I32)
        with b.when(seats.load_atomic().eq(0)):
            b.call("pthread_mutex_lock", I32, mutex)
            with b.when(seats.load_atomic().eq(0)):
                b.call("pthread_cond_wait", I32, pool.address(_Pool.wake), mutex)
            b.call("pthread_mutex_unlock", I32, mutex)
        free = seats.load_atomic()
        with b.when(free > 0), b.when(seats.compare_and_swap(free, free - 1)):
            thread = new_thread(b, pool.call, is_caller=False)
            thread.closure, thread.depth = pool.closure, pool.depth
            b.call(pool.job, I1, thread.pointer, pool.closure)
            pool.address(_Pool.finished).update_atomic("add", 1)
    return b.constant(0, PTR)


def _start_workers(b: Builder, pool: _Pool, count: Value) -> None:
    """If the system grants fewer, those do the work."""
    null, attributes, handle = b.constant(0, PTR), b.stack(I64, OPAQUE), b.stack(I64, OPAQUE)
    with b.when(pool.workers.eq(0)):
        b.call("pthread_mutex_init", I32, pool.address(_Pool.mutex), null)
        b.call("pthread_cond_init", I32, pool.address(_Pool.wake), null)
    with b.loop() as continue_if:
        continue_if(pool.workers < count)
        b.call("pthread_attr_init", I32, attributes)
        b.call("pthread_attr_setstacksize", I32, attributes, _STACK_BYTES)
        error = b.call("pthread_create", I32, handle, attributes, work.address(b), null)
        b.call("pthread_attr_destroy", I32, attributes)
        continue_if(error.eq(0))
        pool.workers += 1


@routine(I1, PTR, PTR, PTR, I64)
def run_parallel(b: Builder, thread: Value, job: Value, closure: Value, threads: Value) -> Value:
    """Run a job on up to `threads` threads, or on this one alone while the pool has another."""
    pool, call = process_wide(b, _Pool), Call(Thread(thread).call)
    with b.when(threads <= 1):
        b.leave(b.call(job, I1, thread, closure))
    with b.when(~pool.address(_Pool.busy).compare_and_swap(0, 1)):
        b.leave(b.call(job, I1, thread, closure))
    _start_workers(b, pool, offered := threads - 1)
    pool.job, pool.closure, pool.call, pool.finished = job, closure, call.pointer, 0
    pool.depth, Thread(thread).closure = Thread(thread).depth, closure
    pool.address(_Pool.seats).update_atomic("xchg", offered)
    b.call("pthread_mutex_lock", I32, pool.address(_Pool.mutex))
    b.call("pthread_cond_broadcast", I32, pool.address(_Pool.wake))
    b.call("pthread_mutex_unlock", I32, pool.address(_Pool.mutex))

    b.call(job, I1, thread, closure)

    taken = offered - pool.address(_Pool.seats).update_atomic("xchg", 0)
    spins = b.variable(b.index(0))
    with b.loop() as continue_if:
        continue_if(pool.address(_Pool.finished).load_atomic() < taken)
        spins.set(spins.get() + 1)
        b.call("sched_yield", I32)
        with b.when(spins.get() > _SPINS):
            b.call("usleep", I32, b.constant(_NAP_MICROSECONDS, I32))
            poll(b, thread)
    Thread(thread).closure = 0
    pool.address(_Pool.busy).update_atomic("xchg", 0)
    return call.address(Call.status).load_atomic().eq(0)


@routine(VOID)
def forget_workers(b: Builder) -> None:
    """After a fork, which copies none of them."""
    pool = process_wide(b, _Pool)
    pool.busy, pool.workers, pool.seats = 0, 0, 0
