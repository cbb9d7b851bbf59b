"""
Which buffers may share memory, and so which effects must keep their order.

As in MLIR, the distinct arguments of a function are taken to share no memory with each other or
with a global. `distinct_arguments=False` drops that assumption.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import chain

from xdsl.ir import Operation, OpResult, SSAValue, Use

from xdsl_ext.analysis.effects import ALLOC, READ, Effect, declared_effects, is_buffer
from xdsl_ext.dialects.interfaces import ShapeQuery, lookup, view_source


class Origin(Enum):
    ALLOCATION = auto()
    ARGUMENT = auto()
    GLOBAL = auto()
    UNKNOWN = auto()
    """Chosen at run time: the result of a call, a select or a loop, for example."""


def base(buffer: SSAValue) -> SSAValue:
    """The buffer that `buffer` is a view of, or `buffer` itself."""
    while source := view_source(buffer):
        buffer = source
    return buffer


def origin(buffer: SSAValue) -> Origin:
    """Where the memory of `buffer` comes from."""
    owner = base(buffer).owner
    if not isinstance(owner, Operation):
        function = owner.parent_op()
        is_entry = function is not None and function.name == "func.func" and not owner.prev_block
        return Origin.ARGUMENT if is_entry else Origin.UNKNOWN
    if owner.name in ("memref.alloc", "memref.alloca"):
        return Origin.ALLOCATION
    return Origin.GLOBAL if owner.name == "memref.get_global" else Origin.UNKNOWN


def uses(buffer: SSAValue) -> Iterator[Use]:
    """The uses of the memory of `buffer` under any of its views, but for those that make a view."""
    views = [base(buffer)]
    while views:
        for use in views.pop().uses:
            results = use.operation.results
            if use.index < len(results) and view_source(results[use.index]):
                views.append(results[use.index])
            else:
                yield use


def leaks(buffer: SSAValue) -> Iterator[Operation]:
    """The ops through which the memory of `buffer` may get a name that `base` cannot follow."""
    for use in uses(buffer):
        user = use.operation
        blocks = (block for region in user.regions for block in region.blocks)
        if (
            not (declared_effects(user) or lookup(user, ShapeQuery))
            or (user.name.endswith(".store") and use.index == 0)
            or any(map(is_buffer, chain(user.results, *(block.args for block in blocks))))
        ):
            yield user


def may_alias(a: SSAValue | None, b: SSAValue | None, *, distinct_arguments: bool = True) -> bool:
    """Whether two buffers may share memory. None is the outside world, as in an `Effect`."""
    if a is None or b is None:
        known = a or b
        return known is None or is_exposed(known, distinct_arguments)
    a, b = base(a), base(b)
    if a is b:
        return True
    origins = {origin(a), origin(b)}
    if Origin.ALLOCATION in origins:
        allocation = a if origin(a) is Origin.ALLOCATION else b
        return Origin.UNKNOWN in origins and is_exposed(allocation, distinct_arguments)
    if origins == {Origin.GLOBAL}:
        return global_name(a) == global_name(b)
    return Origin.UNKNOWN in origins or not distinct_arguments


def conflict(
    first: Iterable[Effect], second: Iterable[Effect], *, distinct_arguments: bool = True
) -> tuple[Effect, Effect] | None:
    """A pair of effects, one from each side, whose order matters."""
    others = [effect for effect in second if effect.kind is not ALLOC]
    for a in first:
        for b in others if a.kind is not ALLOC else ():
            if (a.kind, b.kind) != (READ, READ) and may_alias(
                a.target, b.target, distinct_arguments=distinct_arguments
            ):
                return a, b
    return None


def is_exposed(buffer: SSAValue, distinct_arguments: bool) -> bool:
    """Whether code that is not handed `buffer` may reach it while the function runs."""
    source = origin(buffer)
    private = source is Origin.ALLOCATION or (source is Origin.ARGUMENT and distinct_arguments)
    return not private or any(op.name != "func.return" for op in leaks(buffer))


def global_name(buffer: SSAValue) -> object:
    """The symbol that the result of a `memref.get_global` stands for."""
    assert isinstance(buffer, OpResult)
    return buffer.op.properties["name"]
