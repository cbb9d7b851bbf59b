"""The vector ops that make, rearrange and take apart vectors."""

from collections.abc import Sequence
from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import (
    I64,
    ArrayAttr,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    MemRefType,
    VectorType,
    i1,
    i64,
)
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    ParsePropInAttrDict,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import (
    Pure,
)
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.dialects.interfaces import ViewLike
from xdsl_ext.dialects.shapes import shape_of, verify_indices

_ELEMENT = VarConstraint("ELEMENT", AnyAttr())
_VECTOR = VectorType.constr(_ELEMENT)
_INTEGERS = ArrayAttr[IntegerAttr[I64]]


def _integers(values: Sequence[int]) -> ArrayAttr[IntegerAttr[I64]]:
    return ArrayAttr(IntegerAttr(int(value), i64) for value in values)


def _values(integers: ArrayAttr[IntegerAttr[I64]]) -> tuple[int, ...]:
    return tuple(integer.value.data for integer in integers)


@irdl_op_definition
class VectorScaleOp(IRDLOperation):
    """The factor by which the target multiplies each scalable size, such as `[4]`."""

    name = "vector.vscale"

    result = result_def(IndexType)

    traits = traits_def(Pure())

    assembly_format = "attr-dict"

    def __init__(self):
        super().__init__(result_types=[IndexType()])


@irdl_op_definition
class StepOp(IRDLOperation):
    """The vector 0, 1, 2, ..."""

    name = "vector.step"

    result = result_def(VectorType[IndexType])

    traits = traits_def(Pure())

    assembly_format = "attr-dict `:` type($result)"

    def __init__(self, length: int):
        super().__init__(result_types=[VectorType(IndexType(), [length])])

    def verify_(self) -> None:
        if len(shape_of(self.result)) != 1:
            raise VerifyException("expects a vector of rank 1")


@irdl_op_definition
class ConstantMaskOp(IRDLOperation):
    """A mask that is true in the box of these sizes that starts at its origin."""

    name = "vector.constant_mask"

    mask_dim_sizes = prop_def(DenseArrayBase.constr(i64))
    result = result_def(VectorType.constr(i1))

    traits = traits_def(Pure())

    assembly_format = "$mask_dim_sizes attr-dict `:` type($result)"

    def __init__(self, sizes: Sequence[int], shape: Sequence[int]):
        super().__init__(
            properties={"mask_dim_sizes": DenseArrayBase.from_list(i64, sizes)},
            result_types=[VectorType(i1, shape)],
        )

    def verify_(self) -> None:
        sizes, shape = self.mask_dim_sizes.get_values(), shape_of(self.result) or (1,)
        if len(sizes) != len(shape) or not all(0 <= a <= b for a, b in zip(sizes, shape)):
            raise VerifyException("expects a size within each dimension of its result")


@irdl_op_definition
class FromElementsOp(IRDLOperation):
    """The vector with these elements, in row-major order."""

    name = "vector.from_elements"

    elements = var_operand_def(_ELEMENT)
    result = result_def(_VECTOR)

    traits = traits_def(Pure())

    assembly_format = "$elements attr-dict `:` type($result)"

    def __init__(self, elements: Sequence[SSAValue], result_type: VectorType):
        super().__init__(operands=[elements], result_types=[result_type])

    def verify_(self) -> None:
        if len(self.elements) != prod(shape_of(self.result)):
            raise VerifyException("expects an operand for each element of its result")


@irdl_op_definition
class ShapeCastOp(IRDLOperation):
    """The same elements, in row-major order, in another shape."""

    name = "vector.shape_cast"

    source = operand_def(_VECTOR)
    result = result_def(_VECTOR)

    traits = traits_def(Pure())

    assembly_format = "$source attr-dict `:` type($source) `to` type($result)"

    def __init__(self, source: SSAValue, result_type: VectorType):
        super().__init__(operands=[source], result_types=[result_type])

    def verify_(self) -> None:
        if prod(shape_of(self.source)) != prod(shape_of(self.result)):
            raise VerifyException("has different number of elements at source and result")


@irdl_op_definition
class TypeCastOp(IRDLOperation):
    """A view of a whole memref as one vector."""

    name = "vector.type_cast"

    memref = operand_def(MemRefType)
    result = result_def(MemRefType[VectorType])

    traits = traits_def(Pure(), ViewLike())

    assembly_format = "$memref attr-dict `:` type($memref) `to` type($result)"

    def __init__(self, memref: SSAValue[MemRefType]):
        vector = VectorType(memref.type.element_type, memref.type.shape)
        result = MemRefType(vector, [], memory_space=memref.type.memory_space)
        super().__init__(operands=[memref], result_types=[result])

    def verify_(self) -> None:
        vector = self.result.type.element_type
        if shape_of(self.memref) != shape_of(self.result) + vector.get_shape():
            raise VerifyException("expects concatenated result and operand shapes to be equal")


@irdl_op_definition
class TransposeOp(IRDLOperation):
    """Dimension `i` of the result is dimension `permutation[i]` of `vector`."""

    name = "vector.transpose"

    vector = operand_def(_VECTOR)
    permutation = prop_def(DenseArrayBase.constr(i64))
    result = result_def(_VECTOR)

    traits = traits_def(Pure())

    assembly_format = "$vector `,` $permutation attr-dict `:` type($vector) `to` type($result)"

    def __init__(self, vector: SSAValue, permutation: Sequence[int], result_type: VectorType):
        super().__init__(
            operands=[vector],
            properties={"permutation": DenseArrayBase.from_list(i64, permutation)},
            result_types=[result_type],
        )

    def verify_(self) -> None:
        order, shape = self.permutation.get_values(), shape_of(self.vector)
        if sorted(order) != list(range(len(shape))):
            raise VerifyException("expects a permutation of the vector's dimensions")
        if tuple(shape[dim] for dim in order) != shape_of(self.result):
            raise VerifyException("expects its result to have the transposed shape")


def _verify_box(offsets: Sequence[int], sizes: Sequence[int], shape: Sequence[int]) -> None:
    boxes = zip(offsets, sizes, shape)
    if not all(0 <= offset < offset + size <= extent for offset, size, extent in boxes):
        raise VerifyException("expects the slice to lie within the vector")


@irdl_op_definition
class ExtractStridedSliceOp(IRDLOperation):
    """A box in the leading dimensions of a vector. Its strides are all 1."""

    name = "vector.extract_strided_slice"

    source = operand_def(_VECTOR)
    offsets = prop_def(_INTEGERS)
    sizes = prop_def(_INTEGERS)
    strides = prop_def(_INTEGERS)
    result = result_def(_VECTOR)

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(Pure())

    assembly_format = "$source attr-dict `:` type($source) `to` type($result)"

    def __init__(self, source: SSAValue, offsets: Sequence[int], sizes: Sequence[int]):
        shape = [*sizes, *shape_of(source)[len(sizes) :]]
        lists = {"offsets": offsets, "sizes": sizes, "strides": [1] * len(sizes)}
        super().__init__(
            operands=[source],
            properties={name: _integers(values) for name, values in lists.items()},
            result_types=[VectorType(get_element_type_or_self(source.type), shape)],
        )

    def verify_(self) -> None:
        sizes, shape = _values(self.sizes), shape_of(self.source)
        if len(self.offsets) != len(sizes) or _values(self.strides) != (1,) * len(sizes):
            raise VerifyException("expects an offset and a stride of 1 for each size")
        _verify_box(_values(self.offsets), sizes, shape)
        if len(sizes) > len(shape) or shape_of(self.result) != sizes + shape[len(sizes) :]:
            raise VerifyException("expects its result to have the shape of the slice")


@irdl_op_definition
class InsertStridedSliceOp(IRDLOperation):
    """`dest`, with `source` in its trailing dimensions at `offsets`. Its strides are all 1."""

    name = "vector.insert_strided_slice"

    DEST: ClassVar = VarConstraint("DEST", _VECTOR)

    source = operand_def(_VECTOR)
    dest = operand_def(DEST)
    offsets = prop_def(_INTEGERS)
    strides = prop_def(_INTEGERS)
    result = result_def(DEST)

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(Pure())

    assembly_format = "$source `,` $dest attr-dict `:` type($source) `into` type($dest)"

    def __init__(self, source: SSAValue, dest: SSAValue, offsets: Sequence[int]):
        strides = _integers([1] * len(shape_of(source)))
        super().__init__(
            operands=[source, dest],
            properties={"offsets": _integers(offsets), "strides": strides},
            result_types=[dest.type],
        )

    def verify_(self) -> None:
        sizes, shape = shape_of(self.source), shape_of(self.dest)
        verify_indices(self.dest, self.offsets.data)
        if len(sizes) > len(shape) or _values(self.strides) != (1,) * len(sizes):
            raise VerifyException("expects a stride of 1 for each dimension of the slice")
        _verify_box(_values(self.offsets), (1,) * (len(shape) - len(sizes)) + sizes, shape)
