"""The rules of sequences and of calls to them."""

from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Operation, Region

from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.transform.regions import RootedOp
from xdsl_ext.dialects.transform.sequences import Failures, IncludeOp, SequenceOp, find_sequence
from xdsl_ext.schedule.failures import DefiniteFailure
from xdsl_ext.schedule.handles import Payload
from xdsl_ext.schedule.registry import Results, rule
from xdsl_ext.schedule.state import State


def arguments_of(op: RootedOp, state: State) -> list[Payload]:
    return [state.payload(handle) for handle in op.operands] or list(state.arguments)


def body_of(user: Operation, name: SymbolRefAttr, role: str = "symbol") -> Region:
    sequence = find_sequence(user, name)
    if sequence is None or not sequence.body.blocks:
        raise DefiniteFailure(error(user, f"unresolved external {role} {name}"))
    return sequence.body


def _suppresses(op: SequenceOp | IncludeOp) -> bool:
    return op.failure_propagation_mode.value.data == Failures.suppress


@rule(SequenceOp)
def sequence(op: SequenceOp, state: State) -> Results:
    return state.run(op.body, arguments_of(op, state), suppress=_suppresses(op))


@rule(IncludeOp)
def include(op: IncludeOp, state: State) -> Results:
    body = body_of(op, op.target, "named sequence")
    arguments = [state.payload(handle) for handle in op.arguments]
    return state.run(body, arguments, suppress=_suppresses(op))
