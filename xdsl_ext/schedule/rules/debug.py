"""The rules of the ops that show or check the payload."""

import sys

from xdsl.dialects.printf import PrintFormatOp
from xdsl.ir import Operation, OpResult, SSAValue

from xdsl_ext.analysis.verification import verify
from xdsl_ext.diagnostics import DiagnosticError, emit, error, remark
from xdsl_ext.dialects.transform.debug import EmitParamAsRemarkOp, EmitRemarkAtOp, PrintOp, VerifyOp
from xdsl_ext.schedule.failures import DefiniteFailure
from xdsl_ext.schedule.invalidation import describe
from xdsl_ext.schedule.registry import Results, rule, rule_per_target
from xdsl_ext.schedule.state import State
from xdsl_ext.schedule.undo_log import isolated_around


@rule(EmitRemarkAtOp)
def emit_remark_at(op: EmitRemarkAtOp, state: State) -> Results:
    for entry in state.payload(op.at):
        assert isinstance(entry, Operation | SSAValue)
        message = remark(entry, op.message.data)
        if isinstance(entry, SSAValue):
            article = "an op" if isinstance(entry, OpResult) else "a"
            place = describe(entry).replace(" of block ", " in block ")
            message = message.note(entry, f"value handle points to {article} {place}")
        emit(message)


@rule(EmitParamAsRemarkOp)
def emit_param_as_remark(op: EmitParamAsRemarkOp, state: State) -> Results:
    prefix = "" if op.message is None else f"{op.message.data} "
    text = prefix + ", ".join(map(str, state.params(op.param)))
    for anchor in [op] if op.anchor is None else state.ops(op.anchor):
        emit(remark(anchor, text))


@rule(PrintOp)
def print_payload(op: PrintOp, state: State) -> Results:
    title = "" if op.title is None else f"{op.title.data} "
    print(f"[[[ IR printer: {title}{'top-level ' if op.target is None else ''}]]]", file=sys.stderr)
    for target in [state.root] if op.target is None else state.ops(op.target):
        first, *rest = str(target).split("\n")
        if op.skip_regions and rest:
            print(f"{first}...{rest[-1]}", file=sys.stderr)
        else:
            print(first, *rest, sep="\n", file=sys.stderr)


@rule(PrintFormatOp)
def print_format(op: PrintFormatOp, state: State) -> Results:
    """Handles are spelt as by xDSL's own interpreter, whose schedules may hold this op."""
    handles = [f"OperationHandle(ops={tuple(state.payload(handle))})" for handle in op.operands]
    for text, handle in zip(op.format_str.data.split("{}"), [*handles, ""], strict=True):
        print(text, handle, sep="", end="")


@rule_per_target(VerifyOp)
def verify_payload(op: VerifyOp, target: Operation, state: State) -> Results:
    try:
        verify(isolated_around(target))
    except DiagnosticError as failure:
        emit(failure.diagnostic)
        found = error(op, "failed to verify payload op").note(target, "payload op")
        raise DefiniteFailure(found) from None
