"""Running on the core so that the listeners of xDSL's interpreter hear of every op."""

from typing import Any

from xdsl.ir import Operation, SSAValue

from xdsl_ext.dialects.extension import NUMPY_RULES
from xdsl_ext.execution.core.liveness import Liveness
from xdsl_ext.execution.core.machine import Frame, Machine
from xdsl_ext.execution.core.staging import RULES, Stager
from xdsl_ext.execution.core.steps import Staged


class _AlwaysLive(Liveness):
    """A listener may keep any tensor, so none is updated in place."""

    def may_overwrite(self, op: Operation, tensor: SSAValue) -> bool:
        return False


class ListeningStager(Stager):
    @classmethod
    def of(cls, scope: Operation, machine: Machine) -> Stager:
        return cls(machine, _AlwaysLive(scope), {})

    def op(self, op: Operation) -> Staged:
        run, interpreter = super().op(op), self.machine.interpreter
        if op is self.liveness.scope or not (op.name in RULES or NUMPY_RULES.of(op)):
            return run  # it passes through the interpreter, which tells the listeners itself
        operands, others = self.read_all(op.operands), self.read_all(op.results[1:])

        def heard(frame: Frame) -> Any:
            for listener in interpreter.listeners:
                listener.will_interpret_op(op, operands(frame))
            first = run(frame)
            for listener in interpreter.listeners:
                listener.did_interpret_op(op, (first, *others(frame)) if op.results else ())
            return first

        return heard
