"""The two ops of MLIR's `shape` dialect by which tensor programs ask for a shape."""

from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, TensorType
from xdsl.ir import Dialect, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def, traits_def
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.shapes import shape_of


class _Query(IRDLOperation):
    input = operand_def()
    result = result_def(TensorType[IndexType])

    traits = traits_def(Pure())

    assembly_format = "$input attr-dict `:` type($input) `->` type($result)"

    def __init__(self, input: SSAValue, rank: int = DYNAMIC_INDEX):
        super().__init__(operands=[input], result_types=[TensorType(IndexType(), [rank])])

    def verify_(self) -> None:
        if len(shape_of(self.result)) != 1:
            raise VerifyException("expects its result to be a 1D tensor of index values")


@irdl_op_definition
class ShapeOfOp(_Query):
    """The sizes of a shaped value."""

    name = "shape.shape_of"


@irdl_op_definition
class ToExtentTensorOp(_Query):
    """A cast between tensors of sizes."""

    name = "shape.to_extent_tensor"


DIALECT = Dialect("shape", [ShapeOfOp, ToExtentTensorOp])
