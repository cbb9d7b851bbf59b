"""Straight-line programs over numbered slots: the form in which a body runs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from xdsl.ir import Operation

from xdsl_ext.calling.errors import Fault, located
from xdsl_ext.execution.core.scalars.encoding import Function

Slots: TypeAlias = list[Any]
Program: TypeAlias = Callable[[Slots], None]


class Step(NamedTuple):
    op: Operation
    """Where a fault is reported."""
    function: Function
    arguments: tuple[int, ...]
    result: int
    has_effect: bool = False
    out: int | None = None
    """The slot of the array into which a ufunc writes."""


def needed(steps: Sequence[Step], wanted: Iterable[int]) -> list[Step]:
    """The steps that have effects, or lead to one or to a wanted slot."""
    live = set(wanted)
    kept: list[Step] = []
    for step in reversed(steps):
        if step.has_effect or step.result in live:
            kept.append(step)
            live.update(step.arguments)
    return kept[::-1]


def inputs(steps: Sequence[Step]) -> set[int]:
    """The slots that the steps use and do not set."""
    used = {slot for step in steps for slot in (*step.arguments, step.out) if slot is not None}
    return used - {step.result for step in steps}


def dying(steps: Sequence[Step], wanted: Collection[int] = ()) -> list[list[int]]:
    """For each step, the results of steps that are of no use after it."""
    last = {slot: n for n, step in enumerate(steps) for slot in (*step.arguments, step.result)}
    dead: list[list[int]] = [[] for _ in steps]
    for step in steps:
        if step.result not in wanted:
            dead[last[step.result]].append(step.result)
    return dead


def program(steps: Sequence[Step], wanted: Collection[int] = ()) -> Program:
    """Run the steps in turn. Of their results only the wanted ones stay in the slots."""
    rows = list(zip(steps, dying(steps, wanted)))

    def run(slots: Slots) -> None:
        fetch = slots.__getitem__
        for (op, function, arguments, result, _, out), dead in rows:
            try:
                if out is None:
                    slots[result] = function(*map(fetch, arguments))
                else:
                    slots[result] = function(*map(fetch, arguments), out=slots[out])
            except Fault as fault:
                raise located(op, fault) from fault
            for slot in dead:
                slots[slot] = None

    return run
