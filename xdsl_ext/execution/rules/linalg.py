"""The ops of `linalg`, whose kernels are in `structured`."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.errors import Unsupported
from xdsl_ext.dialects.linalg import DIALECT
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.execution import structured
from xdsl_ext.execution.machine import Frame
from xdsl_ext.execution.ownership import is_memref, is_tensor
from xdsl_ext.execution.staging import Stager, rule
from xdsl_ext.execution.steps import Staged


@rule(*(op.name for op in DIALECT.operations), variadic=True)
def kernel_call(op: Operation, stager: Stager) -> Staged:
    if (kernel := structured.stage(op, stager.machine)) is None:
        raise Unsupported("has no implementation")
    values, races = stager.read_all(kernel.reads), stager.machine.races
    spare = {
        position
        for position, operand in enumerate(op.operands)
        if is_tensor(operand) and stager.ownership.may_overwrite(op, operand)
    }
    written = stager.read_all(filter(is_memref, _outputs(op)))

    def run(frame: Frame) -> Sequence[Array]:
        if races:
            for buffer in written(frame):
                races.write(op, buffer)
        return kernel(values(frame), spare)

    return run


def _outputs(op: Operation) -> Sequence[SSAValue]:
    model = Structured.of(op)
    return model.outputs if model else op.operands[1:2]
