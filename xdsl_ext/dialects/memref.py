"""xDSL's `memref`, with the ops that it lacks."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    AffineMapAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
)
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import (
    AnyAttr,
    AtLeast,
    IRDLOperation,
    ParsePropInAttrDict,
    RangeOf,
    RangeVarConstraint,
    VarConstraint,
    irdl_op_definition,
    lazy_traits_def,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    HasParent,
    IsTerminator,
    Pure,
    SingleBlockImplicitTerminator,
)
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.compat.dialect import extend
from xdsl_ext.compat.ops.memref import ANY_MEMREF
from xdsl_ext.compat.ops.tensor import verify_reshape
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
    RunsOneRegion,
    ShapeQuery,
    Size,
    Sizes,
    ViewLike,
    attach,
)
from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.dialects.prefetch import Hints, PrefetchOperation
from xdsl_ext.dialects.result_shapes import (
    COLLAPSED_SHAPE,
    EXPANDED_SHAPE,
    SLICE_SHAPE,
    SOURCE_SHAPE,
    sized_by,
)
from xdsl_ext.dialects.shapes import shape_of, verify_body, verify_dynamic_sizes, verify_indices
from xdsl_ext.dialects.traits import Allocates, Frees, Reads, Writes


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
class ReallocOp(IRDLOperation):
    """Frees a memref of rank 1, and gives one of another size that starts with its elements."""

    name = "memref.realloc"

    ELEMENT: ClassVar = VarConstraint("ELEMENT", AnyAttr())

    source = operand_def(MemRefType.constr(ELEMENT))
    size = opt_operand_def(IndexType)
    alignment = opt_prop_def(IntegerAttr[I64])
    result = result_def(MemRefType.constr(ELEMENT))

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(Reads("source"), Frees("source"), Allocates("result"), Writes("result"))

    assembly_format = "$source (`(` $size^ `)`)? attr-dict `:` type($source) `to` type($result)"

    def __init__(self, source: SSAValue, result_type: MemRefType, size: SSAValue | None = None):
        super().__init__(operands=[source, size], result_types=[result_type])

    def verify_(self) -> None:
        if not len(shape_of(self.source)) == len(shape_of(self.result)) == 1:
            raise VerifyException("expects memrefs of rank 1")
        verify_dynamic_sizes(self.result, self.operands[1:])


@irdl_op_definition
class PrefetchOp(PrefetchOperation):
    name = "memref.prefetch"

    assembly_format = """
        $memref `[` $indices `]` custom<Hints>($isWrite, $localityHint, $isDataCache)
        attr-dict `:` type($memref)
    """
    custom_directives = (Hints,)

    def verify_(self) -> None:
        verify_indices(self.memref, self.indices)
        self.verify_hints()


@irdl_op_definition
class AtomicYieldOp(IRDLOperation):
    """Gives the new value of the element in a `memref.generic_atomic_rmw`."""

    name = "memref.atomic_yield"

    value = operand_def()

    traits = lazy_traits_def(lambda: (IsTerminator(), HasParent(GenericAtomicRMWOp), Pure()))

    assembly_format = "$value attr-dict `:` type($value)"

    def __init__(self, value: SSAValue):
        super().__init__(operands=[value])


@irdl_op_definition
class GenericAtomicRMWOp(IRDLOperation):
    """Replaces an element, in one step, by what the body makes of it."""

    name = "memref.generic_atomic_rmw"

    ELEMENT: ClassVar = VarConstraint("ELEMENT", AnyAttr())

    memref = operand_def(MemRefType.constr(ELEMENT))
    indices = var_operand_def(IndexType)
    result = result_def(ELEMENT)
    body = region_def("single_block")

    traits = traits_def(
        SingleBlockImplicitTerminator(AtomicYieldOp), Reads("memref"), Writes("memref")
    )

    assembly_format = "$memref `[` $indices `]` `:` type($memref) $body attr-dict"

    def __init__(self, memref: SSAValue, indices: Sequence[SSAValue], body: Region):
        element = get_element_type_or_self(memref.type)
        super().__init__(operands=[memref, indices], result_types=[element], regions=[body])

    def verify_(self) -> None:
        verify_indices(self.memref, self.indices)
        verify_body(self.body, [self.result.type], [self.result.type])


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


def _reinterpreted_size(op: memref.ReinterpretCastOp, axis: int, sizes: Sizes[Size]) -> Size:
    return sizes.value(Slice.of(op).sizes[axis])


attach((memref.AllocOp, memref.AllocaOp), sized_by("dynamic_sizes"))
attach(memref.AllocaScopeOp, RunsOneRegion())
attach(memref.AllocaScopeReturnOp, Pure())
attach(
    (memref.AssumeAlignmentOp, memref.CastOp, memref.MemorySpaceCastOp), ViewLike(), SOURCE_SHAPE
)
attach(memref.CollapseShapeOp, ViewLike(), COLLAPSED_SHAPE)
attach(memref.CopyOp, Reads("source"), Writes("destination"))
attach((memref.DimOp, memref.RankOp), ShapeQuery())
attach(memref.ExpandShapeOp, ViewLike(), EXPANDED_SHAPE)
attach(memref.ExtractStridedMetaDataOp, ViewLike())
attach(memref.LoadOp, Reads("memref"))
attach(memref.ReinterpretCastOp, ViewLike(), ResultShape(_reinterpreted_size))
attach(memref.StoreOp, Writes("memref"))
attach(memref.SubviewOp, ViewLike(), SLICE_SHAPE)
attach(memref.ViewOp, ViewLike(), sized_by("sizes"))

attach((memref.CastOp, memref.MemorySpaceCastOp), Folder(fold_same_type))
attach(memref.DimOp, Folder(fold_dim))
attach(memref.RankOp, Folder(fold_rank))
attach(memref.SubviewOp, Folder(fold_whole_slice))


@folder(memref.CollapseShapeOp, memref.ExpandShapeOp)
def fold_reshape(op: memref.CollapseShapeOp | memref.ExpandShapeOp) -> Folded:
    """A reshape may undo another. The number of elements then decides one dynamic size."""
    inner, shape = op.src.owner, shape_of(op.result)
    if isinstance(inner, memref.CollapseShapeOp | memref.ExpandShapeOp):
        is_decided = shape.count(DYNAMIC_INDEX) <= (0 not in shape)
        if is_decided and inner.src.type == op.result.type:
            return inner.src
    return fold_same_type(op)


DIALECT = extend(
    memref.MemRef,
    [
        AtomicYieldOp,
        DistinctObjectsOp,
        GenericAtomicRMWOp,
        PrefetchOp,
        ReallocOp,
        ReshapeOp,
        TransposeOp,
    ],
)
