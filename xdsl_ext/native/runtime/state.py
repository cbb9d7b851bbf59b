"""The state of a call, how it fails, and how a routine of the runtime is defined."""

import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from llvmlite import ir

from xdsl_ext.native.builder import (
    I1,
    I32,
    I64,
    PTR,
    VOID,
    WORD,
    Builder,
    Type,
    Value,
    define_global,
)
from xdsl_ext.native.records import Field, Record

MAX_DETAILS = 64
"""How many numbers a failure can report."""
RAISED = -1
"""The status of a call that the host has stopped."""
POLL = -1
"""The request with which the host is asked whether to go on."""
FUEL = 1 << 22
"""How many ops a thread runs, roughly, between two looks at the status of its call."""
OPAQUE = 16
"""The words that hold any type of the POSIX threads."""
_POLL_MICROSECONDS = 100_000


class Call(Record):
    """One call from outside, which its threads share. The caller sets the first three fields."""

    threads = Field()
    host = Field(PTR)
    """`i1 (Call*, i64 request, i64* words)`: runs an external function or polls, if not null."""
    host_data = Field(PTR)
    status = Field()
    """0, `RAISED`, or the number of the check that has failed."""
    failed_iteration = Field()
    """The `iteration` of the thread that failed."""
    details = Field(words=MAX_DETAILS)
    exception = Field(PTR, words=3)
    """Why the host stopped the call, in a form of its own."""
    stack_needed = Field()
    """The bytes of stack that the program may take before its next recursive call."""
    last_poll = Field()
    lock = Field()
    allocations = Field(PTR)
    spare_allocations = Field(PTR)


class Thread(Record):
    """One thread's part in a call. Each compiled function takes it first, and returns success."""

    call = Field(PTR)
    fuel = Field()
    depth = Field()
    """How many recursive calls are open."""
    is_caller = Field()
    stack_end = Field()
    """The address to which its stack can grow."""
    closure = Field(PTR)
    """That of the parallel loop which it shares with other threads, or null."""
    iteration = Field()
    """The first of the run of that loop's iterations that it is in."""


@dataclass(frozen=True)
class Routine:
    """A function of the runtime. Calling this emits a call to it."""

    name: str
    result: Type
    parameters: Sequence[Type]
    body: Callable[..., Value | None]

    def __call__(self, b: Builder, *arguments: int | Value) -> Value:
        return b.call(self.name, self.result, *arguments)

    def address(self, b: Builder) -> Value:
        return b.address_of(b.module.globals[self.name])

    def define(self, module: Any, linkage: str = "") -> None:
        b = Builder(module, self.name, self.result, self.parameters)
        b.function.linkage = linkage
        b.leave(self.body(b, *b.arguments))


ROUTINES: list[Routine] = []


def routine(result: Type, *parameters: Type) -> Callable[[Callable[..., Value | None]], Routine]:
    def register(body: Callable[..., Value | None]) -> Routine:
        ROUTINES.append(Routine(f"xdsl_ext_{body.__name__}", result, parameters, body))
        return ROUTINES[-1]

    return register


_R = TypeVar("_R", bound=Record)


def process_wide(b: Builder, record: type[_R]) -> _R:
    """The one instance of a record, which starts as zeros."""
    if record.__name__ not in b.module.globals:
        zeros = ir.Constant(ir.ArrayType(I64, record.WORDS), None)
        define_global(b.module, record.__name__, zeros)
    return record(b.address_of(b.module.globals[record.__name__]))


@contextmanager
def holding(b: Builder, lock: Value) -> Generator[None]:
    """A spin lock, for a few instructions."""
    with b.loop() as continue_if:
        continue_if(~lock.compare_and_swap(0, 1))
        b.call("sched_yield", I32)
    yield
    lock.update_atomic("xchg", 0)


class _StackKey(Record):
    """Under which each thread keeps the end of its stack, since asking the system is slow."""

    successor = Field()
    """The key plus one, or 0 until there is one."""


def _ask_stack_end(b: Builder) -> Value:
    """Null if the system does not tell."""
    handle = b.call("pthread_self", PTR)
    if sys.platform == "darwin":
        size = b.call("pthread_get_stacksize_np", I64, handle)
        return b.call("pthread_get_stackaddr_np", PTR, handle).offset(-size)
    attributes, end = b.stack(I64, OPAQUE), b.variable(b.constant(0, PTR))
    with b.when(b.call("pthread_getattr_np", I32, handle, attributes).eq(0)):
        b.call("pthread_attr_getstack", I32, attributes, end.address, b.stack(I64))
        b.call("pthread_attr_destroy", I32, attributes)
    return end.get()


@routine(I64)
def stack_end(b: Builder) -> Value:
    successor = process_wide(b, _StackKey).address(_StackKey.successor)
    with b.when(successor.load_atomic().eq(0), rare=True):
        new = b.variable(b.index(0))
        with b.when(b.call("pthread_key_create", I32, new.address, b.constant(0, PTR)).ne(0)):
            b.leave(_ask_stack_end(b).cast("ptrtoint", I64))
        successor.compare_and_swap(0, new.get() + 1)
    key = successor.load_atomic() - 1
    end = b.variable(b.call("pthread_getspecific", PTR, key))
    with b.when(end.get().eq(0), rare=True):
        end.set(_ask_stack_end(b))
        b.call("pthread_setspecific", I32, key, end.get())
    return end.get().cast("ptrtoint", I64)


def new_thread(b: Builder, call: Value, *, is_caller: bool) -> Thread:
    thread = Thread.on_stack(b)
    thread.call, thread.fuel, thread.is_caller = call, FUEL, is_caller
    thread.stack_end = stack_end(b)
    return thread


def _comes_first(thread: Thread, status: Value) -> Value:
    """Whether this thread's work would come before any failure, if the loop ran in order."""
    return status.eq(0) | (
        status.ne(RAISED) & (thread.iteration < Call(thread.call).failed_iteration)
    )


@routine(VOID, PTR, I64, PTR, I64)
def fail(b: Builder, pointer: Value, check: Value, details: Value, count: Value) -> None:
    """Record a failed check, unless one has failed in an earlier iteration."""
    thread = Thread(pointer)
    call = Call(thread.call)
    with holding(b, call.address(Call.lock)):
        status = call.address(Call.status).load_atomic()
        with b.when(_comes_first(thread, status)):
            call.failed_iteration = thread.iteration
            b.call("memcpy", PTR, call.address(Call.details), details, count * WORD)
            call.address(Call.status).compare_and_swap(status, check)


@routine(I1, PTR, I64, PTR)
def ask_host(b: Builder, thread: Value, request: Value, words: Value) -> Value:
    call = Call(Thread(thread).call)
    succeeded = b.call(call.host, I1, call.pointer, request, words)
    with b.when(~succeeded):
        call.address(Call.status).update_atomic("xchg", RAISED)
    return succeeded


@routine(I1, PTR)
def poll(b: Builder, pointer: Value) -> Value:
    """Whether to go on: no earlier iteration has failed, and the host has not been interrupted."""
    thread = Thread(pointer)
    call = Call(thread.call)
    thread.fuel = FUEL
    status = call.address(Call.status)
    with b.when(thread.is_caller.ne(0) & call.host.ne(0) & status.load_atomic().ne(RAISED)):
        time, null = b.stack(I64, 2), b.constant(0, PTR)
        b.call("gettimeofday", I32, time, null)
        now = time.load(I64) * 1_000_000 + time.offset(WORD).load(I32).resize(I64)
        last = call.last_poll
        with b.when(abs(now - last) >= _POLL_MICROSECONDS):  # The clock may be set back.
            call.last_poll = now
            with b.when(last.ne(0)):
                ask_host(b, pointer, POLL, null)
    return _comes_first(thread, status.load_atomic())
