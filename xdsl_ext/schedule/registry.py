"""The table of rules: for each transform op, the function that runs it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from xdsl.ir import Operation

from xdsl_ext.diagnostics import Diagnostic, error
from xdsl_ext.dialects.transform.base import TransformOp
from xdsl_ext.dialects.transform.regions import ancestors
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure, refused
from xdsl_ext.schedule.handles import Entry, Payload

if TYPE_CHECKING:
    from xdsl_ext.schedule.state import State

Results: TypeAlias = Sequence[Payload] | None
"""The payload of each result of a transform op; None if it has no results."""

_Op = TypeVar("_Op", bound=TransformOp)
_Item = TypeVar("_Item")
Rule: TypeAlias = Callable[[_Op, "State"], Results]
TargetRule: TypeAlias = Callable[[_Op, Operation, "State"], Results]

RULES: dict[type[Operation], Rule[Any]] = {}


def rule(op_type: type[_Op]) -> Callable[[Rule[_Op]], Rule[_Op]]:
    """Register `function(op, state)` as what ops of this class do."""

    def register(function: Rule[_Op]) -> Rule[_Op]:
        if op_type in RULES:
            raise ValueError(f"'{op_type.name}' already has a rule")
        RULES[op_type] = function
        return function

    return register


def rule_per_target(op_type: type[_Op]) -> Callable[[TargetRule[_Op]], TargetRule[_Op]]:
    """Register `function(op, target, state)`, to be run on each op of the first operand."""

    def register(function: TargetRule[_Op]) -> TargetRule[_Op]:
        def run(op: _Op, state: State) -> Results:
            targets = state.ops(op.operands[0])
            if op.operands[0] in op.consumed_operands():
                _check_innermost_first(op, targets)
            with state.tracked(targets) as handle:
                remaining = (target for target in handle.slots if isinstance(target, Operation))
                return apply_each(op, remaining, lambda target: function(op, target, state))

        rule(op_type)(run)
        return function

    return register


def apply_each(
    op: Operation, items: Iterable[_Item], function: Callable[[_Item], Results]
) -> Results:
    """Join the results for all items. One that fails silenceably does not stop the others."""
    results: list[list[Entry]] = [[] for _ in op.results]
    failures: list[Diagnostic] = []
    for item in items:
        try:
            produced = function(item) or ()
        except Refusal as refusal:
            failures.append(refused(op, refusal))
        except SilenceableFailure as failure:
            failures.extend(failure.diagnostics)
        else:
            check_result_count(op, produced)
            for result, entries in zip(results, produced, strict=True):
                result.extend(entries)
    if failures:
        raise SilenceableFailure(*failures, results=results)
    return results


def check_result_count(op: Operation, results: Sequence[Payload]) -> None:
    if len(results) != len(op.results):
        message = (
            f"application of {op.name} expected to produce {len(op.results)} results "
            f"(actually produced {len(results)})."
        )
        raise DefiniteFailure(error(op, message))


def _check_innermost_first(op: Operation, targets: Sequence[Operation]) -> None:
    earlier: set[Operation] = set()
    for target in targets:
        for ancestor in earlier.intersection(ancestors(target)):
            message = (
                "transform operation consumes a handle pointing to an ancestor payload operation "
                "before its descendant"
            )
            found = error(op, message).note(ancestor, "ancestor payload op")
            raise DefiniteFailure(found.note(target, "descendant payload op"))
        earlier.add(target)
