"""Calls."""

from xdsl.dialects import func

from xdsl_ext.execution.calls import call
from xdsl_ext.execution.staging import Staged, Stager, rule
from xdsl_ext.execution.symbols import lookup


@rule("func.call", variadic=True)
def direct_call(op: func.CallOp, stager: Stager) -> Staged:
    machine, arguments = stager.machine, stager.lend_all(op, op.arguments)
    callee = lookup(op, op.callee, func.FuncOp)
    return lambda frame: call(machine, callee, arguments(frame))
