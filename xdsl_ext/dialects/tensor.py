"""xDSL's `tensor`, with the ops that it lacks."""

from typing import ClassVar

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DenseArrayBase, IndexType, TensorType, i64
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AnyAttr,
    AttrSizedOperandSegments,
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    traits_def,
    var_operand_def,
)
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.dialect import extend
from xdsl_ext.dialects.mixed import Slice, as_shape, verify_slice
from xdsl_ext.dialects.traits import Writes


def extract_slice(source: SSAValue, box: Slice) -> tensor.ExtractSliceOp:
    """The slice `box` of `source`, with no dimension dropped."""
    whole = SSAValue.get(source, type=TensorType).type
    part = TensorType(whole.element_type, as_shape(box.sizes), whole.encoding)
    return tensor.ExtractSliceOp(source, box.offsets, box.sizes, box.strides, part)


def insert_slice(source: SSAValue, dest: SSAValue, box: Slice) -> tensor.InsertSliceOp:
    """`dest` with `source` in the place of its slice `box`."""
    return tensor.InsertSliceOp.build(
        operands=[source, dest, *box.operands], properties=box.properties, result_types=[dest.type]
    )


@irdl_op_definition
class ParallelInsertSliceOp(IRDLOperation):
    """Gives a slice of a result of the enclosing `scf.forall`."""

    name = "tensor.parallel_insert_slice"

    ELEMENT: ClassVar = VarConstraint("ELEMENT", AnyAttr())

    source = operand_def(TensorType.constr(ELEMENT))
    dest = operand_def(TensorType.constr(ELEMENT))
    offsets = var_operand_def(IndexType)
    sizes = var_operand_def(IndexType)
    strides = var_operand_def(IndexType)
    static_offsets = prop_def(DenseArrayBase.constr(i64))
    static_sizes = prop_def(DenseArrayBase.constr(i64))
    static_strides = prop_def(DenseArrayBase.constr(i64))

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Writes("dest"))

    assembly_format = """
        $source `into` $dest `` custom<DynamicIndexList>($offsets, $static_offsets)
        custom<DynamicIndexList>($sizes, $static_sizes)
        custom<DynamicIndexList>($strides, $static_strides)
        attr-dict `:` type($source) `into` type($dest)
    """
    custom_directives = (DynamicIndexList,)

    def __init__(self, source: SSAValue, dest: SSAValue, box: Slice):
        super().__init__(operands=[source, dest, *box.operands], properties=box.properties)

    def verify_(self) -> None:
        if (parent := self.parent_op()) is not None and parent.name != "scf.forall.in_parallel":
            raise VerifyException(f"expected InParallelOpInterface parent, got: {parent.name}")
        verify_slice(self, tensor_type(self.dest), tensor_type(self.source))


def tensor_type(value: SSAValue) -> TensorType:
    return SSAValue.get(value, type=TensorType).type


DIALECT = extend(tensor.Tensor, [ParallelInsertSliceOp], [])
