"""Checking at run time that memrefs lie apart, where a rewrite has relied on it.

The tests pass blocks, rows and columns of one array. They refuse rarer interleavings.
"""

from collections.abc import Iterable, Sequence

from xdsl.dialects.func import FuncOp

from xdsl_ext.calling.errors import Overlap
from xdsl_ext.calling.signature import NOALIAS, DistinctArguments
from xdsl_ext.native.builder import I64, Value
from xdsl_ext.native.emitter.arithmetic import floor_divide
from xdsl_ext.native.emitter.core import Emitter
from xdsl_ext.native.emitter.values import Memref, Native, reach


def byte_range(view: Memref) -> list[Value]:
    """The addresses of its lowest and its highest byte, unless it is empty."""
    least, most = reach(view.sizes, view.strides, view.offset)
    ends = least * view.itemsize, (most + 1) * view.itemsize - 1
    return [view.base.offset(end).cast("ptrtoint", I64) for end in ends]


def ranges_meet(one: Memref, other: Memref) -> Value:
    (low, high), (other_low, other_high) = byte_range(one), byte_range(other)
    return low.compare("ule", other_high) & other_low.compare("ule", high)


def _interleave(one: Memref, other: Memref, period: Value) -> Value:
    """Whether the two keep to different parts of each stretch of so many bytes."""

    def width(view: Memref) -> Value:
        steps = [abs(stride) * view.itemsize for stride in view.strides]
        inner = (
            step.binary("urem", period).eq(0).select(0, step * (n - 1))
            for n, step in zip(view.sizes, steps)
        )
        return sum(inner, period.like(view.itemsize))

    distance = byte_range(other)[0] - byte_range(one)[0]
    phase = distance - floor_divide(distance, period) * period
    return (width(one) <= phase) & (phase + width(other) <= period)


def require_apart(
    e: Emitter, values: Sequence[Native], pairs: Iterable[tuple[int, int]], message: str
) -> None:
    """The message has a place for each position of a pair."""
    b = e.b
    for pair in pairs:
        one, other = (values[n] for n in pair)
        assert isinstance(one, Memref) and isinstance(other, Memref)
        with b.when(ranges_meet(one, other), rare=True):
            periods = ((abs(stride) * one.itemsize).max(1) for stride in one.strides)
            apart = b.any(_interleave(one, other, period) for period in periods)
            is_empty = b.any(size.eq(0) for size in (*one.sizes, *other.sizes))
            e.require(apart | is_empty, message, *pair, fault=Overlap)


def _is_injective(view: Memref) -> Value:
    """Whether each axis steps past all that the axes with smaller strides reach."""
    b, axes = view.base.builder, [*zip(view.sizes, map(abs, view.strides))]
    holds = b.all(())
    for axis, (size, stride) in enumerate(axes):
        others = (each for n, each in enumerate(axes) if n != axis)
        inner = sum(((step <= stride).select(step * (n - 1), 0) for n, step in others), b.index(0))
        holds &= (size <= 1) | (stride > inner)
    return holds | b.any(size.eq(0) for size in view.sizes)


def require_distinct_arguments(e: Emitter, function: FuncOp, arguments: Sequence[Native]) -> None:
    if (distinct := DistinctArguments.of(function)) is None:
        return
    promise = f"but `{NOALIAS}` says that they are distinct"
    require_apart(
        e, arguments, distinct.pairs, f"has overlapping arguments {{}} and {{}}, {promise}"
    )
    for n in distinct.singles:
        view = arguments[n]
        assert isinstance(view, Memref)
        e.require(
            _is_injective(view),
            f"has overlapping elements in argument {{}}, {promise}",
            n,
            fault=Overlap,
        )
