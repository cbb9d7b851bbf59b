"""The table of rules, each of which runs one transform op, and their loops over targets."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from xdsl.ir import Operation
from xdsl.pattern_rewriter import RewritePattern

from xdsl_ext.diagnostics import Diagnostic, error
from xdsl_ext.dialects.transform.base import consumes
from xdsl_ext.dialects.transform.cleanup import PatternsOp
from xdsl_ext.dialects.transform.regions import ancestors
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure, refused
from xdsl_ext.schedule.handles import Entry, Payload

if TYPE_CHECKING:
    from xdsl_ext.schedule.state import State

Results: TypeAlias = Sequence[Payload] | None
"""The payload of each result of a transform op; None if it has no results."""

_Op = TypeVar("_Op", bound=Operation)
_Item = TypeVar("_Item")
_Patterns = TypeVar("_Patterns", bound=PatternsOp)
Rule: TypeAlias = Callable[[_Op, "State"], Results]
PatternSet: TypeAlias = Callable[[_Patterns], Sequence[RewritePattern]]
TargetRule: TypeAlias = Callable[[_Op, Operation, "State"], Results]

RULES: dict[type[Operation], Rule[Any]] = {}
PATTERN_SETS: dict[type[Operation], PatternSet[Any]] = {}


def _registrar(
    table: dict[type[Operation], Any], op_type: type[Operation]
) -> Callable[[_Item], _Item]:
    def register(function: _Item) -> _Item:
        # The module that gave a rule may replace it, as a notebook does when a cell is run twice.
        if table.get(op_type, function).__module__ != function.__module__:
            raise ValueError(f"'{op_type.name}' already has a rule")
        table[op_type] = function
        return function

    return register


def rule(op_type: type[_Op]) -> Callable[[Rule[_Op]], Rule[_Op]]:
    """Register `function(op, state)` as what ops of this class do."""
    return _registrar(RULES, op_type)


def pattern_set(
    op_type: type[_Patterns],
) -> Callable[[PatternSet[_Patterns]], PatternSet[_Patterns]]:
    """Register `function(op)` as giving the patterns that the op stands for in `apply_patterns`."""
    return _registrar(PATTERN_SETS, op_type)


def rule_per_target(op_type: type[_Op]) -> Callable[[TargetRule[_Op]], TargetRule[_Op]]:
    """Register `function(op, target, state)`, to be run on each op of the first operand."""

    def register(function: TargetRule[_Op]) -> TargetRule[_Op]:
        @wraps(function)
        def run(op: _Op, state: State) -> Results:
            return for_each_target(op, state, lambda target: function(op, target, state))

        rule(op_type)(run)
        return function

    return register


def for_each_target(
    op: Operation, state: State, function: Callable[[Operation], Results]
) -> Results:
    """`apply_each` on the ops of the first operand, less those that are erased on the way."""
    targets = state.ops(op.operands[0])
    if consumes(op, op.operands[0]):
        check_innermost_first(op, targets)
    with state.tracked(targets) as (handle,):
        remaining = (target for target in handle.slots if isinstance(target, Operation))
        return apply_each(op, remaining, function)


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


def check_innermost_first(op: Operation, targets: Sequence[Operation]) -> None:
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


def targets_of(
    op: Operation,
    state: State,
    fits: Callable[[Operation], object] = bool,
    mismatch: str = "transform applied to the wrong op kind",
    note: str = "when applied to this op",
) -> list[Operation]:
    """The ops of the first operand, which must all fit, and must come before any around them.

    It is for a rule that checks them all before it changes any.
    """
    targets = state.ops(op.operands[0])
    check_innermost_first(op, targets)
    for target in targets:
        if not fits(target):
            raise SilenceableFailure(error(op, mismatch).note(target, note))
    return targets
