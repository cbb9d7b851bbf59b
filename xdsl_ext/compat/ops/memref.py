"""What xDSL's `memref` ops lack: custom syntax, alignments, and operands of unknown rank."""

from typing import Any, Self

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    IntegerAttr,
    MemRefType,
    StringAttr,
    TensorType,
    UnitAttr,
    UnrankedMemRefType,
)
from xdsl.dialects.utils import verify_dynamic_index_list
from xdsl.ir import Attribute, Operation
from xdsl.irdl import (
    operand_def,
    opt_prop_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa
from xdsl.utils.type import get_element_type_or_self, have_compatible_shape

from xdsl_ext.compat.amend import amend
from xdsl_ext.compat.atomic_kind import ATOMIC_KINDS
from xdsl_ext.compat.directives import enum_case

ANY_MEMREF = MemRefType | UnrankedMemRefType


@amend(memref.LoadOp, memref.StoreOp)
class Access(memref.LoadOp):
    """xDSL's verifier raises a bare `Exception`."""

    alignment = opt_prop_def(IntegerAttr[I64])

    def verify_(self) -> None:
        assert isinstance(self.memref.type, MemRefType)
        if len(self.indices) != self.memref.type.get_num_dims():
            raise VerifyException("expected an index for each dimension")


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


@amend(memref.DimOp)
class Dim:
    assembly_format = "attr-dict $source `,` $index `:` type($source)"


@amend(memref.RankOp)
class Rank:
    source = operand_def(ANY_MEMREF)

    assembly_format = "$source attr-dict `:` type($source)"


@amend(memref.ExtractAlignedPointerAsIndexOp)
class ExtractAlignedPointerAsIndex:
    source = operand_def(ANY_MEMREF)

    assembly_format = "$source `:` type($source) `->` type($aligned_pointer) attr-dict"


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


def verify_same_contents(op: Operation) -> None:
    """Check that the first two of the op's operands and results could hold the same elements."""
    source, destination, *_ = *op.operand_types, *op.result_types
    if not have_compatible_shape(source, destination):
        raise VerifyException("Expected source and destination to have the same shape.")
    if get_element_type_or_self(source) != get_element_type_or_self(destination):
        raise VerifyException("Expected source and destination to have the same element type.")


@amend(memref.CopyOp)
class Copy:
    source = operand_def(ANY_MEMREF)
    destination = operand_def(ANY_MEMREF)

    assembly_format = "$source `,` $destination attr-dict `:` type($source) `to` type($destination)"

    verify_ = verify_same_contents


@amend(memref.CastOp, memref.MemorySpaceCastOp)
class Cast:
    assembly_format = "$source attr-dict `:` type($source) `to` type($dest)"


@amend(memref.MemorySpaceCastOp)
class MemorySpaceCast:
    verify_ = verify_same_contents


@amend(memref.AtomicRMWOp)
class AtomicRMW:
    assembly_format = """
        custom<Case>($kind) $value `,` $memref `[` $indices `]` attr-dict
        `:` `(` type($value) `,` type($memref) `)` `->` type($result)
    """
    custom_directives = (enum_case(ATOMIC_KINDS),)


@amend(memref.DmaStartOp)
class DmaStart:
    assembly_format = """
        $src `[` $src_indices `]` `,` $dest `[` $dest_indices `]` `,` $num_elements
        `,` $tag `[` $tag_indices `]` attr-dict `:` type($src) `,` type($dest) `,` type($tag)
    """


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
