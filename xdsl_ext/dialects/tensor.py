"""xDSL's `tensor`, with the ops that it lacks."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import ClassVar

from xdsl.dialects import tensor
from xdsl.dialects.builtin import (
    DenseArrayBase,
    IndexType,
    IntegerType,
    TensorType,
    UnitAttr,
    i64,
)
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.irdl import (
    AnyAttr,
    AttrSizedOperandSegments,
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import (
    NoMemoryEffect,
    Pure,
    RecursiveMemoryEffect,
    SingleBlockImplicitTerminator,
)
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.type import get_element_type_or_self, have_compatible_shape

from xdsl_ext.compat.dialect import extend
from xdsl_ext.compat.ops.tensor import ANY_TENSOR
from xdsl_ext.dialects.folding import (
    Folded,
    Folder,
    constant_like,
    elements_of,
    fold_dim,
    fold_rank,
    fold_same_type,
    fold_whole_slice,
    folder,
    integer_of,
    number_of,
    reshaped_constant,
)
from xdsl_ext.dialects.interfaces import (
    DestinationStyle,
    ResultShape,
    ShapeQuery,
    Size,
    Sizes,
    attach,
)
from xdsl_ext.dialects.mixed import Slice, as_shape, join, verify_slice
from xdsl_ext.dialects.result_shapes import (
    COLLAPSED_SHAPE,
    EXPANDED_SHAPE,
    SLICE_SHAPE,
    SOURCE_SHAPE,
    sized_by,
)
from xdsl_ext.dialects.shapes import shape_of, verify_body, verify_dynamic_sizes
from xdsl_ext.dialects.traits import MAY_TRAP, NEEDS_VALID_SIZES, Writes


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


@irdl_op_definition
class GenerateOp(IRDLOperation):
    """A tensor whose every element is what the body yields for its indices."""

    name = "tensor.generate"

    dynamic_extents = var_operand_def(IndexType)
    result = result_def(TensorType)
    body = region_def("single_block")

    traits = traits_def(
        SingleBlockImplicitTerminator(tensor.YieldOp),
        RecursiveMemoryEffect(),
        sized_by("dynamic_extents"),
    )

    assembly_format = "$dynamic_extents $body attr-dict `:` type($result)"

    def __init__(self, dynamic_extents: Sequence[SSAValue], result_type: TensorType, body: Region):
        super().__init__(operands=[dynamic_extents], result_types=[result_type], regions=[body])

    def verify_(self) -> None:
        verify_dynamic_sizes(self.result, self.dynamic_extents)
        indices = [IndexType()] * len(shape_of(self.result))
        verify_body(self.body, indices, [self.result.type.element_type])


@irdl_op_definition
class RankOp(IRDLOperation):
    name = "tensor.rank"

    tensor = operand_def(ANY_TENSOR)
    result = result_def(IndexType)

    traits = traits_def(Pure(), ShapeQuery(), Folder(fold_rank))

    assembly_format = "$tensor attr-dict `:` type($tensor)"

    def __init__(self, tensor: SSAValue):
        super().__init__(operands=[tensor], result_types=[IndexType()])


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


def _concatenated_size(op: tensor.ConcatOp, axis: int, sizes: Sizes[Size]) -> Size:
    inputs = op.inputs if axis == op.dim.value.data else op.inputs[:1]
    return reduce(add, (sizes.dim(input, axis) for input in inputs))


def _padded_size(op: tensor.PadOp, axis: int, sizes: Sizes[Size]) -> Size:
    low, high = join(op.static_low, op.low)[axis], join(op.static_high, op.high)[axis]
    return sizes.value(low) + sizes.dim(op.source, axis) + sizes.value(high)


# xDSL calls most of these pure, though they fail on an index or a size that is out of range.
attach(tensor.CastOp, MAY_TRAP, SOURCE_SHAPE)
attach(tensor.CollapseShapeOp, COLLAPSED_SHAPE)
attach(tensor.ConcatOp, NEEDS_VALID_SIZES, ResultShape(_concatenated_size))
attach(tensor.DimOp, ShapeQuery())
attach(tensor.EmptyOp, NEEDS_VALID_SIZES, sized_by("dynamic_sizes"))
attach(tensor.ExpandShapeOp, NEEDS_VALID_SIZES, EXPANDED_SHAPE)
attach((tensor.ExtractOp, tensor.ReshapeOp), MAY_TRAP)
attach(tensor.ExtractSliceOp, MAY_TRAP, SLICE_SHAPE)
attach((tensor.InsertOp, tensor.InsertSliceOp), MAY_TRAP, DestinationStyle("dest"))
attach(tensor.PadOp, MAY_TRAP, ResultShape(_padded_size))
attach(tensor.SplatOp, NEEDS_VALID_SIZES, sized_by("dynamicSizes"))
attach(tensor.YieldOp, Pure())

attach(tensor.CastOp, Folder(fold_same_type))
attach(tensor.DimOp, Folder(fold_dim))


@folder(tensor.CollapseShapeOp, tensor.ExpandShapeOp)
def fold_reshape(op: tensor.CollapseShapeOp | tensor.ExpandShapeOp) -> Folded:
    return fold_same_type(op) or reshaped_constant(op.src, op.result.type, splat_only=False)


@folder(tensor.ConcatOp)
def fold_concat(op: tensor.ConcatOp) -> Folded:
    return fold_same_type(op) if len(op.inputs) == 1 else None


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


@folder(tensor.InsertSliceOp)
def fold_insert_slice(op: tensor.InsertSliceOp) -> Folded:
    extract, box = op.source.owner, Slice.of(op)
    if isinstance(extract, tensor.ExtractSliceOp) and (extract.source, Slice.of(extract)) == (
        op.dest,
        box,
    ):
        return op.dest
    return op.dest if 0 in box.sizes else fold_whole_slice(op)


@folder(tensor.FromElementsOp)
def fold_from_elements(op: tensor.FromElementsOp) -> Folded:
    return constant_like(op.result.type, [*map(number_of, op.elements)]) if op.elements else None


@folder(tensor.SplatOp)
def fold_splat(op: tensor.SplatOp) -> Folded:
    return constant_like(op.result.type, [number_of(op.input)])


@folder(tensor.PadOp)
def fold_pad(op: tensor.PadOp) -> Folded:
    amounts = (*op.static_low.get_values(), *op.static_high.get_values())
    return None if op.nofold or any(amounts) else fold_same_type(op)


DIALECT = extend(
    tensor.Tensor, [BitcastOp, GatherOp, GenerateOp, ParallelInsertSliceOp, RankOp, ScatterOp]
)
