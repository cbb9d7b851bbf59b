"""`vector.mask` and `vector.gather`, which act on chosen lanes."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects import vector
from xdsl.dialects.builtin import (
    I64,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    TensorType,
    VectorType,
    i1,
)
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    ParsePropInAttrDict,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    IsTerminator,
    Pure,
    RecursiveMemoryEffect,
    SingleBlockImplicitTerminator,
)
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.interfaces import FixedBody
from xdsl_ext.dialects.shapes import shape_of, verify_body, verify_indices
from xdsl_ext.dialects.syntax import parse_arrow_types, print_arrow_types, print_body
from xdsl_ext.dialects.traits import Reads
from xdsl_ext.dialects.vector.elements import lanes_of, vector_type
from xdsl_ext.dialects.vector.products import ContractionOp, MultiReductionOp, OuterProductOp


@irdl_op_definition
class YieldOp(AbstractYieldOperation[Attribute]):
    name = "vector.yield"

    traits = traits_def(IsTerminator(), Pure())


@irdl_op_definition
class MaskOp(IRDLOperation):
    """Runs the one op in its body on the lanes of `mask`. Other lanes come from `passthru`."""

    name = "vector.mask"

    mask = operand_def(VectorType.constr(i1))
    passthru = opt_operand_def()
    res = var_result_def()
    body = region_def("single_block")

    traits = traits_def(
        SingleBlockImplicitTerminator(YieldOp), RecursiveMemoryEffect(), FixedBody()
    )

    def __init__(self, mask: SSAValue, masked: Operation, passthru: SSAValue | None = None):
        super().__init__(
            operands=[mask, passthru],
            result_types=[masked.result_types],
            regions=[Region(Block([masked, YieldOp(*masked.results)]))],
        )

    @property
    def masked(self) -> Operation:
        """The op in the body, or the terminator if there is none."""
        return next(iter(self.body.ops))

    def verify_(self) -> None:
        if len(self.body.ops) > 2:
            raise VerifyException("expects only one operation to mask")
        verify_body(self.body, [], self.result_types)
        if (end := self.masked.next_op) and tuple(end.operands) != self.masked.results:
            raise VerifyException(
                "expects all the results from the MaskableOpInterface to match all the values "
                "returned by the terminator"
            )
        if end and (type := vector_type(i1, _maskable_lanes(self.masked))) != self.mask.type:
            raise VerifyException(f"expects a '{type}' mask for the maskable operation")
        if self.passthru and shape_of(self.passthru) != shape_of(self.mask):
            raise VerifyException("expects a passthru of the shape of its mask")
        if self.passthru and (self.passthru.type,) != self.result_types:
            raise VerifyException("expects passthru type to match result type")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        names = parser.parse_comma_separated_list(
            parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        body = parser.parse_region(())
        if not isinstance(last := body.block.last_op, YieldOp):
            body.block.add_op(YieldOp(*(last.results if last else ())))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        mask = parser.parse_type()
        types = parse_arrow_types(parser)
        return cls.create(
            operands=parser.resolve_operands(names, [mask, *types[: len(names) - 1]], position),
            result_types=types,
            regions=[body],
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_ssa_value)
        print_body(printer, self.body)
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" : {self.mask.type}")
        print_arrow_types(printer, self.result_types)


@irdl_op_definition
class GatherOp(IRDLOperation):
    """The elements at the distances `indices` past `base[offsets]`, or `pass_thru` if masked."""

    name = "vector.gather"

    ELEMENT: ClassVar = VarConstraint("ELEMENT", AnyAttr())
    RESULT: ClassVar = VarConstraint("RESULT", VectorType.constr(ELEMENT))

    base = operand_def(MemRefType.constr(ELEMENT) | TensorType.constr(ELEMENT))
    offsets = var_operand_def(IndexType)
    indices = operand_def(VectorType[IntegerType | IndexType])
    mask = operand_def(VectorType.constr(i1))
    pass_thru = operand_def(RESULT)
    alignment = opt_prop_def(IntegerAttr[I64])
    result = result_def(RESULT)

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(Reads("base"))

    assembly_format = """
        $base `[` $offsets `]` `[` $indices `]` `,` $mask `,` $pass_thru attr-dict
        `:` type($base) `,` type($indices) `,` type($mask) `,` type($pass_thru) `into` type($result)
    """

    def __init__(
        self,
        base: SSAValue,
        offsets: Sequence[SSAValue],
        indices: SSAValue,
        mask: SSAValue,
        pass_thru: SSAValue,
    ):
        super().__init__(
            operands=[base, offsets, indices, mask, pass_thru], result_types=[pass_thru.type]
        )

    def verify_(self) -> None:
        verify_indices(self.base, self.offsets)
        if not self.offsets:
            raise VerifyException("expects a base with a dimension to gather along")
        if not shape_of(self.indices) == shape_of(self.mask) == shape_of(self.result):
            raise VerifyException("expects indices and a mask of the shape of its result")


def _maskable_lanes(op: Operation) -> Sequence[int]:
    """The shape of the mask that an op takes."""
    match op:
        case vector.TransferReadOp() | vector.TransferWriteOp():
            moved = op.result if isinstance(op, vector.TransferReadOp) else op.vector
            return _domain([op.permutation_map.data], [moved]) or [1]
        case ContractionOp():
            return _domain([map.data for map in op.indexing_maps], op.operands)
        case MultiReductionOp() | vector.ReductionOp():
            return lanes_of(op.operands[0])
        case GatherOp() | OuterProductOp():
            return lanes_of(op.result)
        case _:
            raise VerifyException("expects a MaskableOpInterface within the mask region")


def _domain(maps: Sequence[AffineMap], vectors: Sequence[SSAValue]) -> list[int]:
    """The lanes along each dimension that indexes a vector."""
    sizes = {
        index.position: size
        for map, value in zip(maps, vectors)
        for index, size in zip(map.results, lanes_of(value))
        if isinstance(index, AffineDimExpr)
    }
    return [sizes[dim] for dim in sorted(sizes)]
