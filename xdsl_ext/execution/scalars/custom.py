"""An op for callers that instrument a program before they run it. It has no syntax."""

from collections.abc import Sequence

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, result_def, var_operand_def

from xdsl_ext.execution.scalars.encoding import Function


@irdl_op_definition
class CustomOp(IRDLOperation):
    """A scalar op whose meaning is a Python function. Like the others, it may be given arrays."""

    name = "execution.custom"
    arguments = var_operand_def()
    result = result_def()

    def __init__(self, function: Function, arguments: Sequence[SSAValue], type: Attribute):
        super().__init__(operands=[arguments], result_types=[type])
        self.function = function
