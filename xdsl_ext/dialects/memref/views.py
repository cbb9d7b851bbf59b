"""The `memref` ops that give another view of a buffer, or describe one."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, IndexType, IntegerType, MemRefType
from xdsl.dialects.utils import verify_dynamic_index_list
from xdsl.ir import Attribute, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import (
    AnyAttr,
    AtLeast,
    IRDLOperation,
    RangeOf,
    RangeVarConstraint,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import amend
from xdsl_ext.dialects.folding import (
    Folded,
    Folder,
    fold_dim,
    fold_rank,
    fold_same_type,
    fold_whole_slice,
    folder,
)
from xdsl_ext.dialects.interfaces import (
    ResultShape,
    ShapeQuery,
    Size,
    Sizes,
    ViewLike,
    attach,
    invariant,
)
from xdsl_ext.dialects.mixed import Slice, verify_list, verify_slice
from xdsl_ext.dialects.result_shapes import (
    COLLAPSED_SHAPE,
    EXPANDED_SHAPE,
    SLICE_SHAPE,
    SOURCE_SHAPE,
    sized_by,
)
from xdsl_ext.dialects.shapes import (
    ANY_MEMREF,
    shape_of,
    verify_groups,
    verify_reshape,
    verify_same_contents,
    verify_same_elements,
)
from xdsl_ext.dialects.traits import Reads


@amend(memref.DimOp)
class Dim:
    """xDSL's syntax has the attributes in another place."""

    assembly_format = "attr-dict $source `,` $index `:` type($source)"


@amend(memref.RankOp)
class Rank:
    """xDSL's has no custom syntax, and takes only ranked buffers."""

    source = operand_def(ANY_MEMREF)

    assembly_format = "$source attr-dict `:` type($source)"


attach((memref.DimOp, memref.RankOp), ShapeQuery())
attach(memref.DimOp, Folder(fold_dim))
attach(memref.RankOp, Folder(fold_rank))


@amend(memref.ExtractAlignedPointerAsIndexOp)
class ExtractAlignedPointerAsIndex:
    """xDSL's has no custom syntax, and takes only ranked buffers."""

    source = operand_def(ANY_MEMREF)

    assembly_format = "$source `:` type($source) `->` type($aligned_pointer) attr-dict"


attach(memref.ExtractStridedMetaDataOp, ViewLike())


@amend(memref.CastOp, memref.MemorySpaceCastOp)
class Cast:
    """xDSL does not read their custom syntax."""

    assembly_format = "$source attr-dict `:` type($source) `to` type($dest)"


@amend(memref.MemorySpaceCastOp)
class MemorySpaceCast:
    """xDSL refuses a change of layout."""

    verify_ = verify_same_contents


@invariant(memref.CastOp)
def verify_cast(op: memref.CastOp) -> None:
    verify_same_contents(op)


attach(
    (memref.AssumeAlignmentOp, memref.CastOp, memref.MemorySpaceCastOp), ViewLike(), SOURCE_SHAPE
)
attach((memref.CastOp, memref.MemorySpaceCastOp), Folder(fold_same_type))


@invariant(memref.SubviewOp)
def verify_subview(op: memref.SubviewOp) -> None:
    verify_slice(op, op.source, op.result)


attach(memref.SubviewOp, ViewLike(), SLICE_SHAPE)
attach(memref.SubviewOp, Folder(fold_whole_slice))
attach(memref.ViewOp, ViewLike(), sized_by("sizes"))


@amend(memref.ReinterpretCastOp)
class ReinterpretCast(memref.ReinterpretCastOp):
    """xDSL refuses a result type that knows less than the sizes do."""

    source = operand_def(ANY_MEMREF)

    def verify_(self) -> None:
        for what, static, dynamic in (
            ("size", self.static_sizes, self.sizes),
            ("offset", self.static_offsets, self.offsets),
            ("stride", self.static_strides, self.strides),
        ):
            where = f" in the {what} arguments"
            verify_dynamic_index_list(static.get_values(), dynamic, DYNAMIC_INDEX, where)
        shape, sizes = self.result.type.get_shape(), self.static_sizes.get_values()
        if len(shape) != len(sizes):
            raise VerifyException(f"Expected {len(shape)} size values but got {len(sizes)}")
        for dim, (actual, size) in enumerate(zip(shape, sizes)):
            if actual not in (size, DYNAMIC_INDEX):
                expected = "dynamic size" if size == DYNAMIC_INDEX else f"size = {size}"
                raise VerifyException(
                    f"Expected result type with {expected} instead of {actual} in dim = {dim}"
                )


@invariant(memref.ReinterpretCastOp)
def verify_reinterpret_cast(op: memref.ReinterpretCastOp) -> None:
    verify_same_elements(op.source, op.result)
    verify_list("offset", 1, op.static_offsets, op.offsets)
    verify_list("stride", len(op.static_sizes), op.static_strides, op.strides)


def _reinterpreted_size(op: memref.ReinterpretCastOp, axis: int, sizes: Sizes[Size]) -> Size:
    return sizes.value(Slice.of(op).sizes[axis])


attach(memref.ReinterpretCastOp, ViewLike(), ResultShape(_reinterpreted_size))


@invariant(memref.CollapseShapeOp)
def verify_collapse_shape(op: memref.CollapseShapeOp) -> None:
    verify_same_elements(op.src, op.result)
    verify_groups(op.result, op.src, op.reassociation)


@invariant(memref.ExpandShapeOp)
def verify_expand_shape(op: memref.ExpandShapeOp) -> None:
    verify_same_elements(op.src, op.result)
    verify_groups(op.src, op.result, op.reassociation)
    verify_list("size", len(shape_of(op.result)), op.static_output_shape, op.output_shape)


@folder(memref.CollapseShapeOp, memref.ExpandShapeOp)
def fold_reshape(op: memref.CollapseShapeOp | memref.ExpandShapeOp) -> Folded:
    """A reshape may undo another. The number of elements then decides one dynamic size."""
    inner, shape = op.src.owner, shape_of(op.result)
    if isinstance(inner, memref.CollapseShapeOp | memref.ExpandShapeOp):
        is_decided = shape.count(DYNAMIC_INDEX) <= (0 not in shape)
        if is_decided and inner.src.type == op.result.type:
            return inner.src
    return fold_same_type(op)


attach(memref.CollapseShapeOp, ViewLike(), COLLAPSED_SHAPE)
attach(memref.ExpandShapeOp, ViewLike(), EXPANDED_SHAPE)


@irdl_op_definition
class ReshapeOp(IRDLOperation):
    """A view of a contiguous memref with the sizes that `shape` holds."""

    name = "memref.reshape"

    source = operand_def(ANY_MEMREF)
    shape = operand_def(MemRefType[IntegerType | IndexType])
    result = result_def(ANY_MEMREF)

    traits = traits_def(Reads("shape"), ViewLike())

    assembly_format = "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)"

    def __init__(self, source: SSAValue, shape: SSAValue, result_type: Attribute):
        super().__init__(operands=[source, shape], result_types=[result_type])

    def verify_(self) -> None:
        verify_reshape(self.source, self.shape, self.result)


@irdl_op_definition
class TransposeOp(IRDLOperation):
    """A view of a memref with its dimensions in another order."""

    name = "memref.transpose"

    ELEMENT: ClassVar = VarConstraint("ELEMENT", AnyAttr())

    source = operand_def(MemRefType.constr(ELEMENT))
    permutation = prop_def(AffineMapAttr)
    result = result_def(MemRefType.constr(ELEMENT))

    traits = traits_def(Pure(), ViewLike())

    def __init__(self, source: SSAValue, permutation: AffineMap, result_type: Attribute):
        super().__init__(
            operands=[source],
            properties={"permutation": AffineMapAttr(permutation)},
            result_types=[result_type],
        )

    def verify_(self) -> None:
        map, shape = self.permutation.data, shape_of(self.source)
        if not (map.is_projected_permutation() and map.num_dims == len(map.results) == len(shape)):
            raise VerifyException("expected a permutation map of same rank as the input")
        if map.eval(shape, ()) != shape_of(self.result):
            raise VerifyException("expects its result to have the transposed shape")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        permutation = parser.parse_affine_map()
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        source_type = parser.parse_type()
        parser.parse_keyword("to")
        op = cls(parser.resolve_operand(source, source_type), permutation, parser.parse_type())
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.source)
        printer.print_string(f" {self.permutation.data}")
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" : {self.source.type} to {self.result.type}")


@irdl_op_definition
class DistinctObjectsOp(IRDLOperation):
    """Gives its operands back, with the promise that no two share memory."""

    name = "memref.distinct_objects"

    TYPES: ClassVar = RangeVarConstraint("TYPES", RangeOf(MemRefType).of_length(AtLeast(1)))

    inputs = var_operand_def(TYPES)
    res = var_result_def(TYPES)

    traits = traits_def(Pure(), ViewLike())

    assembly_format = "$inputs attr-dict `:` type($inputs)"

    def __init__(self, inputs: Sequence[SSAValue]):
        super().__init__(operands=[inputs], result_types=[[value.type for value in inputs]])
