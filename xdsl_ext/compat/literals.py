"""Gaps in how xDSL reads and prints shapes and dense constants, closed on import."""

# pyright: reportPrivateUsage=false

import re
from math import prod
from typing import Any

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import AnyFloat, DenseIntOrFPElementsAttr, i1
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.mlir_lexer import MLIRTokenKind

_to_type = AttrParser._TensorLiteralElement.to_type
_parse_dense = AttrParser.parse_dense_int_or_fp_elements_attr
_print_dense = DenseIntOrFPElementsAttr.print_without_type
_declare_resource = OpAsmDialectInterface.declare_resource

_SPLAT = re.compile(r"<\s*[-+.\w]+\s*>")
_PACKED_BOOLEANS = re.compile(r'<"0x((?:[0-9a-fA-F]{2})+)">\s*:\s*\w+<[\dx]+i1>')


def _parse_dimension_list(self: AttrParser) -> list[int]:
    """xDSL allows no space after the last `x` of `? x 4 x f32`."""
    dims: list[int] = []
    resume = self.pos
    while self._current_token.kind in (MLIRTokenKind.INTEGER_LIT, MLIRTokenKind.QUESTION):
        dims.append(self.parse_shape_dimension())
        resume = self.pos
        if self._parse_optional_shape_delimiter() is None:
            return dims
    self._resume_from(resume)
    return dims


def _element_value(self: AttrParser._TensorLiteralElement, parser: AttrParser, type: Any) -> Any:
    """xDSL prints infinities and NaNs as their bits, and reads those back as integers."""
    if isinstance(type, AnyFloat) and isinstance(self.value, int) and self.span.text[:2] == "0x":
        if self.value.bit_length() > type.bitwidth:
            parser.raise_error("hexadecimal float constant out of range for type", self.span)
        return type.unpack(self.value.to_bytes(type.compile_time_size, "little"), 1)[0]
    return _to_type(self, parser, type)


def _parse_dense_elements(self: AttrParser, type: Any) -> DenseIntOrFPElementsAttr:
    """xDSL converts a splat once for each element, and misreads booleans that MLIR has packed."""
    text = self.lexer.input.content
    if _SPLAT.match(text, self.pos):
        with self.in_angle_brackets():
            element = self._parse_tensor_literal_element()
        if type is None:
            self.parse_punctuation(":", " in dense attribute")
        shaped: Any = self._parse_dense_literal_type() if type is None else type
        value: Any = element.to_type(self, shaped.element_type)
        return DenseIntOrFPElementsAttr.from_list(shaped, [value])
    if type is None and (packed := _PACKED_BOOLEANS.match(text, start := self.pos)):
        data = bytes.fromhex(packed[1])
        self._resume_from(text.index(":", packed.end(1)) + 1)
        shaped = self._parse_dense_literal_type()
        if len(data) == -(-(count := prod(shaped.get_shape())) // 8):
            bits = [data[i // 8] >> i % 8 & 1 for i in range(count)]
            return DenseIntOrFPElementsAttr.from_list(shaped, bits)
        self._resume_from(start)
    return _parse_dense(self, type)


def _is_splat(self: DenseIntOrFPElementsAttr) -> bool:
    """xDSL compares values, by which `-0.0` is `0.0` and one NaN is not another."""
    data, size = self.data.data, self.get_element_type().compile_time_size
    return data.startswith(memoryview(data)[size:])


def _print_dense_elements(self: DenseIntOrFPElementsAttr, printer: Printer) -> None:
    """xDSL unpacks all of a splat, and prints many booleans as bytes that MLIR does not read."""
    if len(self) and self.is_splat():
        with printer.delimited("dense<", ">"):
            self._print_one_elem(next(self.iter_values()), printer)
    elif len(self) and self.get_element_type() == i1 and self.shape_is_complete:
        with printer.delimited("dense<", ">"):
            self._print_dense_list(self.get_values(), self.get_shape(), printer)
    else:
        _print_dense(self, printer)


def _declare_resource_once(self: OpAsmDialectInterface, key: str) -> str:
    """xDSL renames `__elided__`, which stands for no data, in each module after the first."""
    return key if key == "__elided__" else _declare_resource(self, key)


AttrParser.parse_dimension_list = _parse_dimension_list
AttrParser._TensorLiteralElement.to_type = _element_value
AttrParser.parse_dense_int_or_fp_elements_attr = _parse_dense_elements
DenseIntOrFPElementsAttr.is_splat = _is_splat
DenseIntOrFPElementsAttr.print_without_type = _print_dense_elements
OpAsmDialectInterface.declare_resource = _declare_resource_once
