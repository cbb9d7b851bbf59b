"""The ops of `linalg`, whose kernels are in `structured`."""

from xdsl.ir import Operation

from xdsl_ext.calling.errors import Unsupported
from xdsl_ext.dialects.linalg import DIALECT
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.execution import structured
from xdsl_ext.execution.ownership import is_tensor
from xdsl_ext.execution.staging import Stager, rule
from xdsl_ext.execution.steps import Staged


@rule(*(op.name for op in DIALECT.operations), variadic=True)
def kernel_call(op: Operation, stager: Stager) -> Staged:
    if (kernel := structured.stage(op, stager.machine)) is None:
        raise Unsupported("has no implementation")
    values = stager.read_all(kernel.reads)
    spare = {
        position
        for position, operand in enumerate(op.operands)
        if is_tensor(operand) and stager.ownership.may_overwrite(op, operand)
    }
    if model := Structured.of(op):
        reads = [operand for n, operand in enumerate(model.operands) if model.reads(n)]
        writes = model.outputs
    else:
        reads, writes = op.operands[:1], op.operands[1:2]
    return stager.accessing(op, lambda frame: kernel(values(frame), spare), reads, writes)
