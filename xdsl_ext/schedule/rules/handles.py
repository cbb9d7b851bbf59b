"""The rules of the ops that make handles from the entries of other handles."""

from xdsl_ext.diagnostics import error, name_of
from xdsl_ext.dialects.transform.handles import (
    CastOp,
    MergeHandlesOp,
    ReplicateOp,
    SelectOp,
    SplitHandleOp,
)
from xdsl_ext.schedule.failures import SilenceableFailure
from xdsl_ext.schedule.registry import Results, rule
from xdsl_ext.schedule.state import State, check_size


@rule(CastOp)
def cast(op: CastOp, state: State) -> Results:
    return [state.ops(op.input)]


@rule(MergeHandlesOp)
def merge_handles(op: MergeHandlesOp, state: State) -> Results:
    merged = [entry for handle in op.handles for entry in state.payload(handle)]
    return [list(dict.fromkeys(merged)) if op.deduplicate else merged]


@rule(ReplicateOp)
def replicate(op: ReplicateOp, state: State) -> Results:
    times = len(state.ops(op.pattern))
    payloads = [state.payload(handle) for handle in op.handles]
    for result, payload in zip(op.replicated, payloads, strict=True):
        check_size(result, times * len(payload))
    return [payload * times for payload in payloads]


@rule(SelectOp)
def select(op: SelectOp, state: State) -> Results:
    return [[target for target in state.ops(op.target) if name_of(target) == op.op_name.data]]


@rule(SplitHandleOp)
def split_handle(op: SplitHandleOp, state: State) -> Results:
    entries, count = state.payload(op.handle), len(op.res)
    may_be_short = not op.fail_on_payload_too_small.value.data or (
        not entries and op.pass_through_empty_handle.value.data
    )
    too_long = len(entries) > count and op.overflow_result is None
    if too_long or (len(entries) < count and not may_be_short):
        message = f"expected to contain {count} payloads but it contains {len(entries)} payloads"
        raise SilenceableFailure(error(op, message))
    results = [entries[position : position + 1] for position in range(count)]
    if op.overflow_result is not None:
        results[op.overflow_result.value.data] += entries[count:]
    return results
