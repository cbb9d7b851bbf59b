"""The `tensor` ops that ask for a shape, or give the same elements another type."""

from xdsl.dialects import tensor
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def, traits_def
from xdsl.traits import NoMemoryEffect, Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.type import get_element_type_or_self, have_compatible_shape

from xdsl_ext.compat.amend import amend
from xdsl_ext.dialects.folding import (
    Folded,
    Folder,
    fold_dim,
    fold_rank,
    fold_same_type,
    folder,
    reshaped_constant,
)
from xdsl_ext.dialects.interfaces import ShapeQuery, attach, invariant
from xdsl_ext.dialects.mixed import verify_list
from xdsl_ext.dialects.result_shapes import COLLAPSED_SHAPE, EXPANDED_SHAPE, SOURCE_SHAPE
from xdsl_ext.dialects.shapes import (
    ANY_TENSOR,
    shape_of,
    verify_groups,
    verify_reshape,
    verify_same_elements,
)
from xdsl_ext.dialects.traits import MAY_TRAP, NEEDS_VALID_SIZES

attach(tensor.DimOp, ShapeQuery())
attach(tensor.DimOp, Folder(fold_dim))


@irdl_op_definition
class RankOp(IRDLOperation):
    name = "tensor.rank"

    tensor = operand_def(ANY_TENSOR)
    result = result_def(IndexType)

    traits = traits_def(Pure(), ShapeQuery(), Folder(fold_rank))

    assembly_format = "$tensor attr-dict `:` type($tensor)"

    def __init__(self, tensor: SSAValue):
        super().__init__(operands=[tensor], result_types=[IndexType()])


@invariant(tensor.CastOp)
def verify_cast(op: tensor.CastOp) -> None:
    verify_same_elements(op.source, op.dest)


attach(tensor.CastOp, MAY_TRAP, SOURCE_SHAPE)
attach(tensor.CastOp, Folder(fold_same_type))


@irdl_op_definition
class BitcastOp(IRDLOperation):
    """The same bits, read as elements of another type of the same width."""

    name = "tensor.bitcast"

    source = operand_def(ANY_TENSOR)
    dest = result_def(ANY_TENSOR)

    traits = traits_def(NoMemoryEffect(), NEEDS_VALID_SIZES, SOURCE_SHAPE, Folder(fold_same_type))

    assembly_format = "$source attr-dict `:` type($source) `to` type($dest)"

    def __init__(self, source: SSAValue, result_type: Attribute):
        super().__init__(operands=[source], result_types=[result_type])

    def verify_(self) -> None:
        source, dest = self.source.type, self.dest.type
        widths = {getattr(get_element_type_or_self(t), "bitwidth", None) for t in (source, dest)}
        if len(widths) != 1 or None in widths or not have_compatible_shape(source, dest):
            raise VerifyException(
                f"operand type '{source}' and result type '{dest}' are cast incompatible"
            )


@amend(tensor.ReshapeOp)
class Reshape(tensor.ReshapeOp):
    """xDSL's takes only static shapes."""

    source = operand_def()
    result = result_def(ANY_TENSOR)  # pyright: ignore[reportIncompatibleVariableOverride]

    assembly_format = "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)"

    def verify_(self) -> None:
        if not isinstance(self.source.type, ANY_TENSOR):
            raise VerifyException(f"{self.source.type} should be of base attribute tensor")
        verify_reshape(self.source, self.shape, self.result)


attach(tensor.ReshapeOp, MAY_TRAP)


@invariant(tensor.CollapseShapeOp)
def verify_collapse_shape(op: tensor.CollapseShapeOp) -> None:
    verify_same_elements(op.src, op.result)
    verify_groups(op.result, op.src, op.reassociation)


@amend(tensor.ExpandShapeOp)
class ExpandShape(tensor.ExpandShapeOp):
    """xDSL refuses to expand from rank 0."""

    def verify_(self) -> None:
        if (count := len(self.static_output_shape)) != (rank := self.result.type.get_num_dims()):
            raise VerifyException(
                "expected number of static shape dims to be equal to the output rank "
                f"({rank}) but found {count} inputs instead"
            )
        verify_groups(self.src, self.result, self.reassociation)


@invariant(tensor.ExpandShapeOp)
def verify_expand_shape(op: tensor.ExpandShapeOp) -> None:
    verify_same_elements(op.src, op.result)
    rank = len(shape_of(op.result))
    verify_list("size", rank, op.static_output_shape, op.dynamic_output_shape)


@folder(tensor.CollapseShapeOp, tensor.ExpandShapeOp)
def fold_reshape(op: tensor.CollapseShapeOp | tensor.ExpandShapeOp) -> Folded:
    return fold_same_type(op) or reshaped_constant(op.src, op.result.type, splat_only=False)


attach(tensor.CollapseShapeOp, COLLAPSED_SHAPE)
attach(tensor.ExpandShapeOp, NEEDS_VALID_SIZES, EXPANDED_SHAPE)
