"""The rules of the ops that run others once for each entry of a handle."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager

from xdsl.ir import SSAValue

from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.transform.iteration import ForeachOp
from xdsl_ext.schedule.failures import SilenceableFailure
from xdsl_ext.schedule.handles import Handle, Payload
from xdsl_ext.schedule.registry import Results, rule
from xdsl_ext.schedule.state import State
from xdsl_ext.schedule.typecheck import check_size


@contextmanager
def _tracked(state: State, payloads: Sequence[Payload]) -> Generator[list[Handle]]:
    with ExitStack() as stack:
        yield [stack.enter_context(state.tracked(payload)) for payload in payloads]


def _gather(
    state: State, results: Sequence[SSAValue], so_far: Sequence[Handle], more: Sequence[Payload]
) -> None:
    for result, handle, payload in zip(results, so_far, more, strict=True):
        check_size(result, len(handle.slots) + len(payload))
        state.index.extend(handle, payload)


@rule(ForeachOp)
def foreach(op: ForeachOp, state: State) -> Results:
    payloads = [state.payload(target) for target in op.targets]
    for target, payload in zip(op.targets, payloads, strict=True):
        if len(payload) != len(payloads[0]) and not op.with_zip_shortest:
            message = (
                f"prior targets' payload size ({len(payloads[0])}) differs from payload size "
                f"({len(payload)}) of target"
            )
            raise SilenceableFailure(error(op, message).note(target, "target"))
    with _tracked(state, payloads) as targets, _tracked(state, [()] * len(op.res)) as results:
        for entries in zip(*(target.slots for target in targets), strict=False):
            arguments = [[entry] for entry in entries if entry is not None]
            if len(arguments) == len(entries):
                _gather(state, op.res, results, state.run(op.body, arguments))
        return [result.entries for result in results]
