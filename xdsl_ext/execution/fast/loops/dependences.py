"""A simple, conservative test of whether a loop can run as array operations.

Such a loop runs each op of its body for many iterations, its *lanes*, before the next op. That
keeps the result if each array that the loop writes

- has its accesses to every element in the same order either way, or
- is a small temporary that can be expanded, so that each lane writes a part of its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from math import prod
from typing import Self

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineBinaryOpKind

from xdsl_ext.execution.core.accesses import Access
from xdsl_ext.execution.core.loops import Loop, loops_of
from xdsl_ext.execution.fast.loops.body import Body
from xdsl_ext.execution.fast.loops.expansion import Expansion
from xdsl_ext.execution.fast.loops.linear import Division, Linear

MAX_TEMPORARY = 2**14
"""The number of elements of the largest temporary that is expanded."""


def needed_expansions(body: Body) -> dict[SSAValue, Expansion] | None:
    """The temporaries to expanded for the loop to run as lanes; None if it cannot.

    The answer assumes that different memrefs share no memory.
    """
    if not body.is_uniform:
        return None
    expansions: dict[SSAValue, Expansion] = {}
    for array in body.written:
        uses = [_Use.of(access, body) for access in body.accesses[array]]
        if not _keeps_order(uses, body):
            if (expansion := _expansion(array, uses, body)) is None:
                return None
            expansions[array] = expansion
    return expansions


def is_race_free(body: Body) -> bool:
    """Whether no iteration writes an element that another accesses, if memrefs share no memory."""
    return body.is_uniform and all(
        _is_loop_independent(first, second, body.loop, body)
        for array in body.written
        for first, second in combinations_with_replacement(
            [_Use.of(access, body) for access in body.accesses[array]], 2
        )
        if first.access.stored or second.access.stored
    )


@dataclass(frozen=True)
class _Use:
    access: Access
    forms: tuple[Linear | None, ...]
    loops: tuple[Loop, ...]
    """The inner loops around it."""

    @classmethod
    def of(cls, access: Access, body: Body) -> Self:
        loops = body.loop.and_inner()[1:]
        for op in _ancestors(access.op, body.loop.op):
            loops += loops_of(op)
        return cls(access, tuple(map(body.linear, access.subscripts)), tuple(loops))

    def loops_shared_with(self, other: "_Use") -> list[Loop]:
        variables = {loop.variable for loop in other.loops}
        return [loop for loop in self.loops if loop.variable in variables]


def _ancestors(op: Operation, top: Operation) -> Iterator[Operation]:
    while (parent := op.parent_op()) is not None and parent is not top:
        yield (op := parent)


def _distances(first: _Use, second: _Use, loop: Loop, body: Body) -> set[int | None]:
    """Dependence distances: by how many iterations of `loop` `second` reaches an element first.

    Each subscript that settles this gives an answer, which is None if they never meet.
    """
    step = body.linear(loop.step)
    distances = set[int | None]()
    for a, b in zip(first.forms, second.forms):
        if a is None or b is None or (gap := b - a).terms:
            continue
        factor, rest = a.split(loop.variable)
        if body.changing.isdisjoint(rest.values):
            stride = factor * ((step.constant or 1) if step and not step.terms else 1)
            if gap.constant and (not stride or gap.constant % stride):
                distances.add(None)
            elif stride:
                distances.add(gap.constant // stride)
    return distances


def _is_loop_independent(first: _Use, second: _Use, loop: Loop, body: Body) -> bool:
    """Whether two accesses can only meet in the same iteration of `loop`."""
    return not _distances(first, second, loop, body).isdisjoint({0, None})


def _keeps_order(uses: Sequence[_Use], body: Body) -> bool:
    """Whether every dependence stays in its iteration or goes forward in the text."""

    def is_forward(first: _Use, second: _Use) -> bool:
        return any(
            distance and distance < 0 for distance in _distances(first, second, body.loop, body)
        ) and all(
            _is_loop_independent(first, second, loop, body)
            for loop in first.loops_shared_with(second)
        )

    return all(
        _is_loop_independent(first, second, body.loop, body) or is_forward(first, second)
        for first, second in combinations_with_replacement(uses, 2)
        if first.access.stored or second.access.stored
    )


def _expansion(array: SSAValue, uses: Sequence[_Use], body: Body) -> Expansion | None:
    type = array.type
    if not isinstance(type, MemRefType) or not type.has_static_shape():
        return None
    shape = type.get_shape()
    if not 0 < prod(shape) <= MAX_TEMPORARY or body.linear(body.loop.step) != Linear(1):
        return None
    match _varying_dims(uses, body):
        case [] if all(_is_private(use, uses, body) for use in uses):
            return Expansion(body.loop, shape, None, 1, {use.access.op: 0 for use in uses})
        case [dim]:
            return _circular(shape, dim, uses, body)
        case _:
            return None


def _varying_dims(uses: Sequence[_Use], body: Body) -> list[int]:
    subscripts = (each for use in uses for each in enumerate(use.access.subscripts))
    return list({dim for dim, subscript in subscripts if subscript.values & body.varying})


def _is_private(load: _Use, uses: Sequence[_Use], body: Body) -> bool:
    """Whether an iteration never reads an element here before its own first write to it.

    All iterations write the same elements, so nothing then passes from one to the next.
    """
    if load.access.stored:
        return True
    position = uses.index(load)
    earlier = [use for use in uses[:position] if use.access.stored]
    if None not in load.forms and any(
        store.forms == load.forms and _always_precedes(store.access.op, load.access.op)
        for store in earlier
    ):
        return True
    return not any(use.access.stored for use in uses[position:]) and all(
        _is_loop_independent(store, load, loop, body) or _repeats(store, loop, body)
        for store in earlier
        for loop in store.loops_shared_with(load)
    )


def _always_precedes(earlier: Operation, later: Operation) -> bool:
    return earlier.parent is not None and earlier.parent.is_ancestor(later)


def _repeats(store: _Use, loop: Loop, body: Body) -> bool:
    """Whether each iteration of an inner loop writes the same elements."""
    inner = Body(loop, body.liveness)
    return inner.is_uniform and not inner.guards and not _varying_dims([store], inner)


def _circular(
    shape: tuple[int, ...], dim: int, uses: Sequence[_Use], body: Body
) -> Expansion | None:
    """For a buffer whose row `(i + c) mod n` each iteration writes, before it reads any row."""
    rows = [row for use in uses if (row := _row(use.forms[dim], body.loop.variable))]
    stores = [use for use in uses if use.access.stored]
    if len(rows) < len(uses) or uses[: len(stores)] != stores:
        return None
    newest, period = rows[0]
    lags = {use.access.op: (newest - offset) % period for use, (offset, _) in zip(uses, rows)}
    fits = period <= shape[dim] and all(n == period for _, n in rows)
    if not fits or any(lags[store.access.op] for store in stores):
        return None
    for store, load in product(stores, uses[len(stores) :]):
        if not all(
            _is_loop_independent(store, load, loop, body) for loop in store.loops_shared_with(load)
        ):
            return None
    return Expansion(body.loop, shape, dim, period, lags, newest)


def _row(form: Linear | None, variable: SSAValue) -> tuple[int, int] | None:
    """The `c` and `n` of `(variable + c) mod n`."""
    match form and not form.constant and list(form.terms):
        case [(Division(AffineBinaryOpKind.Mod, dividend, period), 1)]:
            offset = dividend - Linear.of(variable)
            return None if offset.terms else (offset.constant, period)
        case _:
            return None
