"""The rules of the ops that go from one place in the payload to another."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from xdsl.ir import Attribute, Operation, OpResult
from xdsl.traits import IsolatedFromAbove

from xdsl_ext.diagnostics import error, name_of
from xdsl_ext.dialects.extension import TILING_RULES
from xdsl_ext.dialects.interfaces import LoopLike, lookup
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.transform.navigation import (
    GetConsumersOfResultOp,
    GetDefiningOp,
    GetOperandOp,
    GetParentOp,
    GetProducerOfOperandOp,
    GetResultOp,
    Interface,
    MatchOp,
    PickingOp,
)
from xdsl_ext.dialects.transform.regions import ancestors
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.registry import Results, rule
from xdsl_ext.schedule.state import State

_T = TypeVar("_T")

_TILED_WITHOUT_MAPS = {
    "linalg.pack",
    "linalg.softmax",
    "linalg.unpack",
    "linalg.winograd_filter_transform",
    "linalg.winograd_input_transform",
    "linalg.winograd_output_transform",
    "tensor.pad",
}
_FAMILIES: dict[Interface, Callable[[Operation], bool]] = {
    Interface.LinalgOp: lambda op: Structured.of(op) is not None,
    Interface.TilingInterface: lambda op: (
        Structured.of(op) is not None
        or name_of(op) in _TILED_WITHOUT_MAPS
        or TILING_RULES.of(op) is not None
    ),
    Interface.LoopLikeInterface: lambda op: lookup(op, LoopLike) is not None,
}


def _filters(op: MatchOp) -> Iterator[Callable[[Operation], bool]]:
    if op.ops is not None:
        names = {name.data for name in op.ops}
        yield lambda candidate: name_of(candidate) in names
    if op.interface is not None:
        yield _FAMILIES[Interface(op.interface.value.data)]
    if (attributes := op.op_attrs) is not None:
        yield lambda candidate: all(
            candidate.get_attr_or_prop(name) == value for name, value in attributes.data.items()
        )
    if op.filter_result_type is not None:
        yield lambda candidate: candidate.result_types == (op.filter_result_type,)
    if op.filter_operand_types is not None:
        yield partial(_has_operand_types, op, op.filter_operand_types.data)


def _has_operand_types(op: MatchOp, types: Sequence[Attribute], candidate: Operation) -> bool:
    if len(types) == 1:
        return all(type == types[0] for type in candidate.operand_types)
    if len(types) != len(candidate.operands):
        found = error(op, "filter_operand_types must list one type, or one for each operand")
        raise DefiniteFailure(found.note(candidate, "has another number of operands"))
    return candidate.operand_types == types


@rule(MatchOp)
def match(op: MatchOp, state: State) -> Results:
    if len(targets := state.ops(op.target)) != 1:
        raise DefiniteFailure(error(op, "requires exactly one target handle"))
    found = list(targets[0].walk(region_first=True))
    for passes in _filters(op):
        found = list(filter(passes, found))
    return [found]


@rule(GetConsumersOfResultOp)
def get_consumers_of_result(op: GetConsumersOfResultOp, state: State) -> Results:
    targets, number = state.ops(op.target), op.result_number.value.data
    if len(targets) > 1:
        raise DefiniteFailure(error(op, "handle must be mapped to exactly one payload op"))
    if targets and not 0 <= number < len(targets[0].results):
        raise DefiniteFailure(error(op, "result number overflow"))
    return [[use.operation for target in targets for use in target.results[number].uses]]


@rule(GetDefiningOp)
def get_defining_op(op: GetDefiningOp, state: State) -> Results:
    owners: list[Operation] = []
    for value in state.values(op.target):
        if not isinstance(value, OpResult):
            found = error(op, "cannot get defining op of block argument")
            raise SilenceableFailure(found.note(value, "target value"))
        owners.append(value.op)
    return [owners]


@rule(GetParentOp)
def get_parent_op(op: GetParentOp, state: State) -> Results:
    def qualifies(parent: Operation) -> bool:
        isolated = parent.has_trait(IsolatedFromAbove, value_if_unregistered=False)
        named = op.op_name is None or name_of(parent) == op.op_name.data
        return named and (isolated or not op.isolated_from_above)

    parents: list[Operation] = []
    for target in state.ops(op.target):
        candidates = list(filter(qualifies, ancestors(target)))
        if len(candidates) >= op.nth_parent.value.data:
            parents.append(candidates[op.nth_parent.value.data - 1])
        elif op.allow_empty_results:
            break
        else:
            found = error(op, "could not find a parent op that matches all requirements")
            raise SilenceableFailure(found.note(target, "target op"))
    return [list(dict.fromkeys(parents)) if op.deduplicate else parents]


@rule(GetProducerOfOperandOp)
def get_producer_of_operand(op: GetProducerOfOperandOp, state: State) -> Results:
    number = op.operand_number.value.data
    producers: list[Operation] = []
    for target in state.ops(op.target):
        operand = target.operands[number] if 0 <= number < len(target.operands) else None
        if not isinstance(operand, OpResult):
            message = f"could not find a producer for operand number: {number} of {name_of(target)}"
            raise SilenceableFailure(error(op, message).note(target, "target op"))
        producers.append(operand.op)
    return [producers]


def pick(op: PickingOp, target: Operation, values: Sequence[_T]) -> list[_T]:
    picked: list[int] = []
    for given in op.positions:
        position = given + len(values) if given < 0 else given
        if position >= len(values):
            problem = (
                f"position overflow {position} (updated from {given}) for maximum {len(values)}"
            )
        elif position < 0:
            problem = f"position underflow {position} (updated from {given})"
        elif position in picked:
            problem = f"repeated position {position} (updated from {given})"
        else:
            picked.append(position)
            continue
        note = "while considering positions of this payload operation"
        raise SilenceableFailure(error(op, problem).note(target, note))
    if op.is_all or op.is_inverted:
        return [value for position, value in enumerate(values) if position not in picked]
    return [values[position] for position in picked]


@rule(GetOperandOp)
def get_operand(op: GetOperandOp, state: State) -> Results:
    targets = state.ops(op.target)
    return [[value for target in targets for value in pick(op, target, target.operands)]]


@rule(GetResultOp)
def get_result(op: GetResultOp, state: State) -> Results:
    targets = state.ops(op.target)
    return [[value for target in targets for value in pick(op, target, target.results)]]
