"""
Which buffers may share memory, and so which effects must keep their order.

The answers here hold for every call of the function, and need no look outside it. Two arguments
may alias unless one is marked `llvm.noalias`, and a buffer of unknown origin may alias any that
has escaped. `memory.py` builds on this for rewrites that may add such marks.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import chain, product

from xdsl.dialects import func, memref
from xdsl.ir import BlockArgument, Operation, SSAValue, Use

from xdsl_ext.analysis.effects import ALLOC, READ, Effect, declared_effects
from xdsl_ext.analysis.layouts import is_injective
from xdsl_ext.analysis.slices import box_of
from xdsl_ext.dialects.interfaces import ShapeQuery, is_buffer, lookup, view_source

NOALIAS = "llvm.noalias"
"""On an argument: while it or another is written, the two share no memory, and no two of its own
elements have one address. The engines check that at each call."""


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
    buffer = base(buffer)
    if not isinstance(owner := buffer.owner, Operation):
        is_entry = isinstance(owner.parent_op(), func.FuncOp) and not owner.prev_block
        return Origin.ARGUMENT if is_entry else Origin.UNKNOWN
    if isinstance(owner, memref.GetGlobalOp):
        return Origin.GLOBAL
    own = declared_effects(owner) or ()
    # An op that also frees, as a realloc does, may give back the memory that it took.
    is_fresh = (ALLOC, buffer, owner) in own and all(effect.target is buffer for effect in own)
    return Origin.ALLOCATION if is_fresh else Origin.UNKNOWN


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


def escapes(buffer: SSAValue) -> Iterator[Use]:
    """The uses through which the memory of `buffer` may get a name that `base` cannot follow."""
    for use in uses(buffer):
        user, value = use.operation, use.operation.operands[use.index]
        targets = [effect.target for effect in declared_effects(user) or ()]
        # An op that takes a buffer and does nothing to it is there to store it or hand it on.
        is_accessed = value in targets or lookup(user, ShapeQuery)
        blocks = (block for region in user.regions for block in region.blocks)
        if not is_accessed or any(map(is_buffer, chain(user.results, *(b.args for b in blocks)))):
            yield use


def is_exposed(buffer: SSAValue) -> bool:
    """Whether code that is not handed `buffer` may reach it while the function runs."""
    return origin(buffer) is not Origin.ALLOCATION or any(
        not isinstance(use.operation, func.ReturnOp) for use in escapes(buffer)
    )


def is_noalias(argument: SSAValue) -> bool:
    function = argument.owner.parent_op()
    assert isinstance(argument, BlockArgument) and isinstance(function, func.FuncOp)
    return bool(function.arg_attrs) and NOALIAS in function.arg_attrs.data[argument.index].data


def may_alias(a: SSAValue | None, b: SSAValue | None) -> bool:
    """Whether two buffers may share memory. None is the outside world, as in an `Effect`."""
    if a is None or b is None:
        known = a or b
        return known is None or is_exposed(known)
    a, b = base(a), base(b)
    if a is b:
        return True
    origins = {origin(a), origin(b)}
    if Origin.ALLOCATION in origins:
        allocation = a if origin(a) is Origin.ALLOCATION else b
        return Origin.UNKNOWN in origins and is_exposed(allocation)
    if origins == {Origin.GLOBAL}:
        return global_name(a) == global_name(b)
    return origins != {Origin.ARGUMENT} or not (is_noalias(a) or is_noalias(b))


def are_disjoint_views(a: SSAValue, b: SSAValue) -> bool:
    """Whether two buffers lie in subviews of one buffer that share no element.

    If both are defined in one loop, this holds within an iteration only.
    """
    return any(
        x.source is y.source
        and is_injective(x.source)
        and any(p.precedes(q) or q.precedes(p) for p, q in zip(box_of(x), box_of(y), strict=True))
        for x, y in product(_subviews(a), _subviews(b))
    )


def _subviews(buffer: SSAValue) -> list[memref.SubviewOp]:
    op = buffer.owner
    return [op, *_subviews(op.source)] if isinstance(op, memref.SubviewOp) else []


def conflicts(first: Iterable[Effect], second: Iterable[Effect]) -> Iterator[tuple[Effect, Effect]]:
    """The pairs of effects, one from each side, whose order may matter."""
    others = [effect for effect in second if effect.kind is not ALLOC]
    for a in first:
        for b in others if a.kind is not ALLOC else ():
            if (a.kind, b.kind) != (READ, READ) and may_alias(a.target, b.target):
                yield a, b


def conflict(first: Iterable[Effect], second: Iterable[Effect]) -> tuple[Effect, Effect] | None:
    return next(conflicts(first, second), None)


def global_name(buffer: SSAValue) -> object:
    """The symbol that the result of a `memref.get_global` stands for."""
    assert isinstance(buffer.owner, memref.GetGlobalOp)
    return buffer.owner.name_
