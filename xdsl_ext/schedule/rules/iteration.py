"""The rules of the ops that run others once for each entry of a handle."""

from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.transform.iteration import ForeachOp
from xdsl_ext.schedule.failures import SilenceableFailure
from xdsl_ext.schedule.registry import Results, rule
from xdsl_ext.schedule.state import State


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
    with state.tracked(*payloads) as targets, state.tracked(*[()] * len(op.res)) as results:
        for entries in zip(*(target.slots for target in targets), strict=False):
            arguments = [[entry] for entry in entries if entry is not None]
            if len(arguments) == len(entries):
                state.gather(op.res, results, state.run(op.body, arguments))
        return [result.entries for result in results]
