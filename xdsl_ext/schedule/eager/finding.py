"""Handles to given payload ops, made by steps that the script can replay."""

from collections.abc import Iterable
from typing import Any

from xdsl.ir import Attribute, Operation, OpResult, SSAValue

from xdsl_ext.diagnostics import name_of
from xdsl_ext.dialects.transform.handles import CastOp, MergeHandlesOp
from xdsl_ext.dialects.transform.navigation import (
    GetConsumersOfResultOp,
    GetProducerOfOperandOp,
    MatchOp,
)
from xdsl_ext.dialects.transform.types import ANY_OP
from xdsl_ext.schedule.eager.core import Core
from xdsl_ext.schedule.eager.handle import Handle


def handle_to(schedule: Core, op: Operation) -> Handle:
    """A handle that exists; or else one from a neighbour, from a list, or from the op around it."""
    if (found := _holder(schedule, op)) is not None:
        return found
    if not schedule.payload.is_ancestor(op):
        raise ValueError(f"this '{name_of(op)}' is not in the payload any more")
    if (step := _from_neighbour(schedule, op)) is not None:
        return schedule.apply(step)[0]
    if (listing := _holder(schedule, op, alone=False)) is None:
        if (parent := op.parent_op()) is None or op is schedule.payload:
            raise ValueError(f"every handle to '{name_of(op)}' is consumed or out of reach")
        symbol = op.get_attr_or_prop("sym_name")
        attributes = {"sym_name": symbol} if symbol else None
        match = MatchOp(handle_to(schedule, parent), [name_of(op)], op_attrs=attributes)
        (listing,) = schedule.apply(match)
    return listing[listing.ops.index(op)]


def as_handles(schedule: Core, argument: Any) -> Any:
    """A payload op stands for a handle to it. A transform op must never use a payload value."""
    match argument:
        case Operation():
            return handle_to(schedule, argument)
        case SSAValue() if not isinstance(argument, Handle):
            raise TypeError("expected a handle, but got a value of the payload; use `get_result`")
        case list() | tuple():
            return [as_handles(schedule, each) for each in argument]
        case _:
            return argument


def handle_to_all(schedule: Core, ops: Iterable[Operation]) -> Handle:
    return merged(schedule, [handle_to(schedule, op) for op in ops])


def merged(schedule: Core, handles: list[Handle], deduplicate: bool = False) -> Handle:
    """`merge_handles`, which needs at least one handle, and all of one type."""
    if not handles:
        return schedule.apply(MatchOp(handle_to(schedule, schedule.payload), []))[0]
    if len(handles) == 1 and not deduplicate:
        return handles[0]
    if len({handle.type for handle in handles}) > 1:
        handles = [typed(schedule, handle, ANY_OP) for handle in handles]
    return schedule.apply(MergeHandlesOp(handles, deduplicate=deduplicate))[0]


def typed(schedule: Core, handle: Handle, type: Attribute) -> Handle:
    return handle if handle.type == type else schedule.apply(CastOp(handle, type))[0]


def _holder(schedule: Core, op: Operation, alone: bool = True) -> Handle | None:
    """The shortest handle in scope that lists the op."""
    usable = filter(schedule.state.is_usable, schedule.state.index.holders(op))
    best = min(usable, key=lambda handle: len(handle.slots), default=None)
    if best is None or best.value is None or (alone and len(best.slots) > 1):
        return None
    return Handle(schedule, best.value)


def _from_neighbour(schedule: Core, op: Operation) -> Operation | None:
    for use in (use for result in op.results for use in result.uses):
        if (user := _holder(schedule, use.operation)) is not None:
            return GetProducerOfOperandOp(user, use.index)
    for operand in op.operands:
        if not isinstance(operand, OpResult) or not operand.has_one_use():
            continue
        if (producer := _holder(schedule, operand.op)) is not None:
            return GetConsumersOfResultOp(producer, operand.index)
    return None
