"""What xDSL's `vector` ops lack: attributes, alignments, and the syntax of `print`."""

from collections.abc import Callable
from typing import ClassVar, Self

from xdsl.dialects import vector
from xdsl.dialects.builtin import I64, IntegerAttr, MemRefType, StringAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    ParsePropInAttrDict,
    irdl_attr_definition,
    opt_operand_def,
    opt_prop_def,
)
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.compat.amend import amend
from xdsl_ext.compat.directives import BracketedEnum
from xdsl_ext.compat.rereading import rereading


@amend(vector.LoadOp, vector.StoreOp, vector.MaskedLoadOp, vector.MaskedStoreOp)
class Access:
    alignment = opt_prop_def(IntegerAttr[I64])

    irdl_options = (ParsePropInAttrDict(),)


@amend(vector.LoadOp, vector.StoreOp)
class PlainAccess(vector.LoadOp):
    """xDSL refuses a memref of vectors."""

    def verify_(self) -> None:
        assert isa(self.base.type, MemRefType)
        moved = (self.results or self.operands)[0].type
        if self.base.type.element_type not in (moved, get_element_type_or_self(moved)):
            raise VerifyException("MemRef element type should match the Vector element type.")
        if self.base.type.get_num_dims() != len(self.indices):
            raise VerifyException("Expected an index for each dimension.")


def _keeping_attributes(parse: Callable[[Parser], Operation]) -> Callable[[Parser], Operation]:
    def parse_all(parser: Parser) -> Operation:
        start = parser.pos
        op = parse(parser)
        text = parser.lexer.input.content
        if (brace := text.find("{", start, text.index(":", start))) >= 0:
            with rereading(parser, brace):
                written = parser.parse_optional_attr_dict()
            op.attributes |= {k: v for k, v in written.items() if k not in op.properties}
        return op

    return parse_all


@amend(vector.TransferReadOp)
class TransferRead:
    parse = staticmethod(_keeping_attributes(vector.TransferReadOp.parse))


@amend(vector.TransferWriteOp)
class TransferWrite:
    parse = staticmethod(_keeping_attributes(vector.TransferWriteOp.parse))


@irdl_attr_definition
class PunctuationAttr(BracketedEnum):
    """What `vector.print` writes after its value."""

    name = "vector.punctuation"

    CASES: ClassVar = ("no_punctuation", "newline", "comma", "open", "close")


@amend(vector.PrintOp)
class Print(vector.PrintOp):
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
