"""The `memref` ops that make a buffer, or name a global one."""

from typing import Any, ClassVar, Self

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    I64,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    TensorType,
    UnitAttr,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    ParsePropInAttrDict,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure, SymbolTable
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xdsl_ext.compat.amend import amend
from xdsl_ext.dialects.interfaces import RunsOneRegion, attach, invariant
from xdsl_ext.dialects.result_shapes import sized_by
from xdsl_ext.dialects.shapes import shape_of, verify_dynamic_sizes
from xdsl_ext.dialects.traits import Allocates, Frees, Reads, Writes


@amend(memref.AllocOp)
class Alloc(memref.AllocOp):
    """xDSL does not print an attribute whose name is part of the word `operandSegmentSizes`."""

    def print(self, printer: Printer) -> None:
        printer.print_operands(self.dynamic_sizes)
        if self.symbol_operands:
            with printer.in_square_brackets():
                printer.print_list(self.symbol_operands, printer.print_ssa_value)
        hidden = ("operandSegmentSizes",)
        printer.print_op_attributes(self.properties | self.attributes, reserved_attr_names=hidden)
        printer.print_string(" : ")
        printer.print_attribute(self.memref.type)


attach((memref.AllocOp, memref.AllocaOp), sized_by("dynamic_sizes"))
attach(memref.AllocaScopeOp, RunsOneRegion())
attach(memref.AllocaScopeReturnOp, Pure())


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


@amend(memref.GlobalOp)
class Global(memref.GlobalOp):
    """xDSL's is always private and always has a value."""

    sym_visibility = opt_prop_def(StringAttr)  # pyright: ignore[reportIncompatibleVariableOverride]
    initial_value = opt_prop_def(UnitAttr | DenseIntOrFPElementsAttr | DenseResourceAttr)  # pyright: ignore[reportIncompatibleVariableOverride]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {}
        if (visibility := parser.parse_optional_str_literal()) is not None:
            properties["sym_visibility"] = StringAttr(visibility)
        if parser.parse_optional_keyword("constant"):
            properties["constant"] = UnitAttr()
        properties["sym_name"] = parser.parse_symbol_name()
        parser.parse_punctuation(":")
        position = parser.pos
        properties["type"] = type = parser.parse_type()
        if not isa(type, MemRefType) or not type.has_static_shape():
            parser.raise_error(f"type should be static shaped memref, but got '{type}'", position)
        if parser.parse_optional_punctuation("="):
            properties["initial_value"] = _parse_initial_value(parser, type)
        attributes = parser.parse_optional_attr_dict()
        if "alignment" in attributes:
            properties["alignment"] = attributes.pop("alignment")
        return cls.create(properties=properties, attributes=attributes)


def _parse_initial_value(parser: Parser, type: MemRefType) -> Attribute:
    """`uninitialized`, or an elements attribute without its type."""
    contents: TensorType[Any] = TensorType(type.element_type, type.shape)
    if parser.parse_optional_keyword("uninitialized"):
        return UnitAttr()
    if parser.parse_optional_keyword("dense_resource"):
        resources = parser.ctx.get_dialect("builtin").get_interface(OpAsmDialectInterface)
        assert resources is not None
        with parser.in_angle_brackets():
            key = parser._parse_dialect_resource_handle("builtin", resources)  # pyright: ignore[reportPrivateUsage]
        return DenseResourceAttr.from_params(key, contents)
    parser.parse_keyword("dense", " or 'uninitialized' as the initial value")
    return parser.parse_dense_int_or_fp_elements_attr(contents)


@invariant(memref.GlobalOp)
def verify_global(op: memref.GlobalOp) -> None:
    value, expected = op.initial_value, TensorType(op.type.element_type, op.type.shape)
    if isinstance(value, DenseIntOrFPElementsAttr | DenseResourceAttr) and value.type != expected:
        raise VerifyException(f"initial value expected to be of type '{expected}'")


@invariant(memref.GetGlobalOp)
def verify_get_global(op: memref.GetGlobalOp) -> None:
    found = SymbolTable.lookup_symbol(op, op.name_)
    if not isinstance(found, memref.GlobalOp):
        raise VerifyException(
            f"'{op.name_.string_value()}' does not reference a valid global memref"
        )
    if found.type != op.memref.type:
        raise VerifyException(
            f"result type does not match type '{found.type}' of the global memref"
        )
