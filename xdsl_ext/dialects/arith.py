"""xDSL's `arith`, with the ops that it lacks."""

from xdsl.dialects import arith
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def, traits_def
from xdsl.traits import Pure

from xdsl_ext.compat.dialect import extend
from xdsl_ext.compat.ops.arith import CAST, INDICES, verify_index_cast


@irdl_op_definition
class RemfOp(arith.FloatingPointLikeBinaryOperation):
    """The remainder of a division, with the sign of the dividend."""

    name = "arith.remf"

    traits = traits_def(Pure())


# xDSL's tests of its own passes hold it as an unregistered op, and expect it back in that form.
RemfOp.print = Operation.print


@irdl_op_definition
class IndexCastUIOp(IRDLOperation):
    """As `arith.index_cast`, but extends with zeros."""

    name = "arith.index_castui"

    input = operand_def(INDICES)
    result = result_def(INDICES)

    traits = traits_def(Pure())

    assembly_format = f"$input {CAST}"

    def __init__(self, input: SSAValue, result_type: Attribute):
        super().__init__(operands=[input], result_types=[result_type])

    def verify_(self) -> None:
        verify_index_cast(self)


DIALECT = extend(arith.Arith, [IndexCastUIOp, RemfOp])
