"""The rules of sequences and of calls to them."""

from collections.abc import Callable

from xdsl_ext.dialects.transform.sequences import Failures, IncludeOp, SequenceOp
from xdsl_ext.schedule.failures import SilenceableFailure
from xdsl_ext.schedule.registry import Results, rule
from xdsl_ext.schedule.state import State


def _on_failure(op: SequenceOp | IncludeOp) -> Callable[[SilenceableFailure], None] | None:
    return (lambda _: None) if op.failure_propagation_mode.value.data == Failures.suppress else None


@rule(SequenceOp)
def sequence(op: SequenceOp, state: State) -> Results:
    return state.run(op.body, state.arguments_of(op), _on_failure(op))


@rule(IncludeOp)
def include(op: IncludeOp, state: State) -> Results:
    body = state.library.body_of(op, op.target, "named sequence")
    return state.run(body, [state.payload(handle) for handle in op.arguments], _on_failure(op))
