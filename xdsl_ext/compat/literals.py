"""Gaps in how xDSL reads and prints shapes and dense constants, closed on import."""

# pyright: reportPrivateUsage=false

import re
from math import prod
from typing import Any

from xdsl.dialects.builtin import (
    AnyFloat,
    ComplexType,
    DenseIntOrFPElementsAttr,
    IntegerType,
    Signedness,
    TensorType,
    i1,
)
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from xdsl_ext.compat.floats import from_bits
from xdsl_ext.compat.rereading import rereading
from xdsl_ext.compat.splats import splat

MAX_DIGITS = 3500

_get_int_value = MLIRTokenKind.get_int_value
_to_type = AttrParser._TensorLiteralElement.to_type
_parse_dense = AttrParser.parse_dense_int_or_fp_elements_attr
_print_dense = DenseIntOrFPElementsAttr.print_without_type

_ONE_ITEM = re.compile(r'<\s*(?:[-+.\w]+|\([^()]*\)|"0x(?P<hex>[0-9a-fA-F]+)")\s*>')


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


def _int_value(self: MLIRTokenKind, span: Span) -> int:
    """Python refuses to convert much longer numbers to or from text."""
    if span.len > MAX_DIGITS:
        raise ParseError(span, f"integer is longer than the limit of {MAX_DIGITS:,} digits")
    return _get_int_value(self, span)


def float_literal(parser: AttrParser, value: float, span: Span, type: AnyFloat) -> float:
    """A number in hexadecimal is the bits of a float."""
    if not isinstance(value, int) or span.text[:2] != "0x":
        return float(value)
    if value.bit_length() > type.bitwidth:
        parser.raise_error("hexadecimal float constant out of range for type", span)
    return from_bits(value, type)


def _element_value(self: AttrParser._TensorLiteralElement, parser: AttrParser, type: Any) -> Any:
    """xDSL prints some floats as their bits, and reads those back as integers."""
    if isinstance(type, AnyFloat) and not isinstance(self.value, tuple):
        return float_literal(parser, self.value, self.span, type)
    if isinstance(type, ComplexType) and isinstance(self.value, tuple):
        with rereading(parser, self.span.start + 1):
            real = parser._parse_tensor_literal_element()
            parser.parse_punctuation(",")
            parts = real, parser._parse_tensor_literal_element()
        return tuple(part.to_type(parser, type.element_type) for part in parts)
    return _to_type(self, parser, type)


def _is_odd(type: Any) -> bool:
    """Whether MLIR and xDSL give an element of this type different bytes."""
    return isinstance(type, IntegerType) and type.bitwidth not in (8, 16, 32, 64)


def _odd_integers(data: bytes, count: int, type: IntegerType) -> list[int] | None:
    """All elements, or one for all. MLIR packs booleans, and pads others to bytes.

    The wider padding of xDSL's own printer is read too.
    """
    if type == i1 and len(data) == -(-count // 8):
        return [data[n // 8] >> n % 8 & 1 for n in range(count)]
    for size in (-(-type.bitwidth // 8), type.compile_time_size):
        if len(data) in (size, size * count):
            fields = (data[start : start + size] for start in range(0, len(data), size))
            least = (
                0 if type.signedness.data == Signedness.UNSIGNED else -(2 ** (type.bitwidth - 1))
            )
            return [
                (int.from_bytes(f, "little") - least) % 2**type.bitwidth + least for f in fields
            ]
    return None


def _parse_dense_elements(self: AttrParser, type: Any) -> DenseIntOrFPElementsAttr:
    """xDSL converts a splat once for each element, and misreads the bytes of odd integers."""
    start = self.pos
    if not (literal := _ONE_ITEM.match(self.lexer.input.content, start)):
        return _parse_dense(self, type)
    self._resume_from(literal.end())
    if type is None:
        self.parse_punctuation(":", " in dense attribute")
        type = self._parse_dense_literal_type()
    element, count = type.element_type, prod(type.get_shape())
    size = len(literal["hex"] or "") // 2
    data = bytes.fromhex(literal["hex"][: 2 * size]) if size and _is_odd(element) else b""
    if data and (fields := _odd_integers(data, count, element)):
        packed = DenseIntOrFPElementsAttr.from_list(TensorType(element, [len(fields)]), fields).data
        return (
            splat(type, packed.data) if len(fields) == 1 else DenseIntOrFPElementsAttr(type, packed)
        )
    with rereading(self, start):
        if size not in (0, element.compile_time_size):
            return _parse_dense(self, type)
        return splat(type, _parse_dense(self, TensorType(element, [1])).data.data)


def _print_dense_elements(self: DenseIntOrFPElementsAttr, printer: Printer) -> None:
    """xDSL unpacks all of a splat, and prints odd integers as bytes that MLIR does not read."""
    if len(self) and self.is_splat():
        with printer.delimited("dense<", ">"):
            self._print_one_elem(next(self.iter_values()), printer)
    elif len(self) and _is_odd(self.get_element_type()) and self.shape_is_complete:
        with printer.delimited("dense<", ">"):
            self._print_dense_list(self.get_values(), self.get_shape(), printer)
    else:
        _print_dense(self, printer)


MLIRTokenKind.get_int_value = _int_value
AttrParser.parse_dimension_list = _parse_dimension_list
AttrParser._TensorLiteralElement.to_type = _element_value
AttrParser.parse_dense_int_or_fp_elements_attr = _parse_dense_elements
DenseIntOrFPElementsAttr.print_without_type = _print_dense_elements
