"""A dialect with one op."""

from xdsl.dialects.builtin import MemRefType, TensorType, f32
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, opt_result_def, traits_def
from xdsl.universe import Universe
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.extend import Bufferizable, DestinationStyle, Reads, Writes


@irdl_op_definition
class CumsumOp(IRDLOperation):
    """The running sum along each row of a matrix."""

    name = "scan.cumsum"

    input = operand_def(TensorType[f32] | MemRefType[f32])
    output = operand_def(TensorType[f32] | MemRefType[f32])
    result = opt_result_def(TensorType[f32])

    traits = traits_def(
        Reads("input"), Writes("output"), DestinationStyle("output"), Bufferizable()
    )

    assembly_format = "$input `into` $output attr-dict `:` functional-type(operands, results)"

    def verify_(self) -> None:
        if any(type.get_num_dims() != 2 for type in self.operand_types):
            raise VerifyException("expected matrices")


Scan = Dialect("scan", [CumsumOp])
UNIVERSE = Universe(all_dialects={"scan": lambda: Scan})
