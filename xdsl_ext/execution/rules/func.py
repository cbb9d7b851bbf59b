"""Calls."""

from xdsl.dialects import func

from xdsl_ext.dialects.func import CallIndirectOp, ConstantOp
from xdsl_ext.execution.calls import call
from xdsl_ext.execution.staging import Stager, rule
from xdsl_ext.execution.steps import Staged
from xdsl_ext.execution.symbols import lookup


@rule("func.call", variadic=True)
def direct_call(op: func.CallOp, stager: Stager) -> Staged:
    machine, arguments = stager.machine, stager.lend_all(op, op.arguments)
    callee = lookup(op, op.callee, func.FuncOp)
    return lambda frame: call(machine, callee, arguments(frame))


@rule("func.constant")
def constant(op: ConstantOp, stager: Stager) -> Staged:
    function = lookup(op, op.value, func.FuncOp)
    return lambda _: function


@rule("func.call_indirect", variadic=True)
def indirect_call(op: CallIndirectOp, stager: Stager) -> Staged:
    callee, arguments = stager.read(op.callee), stager.lend_all(op, op.arguments)
    return lambda frame: call(stager.machine, callee(frame), arguments(frame))
