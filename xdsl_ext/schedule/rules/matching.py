"""The rules of the ops that test the payload, and of those that run such tests on all of it."""

from collections.abc import Sequence

from xdsl.ir import Operation, Region, SSAValue

from xdsl_ext.diagnostics import error, name_of
from xdsl_ext.dialects.transform.base import Matcher
from xdsl_ext.dialects.transform.matching import (
    CollectMatchingOp,
    ForeachMatchOp,
    MatchOperationEmptyOp,
    MatchOperationNameOp,
)
from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.handles import Entry, Payload
from xdsl_ext.schedule.registry import Results, rule
from xdsl_ext.schedule.state import State


def single_op(matcher: Operation, handle: SSAValue, state: State) -> Operation:
    if len(ops := state.ops(handle)) != 1:
        message = "SingleOpMatchOpTrait requires the operand handle to point to a single payload op"
        raise DefiniteFailure(error(matcher, message))
    return ops[0]


@rule(MatchOperationEmptyOp)
def match_operation_empty(op: MatchOperationEmptyOp, state: State) -> Results:
    if len(ops := state.ops(op.operand_handle)) > 1:
        message = (
            "AtMostOneOpMatcherOpTrait requires the operand handle to point to at most one "
            "payload op"
        )
        raise DefiniteFailure(error(op, message))
    if ops:
        raise SilenceableFailure(error(op, "operation is not empty"))


@rule(MatchOperationNameOp)
def match_operation_name(op: MatchOperationNameOp, state: State) -> Results:
    if name_of(single_op(op, op.operand_handle, state)) not in (name.data for name in op.op_names):
        raise SilenceableFailure(error(op, "wrong operation name"))


def _try_matcher(matcher: Region, arguments: Sequence[Payload], state: State) -> Results:
    """What the matcher yields; None if it does not match."""
    with state.entered(matcher, arguments) as ops:
        for op in ops:
            if not op.has_trait(Matcher, value_if_unregistered=False):
                message = "expected operations in the match part to implement MatchOpInterface"
                raise DefiniteFailure(error(op, message))
            try:
                state.apply(op)
            except SilenceableFailure:
                return None
        return state.yielded(matcher)


@rule(CollectMatchingOp)
def collect_matching(op: CollectMatchingOp, state: State) -> Results:
    matcher = state.library.body_of(op, op.matcher)
    results: list[list[Entry]] = [[] for _ in op.res]
    for root in state.ops(op.root):
        for candidate in list(root.walk(region_first=True)):
            for number, payload in enumerate(_try_matcher(matcher, [[candidate]], state) or ()):
                if len(payload) != 1:
                    message = (
                        f"result #{number}, associated with {len(payload)} payload objects, "
                        "expected 1"
                    )
                    raise SilenceableFailure(error(op, message))
                results[number] += payload
    return results


@rule(ForeachMatchOp)
def foreach_match(op: ForeachMatchOp, state: State) -> Results:
    pairs = [
        (state.library.body_of(op, matcher), state.library.body_of(op, action), action)
        for matcher, action in op.pairs
    ]
    roots = state.ops(op.root)
    candidates = [
        nested
        for root in roots
        for nested in root.walk(region_first=True)
        if op.restrict_root or nested is not root
    ]
    problem = error(op, "actions failed")
    empty = [()] * len(op.forwarded_outputs)
    with state.tracked(candidates, roots, *empty) as (pending, updated, *outputs):
        for candidate in (entry for entry in pending.slots if isinstance(entry, Operation)):
            arguments = [[candidate], *map(state.payload, op.forwarded_inputs)]
            for matcher, action, name in pairs:
                if (matched := _try_matcher(matcher, arguments, state)) is None:
                    continue
                failures: list[SilenceableFailure] = []
                yielded = state.run(action, matched, on_failure=failures.append)
                for failure in failures:
                    problem = problem.note(action.parent or op, f"failed action: {failure}")
                    problem = problem.note(candidate, "when applied to this matching payload")
                if not op.flatten_results and any(len(payload) != 1 for payload in yielded):
                    message = (
                        f"action {name} has results associated with multiple payload entities, "
                        "but flattening was not requested"
                    )
                    raise DefiniteFailure(error(op, message))
                state.gather(op.forwarded_outputs, outputs, yielded)
                break
        results = [handle.entries for handle in (updated, *outputs)]
    if problem.notes:
        raise SilenceableFailure(problem, results=results)
    return results
