"""xDSL's `vector`, with the common ops that it lacks."""

from typing import ClassVar, Self

from xdsl.dialects import vector
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_attr_definition, opt_operand_def, opt_prop_def
from xdsl.parser import Parser
from xdsl.traits import Pure

from xdsl_ext.compat.amend import amend, extend
from xdsl_ext.dialects.interfaces import attach
from xdsl_ext.dialects.syntax import BracketedEnum
from xdsl_ext.dialects.traits import SpeculatableIf
from xdsl_ext.dialects.vector import folders, memory  # noqa: F401  # pyright: ignore[reportUnusedImport]
from xdsl_ext.dialects.vector.masking import GatherOp, MaskOp, YieldOp
from xdsl_ext.dialects.vector.products import (
    ContractionOp,
    IteratorTypeAttr,
    MultiReductionOp,
    OuterProductOp,
)
from xdsl_ext.dialects.vector.shaping import (
    ConstantMaskOp,
    ExtractStridedSliceOp,
    FromElementsOp,
    InsertStridedSliceOp,
    ShapeCastOp,
    StepOp,
    TransposeOp,
    TypeCastOp,
    VectorScaleOp,
)


@irdl_attr_definition
class PunctuationAttr(BracketedEnum):
    """What `vector.print` writes after its value."""

    name = "vector.punctuation"

    CASES: ClassVar = ("no_punctuation", "newline", "comma", "open", "close")


@amend(vector.PrintOp)
class Print(vector.PrintOp):
    """xDSL's has no custom syntax, strings or punctuation."""

    source = opt_operand_def()  # pyright: ignore[reportIncompatibleVariableOverride]
    punctuation = opt_prop_def(PunctuationAttr)
    stringLiteral = opt_prop_def(StringAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands: list[SSAValue] = []
        if source := parser.parse_optional_unresolved_operand():
            parser.parse_punctuation(":")
            operands.append(parser.resolve_operand(source, parser.parse_type()))
        properties: dict[str, Attribute] = {}
        while clause := parser.parse_optional_keyword_in({"str", "punctuation"}):
            if clause == "str":
                properties["stringLiteral"] = StringAttr(parser.parse_str_literal())
            else:
                properties[clause] = PunctuationAttr(PunctuationAttr.parse_parameter(parser))
        attributes = parser.parse_optional_attr_dict()
        return cls.create(operands=operands, properties=properties, attributes=attributes)


attach((vector.BitcastOp, vector.CreateMaskOp, vector.ReductionOp, vector.ShuffleOp), Pure())
attach((vector.ExtractOp, vector.InsertOp), SpeculatableIf(lambda op: not op.dynamic_position))

DIALECT = extend(
    vector.Vector,
    [
        ConstantMaskOp,
        ContractionOp,
        ExtractStridedSliceOp,
        FromElementsOp,
        GatherOp,
        InsertStridedSliceOp,
        MaskOp,
        MultiReductionOp,
        OuterProductOp,
        ShapeCastOp,
        StepOp,
        TransposeOp,
        TypeCastOp,
        VectorScaleOp,
        YieldOp,
    ],
    [IteratorTypeAttr, PunctuationAttr],
)
