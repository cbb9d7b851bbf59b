"""What xDSL's `tensor` ops lack: attributes, and shapes that are not all known."""

from math import prod

from xdsl.dialects import tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    IntegerAttr,
    ShapedType,
    TensorType,
    UnrankedTensorType,
)
from xdsl.dialects.utils.reshape_ops_utils import verify_reshape_like_types
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def, result_def
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.compat.amend import amend

ANY_TENSOR = TensorType | UnrankedTensorType

_verify_pad = tensor.PadOp.verify_


@amend(tensor.EmptyOp)
class Empty:
    assembly_format = "`(` $dynamic_sizes `)` attr-dict `:` type($tensor)"


def verify_reshape(source: SSAValue, shape: SSAValue, result: SSAValue) -> None:
    """Check a reshape of a tensor or a memref to the sizes in `shape`."""
    if get_element_type_or_self(source.type) != get_element_type_or_self(result.type):
        raise VerifyException("element types of source and result tensor types should be the same")
    if not isinstance(shape.type, ShapedType) or shape.type.get_num_dims() != 1:
        raise VerifyException("shape tensor must have a rank one")
    if not isinstance(result.type, ShapedType):
        return
    before = source.type.get_shape() if isinstance(source.type, ShapedType) else (DYNAMIC_INDEX,)
    after = result.type.get_shape()
    if DYNAMIC_INDEX not in (*before, *after) and prod(before) != prod(after):
        raise VerifyException("source and result tensor should have the same number of elements")
    if shape.type.get_shape() != (len(after),):
        raise VerifyException("length of shape operand differs from the result's tensor rank")


@amend(tensor.ReshapeOp)
class Reshape(tensor.ReshapeOp):
    source = operand_def()
    result = result_def(ANY_TENSOR)  # pyright: ignore[reportIncompatibleVariableOverride]

    assembly_format = "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)"

    def verify_(self) -> None:
        if not isinstance(self.source.type, ANY_TENSOR):
            raise VerifyException(f"{self.source.type} should be of base attribute tensor")
        verify_reshape(self.source, self.shape, self.result)


@amend(tensor.PadOp)
class Pad(tensor.PadOp):
    """xDSL refuses to pad up to a static size from a dynamic one, or by a dynamic amount."""

    def verify_(self) -> None:
        assert isinstance(self.source.type, TensorType)
        shapes = self.source.type.get_shape(), self.result.type.get_shape()
        amounts = self.static_low.get_values(), self.static_high.get_values()
        if not any(
            after not in (before, DYNAMIC_INDEX) and DYNAMIC_INDEX in (before, low, high)
            for before, after, low, high in zip(*shapes, *amounts)
        ):
            _verify_pad(self)


def verify_groups(
    collapsed: SSAValue, expanded: SSAValue, groups: ArrayAttr[ArrayAttr[IntegerAttr]]
) -> None:
    """Check a collapse or an expansion. xDSL's check refuses one between rank 0 and `1x...x1`."""
    assert isinstance(collapsed.type, ShapedType)
    assert isinstance(expanded.type, ShapedType)
    if groups or collapsed.type.get_shape() or not set(expanded.type.get_shape()) <= {1}:
        verify_reshape_like_types(collapsed.type, expanded.type, groups)


@amend(tensor.ExpandShapeOp)
class ExpandShape(tensor.ExpandShapeOp):
    def verify_(self) -> None:
        if (count := len(self.static_output_shape)) != (rank := self.result.type.get_num_dims()):
            raise VerifyException(
                "expected number of static shape dims to be equal to the output rank "
                f"({rank}) but found {count} inputs instead"
            )
        verify_groups(self.src, self.result, self.reassociation)
