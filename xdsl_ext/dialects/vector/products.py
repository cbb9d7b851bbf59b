"""The vector ops that multiply and reduce."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    StringAttr,
    VectorType,
    i64,
)
from xdsl.dialects.vector import CombiningKindAttr, CombiningKindFlag
from xdsl.ir import Attribute, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
    base,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    Pure,
)
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.dialects.shapes import shape_of, verify_indices
from xdsl_ext.dialects.syntax import BracketedEnum

_ADD = CombiningKindAttr(CombiningKindFlag.ADD)


@irdl_attr_definition
class IteratorTypeAttr(BracketedEnum):
    name = "vector.iterator_type"

    CASES: ClassVar = ("parallel", "reduction")


@irdl_op_definition
class MultiReductionOp(IRDLOperation):
    """Combines `acc` with the elements of `source` along `reduction_dims`."""

    name = "vector.multi_reduction"

    RESULT: ClassVar = VarConstraint("RESULT", AnyAttr())

    source = operand_def(VectorType)
    acc = operand_def(RESULT)
    kind = prop_def(CombiningKindAttr)
    reduction_dims = prop_def(DenseArrayBase.constr(i64))
    dest = result_def(RESULT)

    traits = traits_def(Pure())

    assembly_format = """
        $kind `,` $source `,` $acc attr-dict $reduction_dims `:` type($source) `to` type($dest)
    """

    def __init__(
        self, kind: CombiningKindFlag, source: SSAValue, acc: SSAValue, dims: Sequence[int]
    ):
        super().__init__(
            operands=[source, acc],
            properties={
                "kind": CombiningKindAttr(kind),
                "reduction_dims": DenseArrayBase.from_list(i64, dims),
            },
            result_types=[acc.type],
        )

    def verify_(self) -> None:
        dims = self.reduction_dims.get_values()
        kept = tuple(size for dim, size in enumerate(shape_of(self.source)) if dim not in dims)
        if kept != shape_of(self.dest):
            raise VerifyException("expects its result to have the dimensions that are not reduced")


@irdl_op_definition
class OuterProductOp(IRDLOperation):
    """Each product of an element of `lhs` and one of `rhs`, which may be a scalar, with `acc`."""

    name = "vector.outerproduct"

    RESULT: ClassVar = VarConstraint("RESULT", base(VectorType))

    lhs = operand_def(VectorType)
    rhs = operand_def()
    acc = opt_operand_def(RESULT)
    kind = prop_def(CombiningKindAttr, default_value=_ADD)
    result = result_def(RESULT)

    traits = traits_def(Pure())

    def __init__(self, lhs: SSAValue, rhs: SSAValue, acc: SSAValue | None = None):
        super().__init__(operands=[lhs, rhs, acc], result_types=[_outer_type(lhs.type, rhs.type)])

    def verify_(self) -> None:
        if len(shape_of(self.lhs)) != 1 or len(shape_of(self.rhs)) > 1:
            raise VerifyException("expected 1-d vectors as operands")
        if self.result.type != (expected := _outer_type(self.lhs.type, self.rhs.type)):
            raise VerifyException(f"expects its result to be '{expected}'")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        names = parser.parse_comma_separated_list(
            parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        lhs = parser.parse_type()
        parser.parse_punctuation(",")
        rhs = parser.parse_type()
        types = [lhs, rhs, _outer_type(lhs, rhs)]
        return cls.create(
            operands=parser.resolve_operands(names, types[: max(len(names), 2)], position),
            properties={"kind": attributes.pop("kind", _ADD)},
            attributes=attributes,
            result_types=types[2:],
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_ssa_value)
        kind = {} if self.kind == _ADD else {"kind": self.kind}
        printer.print_op_attributes(kind | self.attributes)
        printer.print_string(" : ")
        printer.print_list(self.operand_types[:2], printer.print_attribute)


def _outer_type(lhs: Attribute, rhs: Attribute) -> VectorType:
    vectors = [type for type in (lhs, rhs) if isa(type, VectorType)]
    shape = [size for vector in vectors for size in vector.shape]
    scalable = ArrayAttr(flag for vector in vectors for flag in vector.scalable_dims)
    return VectorType(get_element_type_or_self(lhs), shape, scalable)


@irdl_op_definition
class ContractionOp(IRDLOperation):
    """Combines `acc` with the products of `lhs` and `rhs`, as indexed by three maps."""

    name = "vector.contract"

    RESULT: ClassVar = VarConstraint("RESULT", AnyAttr())

    lhs = operand_def(VectorType)
    rhs = operand_def(VectorType)
    acc = operand_def(RESULT)
    indexing_maps = prop_def(ArrayAttr[AffineMapAttr])
    iterator_types = prop_def(ArrayAttr[IteratorTypeAttr])
    kind = prop_def(CombiningKindAttr, default_value=_ADD)
    result = result_def(RESULT)

    traits = traits_def(Pure())

    def __init__(self, lhs: SSAValue, rhs: SSAValue, acc: SSAValue, maps: Sequence[AffineMap]):
        """The loops that the last map does not use are the reductions."""
        kept = maps[-1].used_dims_bit_vector()
        iterators = (IteratorTypeAttr("parallel" if used else "reduction") for used in kept)
        super().__init__(
            operands=[lhs, rhs, acc],
            properties={
                "indexing_maps": ArrayAttr(map(AffineMapAttr, maps)),
                "iterator_types": ArrayAttr(iterators),
            },
            result_types=[acc.type],
        )

    def verify_(self) -> None:
        if len(self.indexing_maps) != 3:
            raise VerifyException("expected an indexing map for each vector operand")
        extents: dict[object, int] = {}
        for operand, attribute in zip(self.operands, self.indexing_maps):
            map = attribute.data
            if map.num_dims != len(self.iterator_types) or not map.is_projected_permutation():
                raise VerifyException("expects each map to be a projected permutation of the loops")
            verify_indices(operand, map.results)
            for dim, size in zip(map.results, shape_of(operand)):
                if extents.setdefault(dim, size) != size:
                    raise VerifyException(f"has operands that disagree on the size of {dim}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        if not isinstance(description := parser.parse_attribute(), DictionaryAttr):
            parser.raise_error("expected a dictionary with the indexing maps", position)
        names = parser.parse_comma_separated_list(
            parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        attributes = {**description.data, **parser.parse_optional_attr_dict()}
        if isa(iterators := attributes.get("iterator_types"), ArrayAttr[StringAttr]):
            attributes["iterator_types"] = ArrayAttr(IteratorTypeAttr(i.data) for i in iterators)
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        parser.parse_keyword("into")
        result = parser.parse_type()
        inherent = cls.get_irdl_definition().properties
        return cls.create(
            operands=parser.resolve_operands(names, [*types, result], position),
            properties={name: attributes.pop(name) for name in inherent if name in attributes},
            attributes=attributes,
            result_types=[result],
        )

    def print(self, printer: Printer) -> None:
        iterators = ArrayAttr(StringAttr(iterator.data) for iterator in self.iterator_types)
        printer.print_op_attributes(self.properties | {"iterator_types": iterators})
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_ssa_value)
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" : {self.lhs.type}, {self.rhs.type} into {self.result.type}")
