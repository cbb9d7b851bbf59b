"""`linalg.softmax`, which takes several loop nests and so is not a structured op."""

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    IntegerAttr,
    MemRefType,
    TensorType,
    i64,
)
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    traits_def,
    var_result_def,
)
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.interfaces import DestinationStyle
from xdsl_ext.dialects.linalg.operands import (
    result_types_for,
    shape_of,
    verify_destinations,
)
from xdsl_ext.dialects.traits import Reads, Writes


@irdl_op_definition
class SoftmaxOp(IRDLOperation):
    """`exp(x - max(x)) / sum(exp(x - max(x)))` along one dimension."""

    name = "linalg.softmax"

    input = operand_def(TensorType | MemRefType)
    output = operand_def(TensorType | MemRefType)
    dimension = prop_def(IntegerAttr[i64])
    result = var_result_def(TensorType)

    traits = traits_def(Reads("input"), Writes("output"), DestinationStyle("output"))

    assembly_format = (
        "attr-dict `dimension` `(` $dimension `)` "
        "`ins` `(` $input `:` type($input) `)` "
        "`outs` `(` $output `:` type($output) `)` (`->` type($result)^)?"
    )

    def __init__(self, input: SSAValue, output: SSAValue, dimension: int):
        super().__init__(
            operands=[input, output],
            result_types=[result_types_for([output])],
            properties={"dimension": IntegerAttr(int(dimension), i64)},
        )

    def verify_(self) -> None:
        verify_destinations(self, [self.output])
        source, target = shape_of(self.input), shape_of(self.output)
        if len(source) != len(target) or any(
            len({*sizes} - {DYNAMIC_INDEX}) > 1 for sizes in zip(source, target)
        ):
            raise VerifyException("incompatible output shape")
        if self.dimension.value.data not in range(len(source)):
            raise VerifyException("incorrect dimension specified")
