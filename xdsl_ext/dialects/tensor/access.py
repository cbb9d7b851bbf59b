"""The `tensor` ops that extract or insert elements and slices."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DenseArrayBase, IndexType, IntegerType, TensorType, UnitAttr, i64
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AnyAttr,
    AttrSizedOperandSegments,
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import NoMemoryEffect
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.folding import (
    Folded,
    constant_like,
    elements_of,
    fold_whole_slice,
    folder,
    integer_of,
    number_of,
    reshaped_constant,
)
from xdsl_ext.dialects.interfaces import DestinationStyle, attach, invariant
from xdsl_ext.dialects.mixed import Slice, as_shape, verify_slice
from xdsl_ext.dialects.result_shapes import SLICE_SHAPE
from xdsl_ext.dialects.shapes import shape_of, verify_indices
from xdsl_ext.dialects.traits import MAY_TRAP, Writes


@invariant(tensor.ExtractOp)
def verify_extract(op: tensor.ExtractOp) -> None:
    verify_indices(op.tensor, op.indices)


@folder(tensor.ExtractOp)
def fold_extract(op: tensor.ExtractOp) -> Folded:
    producer, shape = op.tensor.owner, shape_of(op.tensor)
    if isinstance(producer, tensor.SplatOp):
        return producer.input
    if isinstance(producer, tensor.InsertOp) and tuple(producer.indices) == tuple(op.indices):
        return producer.scalar
    if (number := number_of(op.tensor)) is not None:
        return constant_like(op.result.type, [number])
    position = 0
    for index, size in zip(map(integer_of, op.indices), shape, strict=True):
        if index is None or not 0 <= index < size:
            return None
        position = position * size + index
    if isinstance(producer, tensor.FromElementsOp):
        return producer.elements[position]
    numbers = elements_of(op.tensor)
    return constant_like(op.result.type, [numbers[position]]) if numbers else None


attach(tensor.ExtractOp, MAY_TRAP)


@invariant(tensor.InsertOp)
def verify_insert(op: tensor.InsertOp) -> None:
    verify_indices(op.dest, op.indices)


def extract_slice(source: SSAValue, box: Slice) -> tensor.ExtractSliceOp:
    """The slice `box` of `source`, with no dimension dropped."""
    whole = SSAValue.get(source, type=TensorType).type
    part = TensorType(whole.element_type, as_shape(box.sizes), whole.encoding)
    return tensor.ExtractSliceOp(source, box.offsets, box.sizes, box.strides, part)


@invariant(tensor.ExtractSliceOp)
def verify_extract_slice(op: tensor.ExtractSliceOp) -> None:
    verify_slice(op, op.source, op.result)


@folder(tensor.ExtractSliceOp)
def fold_extract_slice(op: tensor.ExtractSliceOp) -> Folded:
    insert = op.source.owner
    if (
        isinstance(insert, tensor.InsertSliceOp)
        and Slice.of(insert) == Slice.of(op)
        and insert.source.type == op.result.type
    ):
        return insert.source
    return fold_whole_slice(op) or reshaped_constant(op.source, op.result.type, splat_only=True)


attach(tensor.ExtractSliceOp, MAY_TRAP, SLICE_SHAPE)


def insert_slice(source: SSAValue, dest: SSAValue, box: Slice) -> tensor.InsertSliceOp:
    """`dest` with `source` in the place of its slice `box`."""
    return tensor.InsertSliceOp.build(
        operands=[source, dest, *box.operands], properties=box.properties, result_types=[dest.type]
    )


@invariant(tensor.InsertSliceOp)
def verify_insert_slice(op: tensor.InsertSliceOp) -> None:
    verify_slice(op, op.dest, op.source)


@folder(tensor.InsertSliceOp)
def fold_insert_slice(op: tensor.InsertSliceOp) -> Folded:
    extract, box = op.source.owner, Slice.of(op)
    if isinstance(extract, tensor.ExtractSliceOp) and (extract.source, Slice.of(extract)) == (
        op.dest,
        box,
    ):
        return op.dest
    return op.dest if 0 in box.sizes else fold_whole_slice(op)


attach((tensor.InsertOp, tensor.InsertSliceOp), MAY_TRAP, DestinationStyle("dest"))


@irdl_op_definition
class ParallelInsertSliceOp(IRDLOperation):
    """Gives a slice of a result of the enclosing `scf.forall`."""

    name = "tensor.parallel_insert_slice"

    source = operand_def(TensorType)
    dest = operand_def(TensorType)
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
        verify_slice(self, self.dest, self.source)


def _verify_slices(
    whole: SSAValue, indices: SSAValue, dims: Sequence[int], slices: SSAValue
) -> None:
    """Check that `slices` holds a slice of `whole` for each coordinate along `dims`."""
    shape, (*batch, length) = shape_of(whole), shape_of(indices) or (0,)
    if not dims or length != len(dims) or list(dims) != sorted({*dims} & {*range(len(shape))}):
        raise VerifyException("expects increasing dimensions, one for each entry of a coordinate")
    kept = [1 if dim in dims else size for dim, size in enumerate(shape)]
    reduced = [size for dim, size in enumerate(shape) if dim not in dims]
    if list(shape_of(slices)) not in (batch + kept, batch + reduced):
        raise VerifyException(f"type mismatch: '{slices.type}' does not hold the slices")


@irdl_op_definition
class GatherOp(IRDLOperation):
    """The slices of `source` at the coordinates in `indices`, which run along `gather_dims`."""

    name = "tensor.gather"

    ELEMENT: ClassVar = VarConstraint("ELEMENT", AnyAttr())

    source = operand_def(TensorType.constr(ELEMENT))
    indices = operand_def(TensorType[IntegerType | IndexType])
    gather_dims = prop_def(DenseArrayBase.constr(i64))
    unique = opt_prop_def(UnitAttr)
    result = result_def(TensorType.constr(ELEMENT))

    traits = traits_def(NoMemoryEffect())

    assembly_format = """
        $source `[` $indices `]` `gather_dims` `(` $gather_dims `)` (`unique` $unique^)?
        attr-dict `:` functional-type(operands, results)
    """

    def __init__(
        self, source: SSAValue, indices: SSAValue, dims: Sequence[int], result_type: TensorType
    ):
        super().__init__(
            operands=[source, indices],
            properties={"gather_dims": DenseArrayBase.from_list(i64, dims)},
            result_types=[result_type],
        )

    def verify_(self) -> None:
        _verify_slices(self.source, self.indices, self.gather_dims.get_values(), self.result)


@irdl_op_definition
class ScatterOp(IRDLOperation):
    """`dest`, with the slices in `source` put at the coordinates in `indices`, which all differ."""

    name = "tensor.scatter"

    ELEMENT: ClassVar = VarConstraint("ELEMENT", AnyAttr())
    DEST: ClassVar = VarConstraint("DEST", TensorType.constr(ELEMENT))

    source = operand_def(TensorType.constr(ELEMENT))
    dest = operand_def(DEST)
    indices = operand_def(TensorType[IntegerType | IndexType])
    scatter_dims = prop_def(DenseArrayBase.constr(i64))
    unique = opt_prop_def(UnitAttr)
    result = result_def(DEST)

    traits = traits_def(NoMemoryEffect(), DestinationStyle("dest"))

    assembly_format = """
        $source `into` $dest `[` $indices `]` `scatter_dims` `(` $scatter_dims `)`
        (`unique` $unique^)? attr-dict `:` functional-type(operands, results)
    """

    def __init__(self, source: SSAValue, dest: SSAValue, indices: SSAValue, dims: Sequence[int]):
        super().__init__(
            operands=[source, dest, indices],
            properties={"scatter_dims": DenseArrayBase.from_list(i64, dims), "unique": UnitAttr()},
            result_types=[dest.type],
        )

    def verify_(self) -> None:
        _verify_slices(self.dest, self.indices, self.scatter_dims.get_values(), self.source)
        if not self.unique:
            raise VerifyException("requires 'unique' attribute to be set")
