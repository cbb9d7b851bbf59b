"""Reading the literals that xDSL refuses or misreads: numbers, strings, shapes, dense constants."""

# pyright: reportPrivateUsage=false

import re
from collections.abc import Generator
from contextlib import contextmanager
from math import prod
from typing import Any

from xdsl.dialects.builtin import (
    AnyFloat,
    BytesAttr,
    ComplexType,
    DenseIntOrFPElementsAttr,
    IntegerType,
    Signedness,
    TensorType,
    i1,
)
from xdsl.parser import AttrParser, Parser
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Position, Span
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind

from xdsl_ext.compat.elements import from_hex, from_lists
from xdsl_ext.compat.floats import from_bits
from xdsl_ext.compat.splats import splat

MAX_DIGITS = 3500

_ONE_ITEM = re.compile(r'<\s*(?:[-+.\w]+|\([^()]*\)|"0x(?P<hex>[0-9a-fA-F]+)")\s*>')
_LONG_LIST = re.compile(r"<\s*(?P<list>\[[-+.,\deE[\]\s]{1000,}+)>")


@contextmanager
def rereading(parser: AttrParser, start: Position) -> Generator[None]:
    """Go back to `start` for a while, to pick up what one of xDSL's parsers has dropped."""
    end = parser.pos
    parser._resume_from(start)
    yield
    parser._resume_from(end)


def float_literal(parser: AttrParser, value: float, span: Span, type: AnyFloat) -> float:
    """A number in hexadecimal is the bits of a float."""
    if not isinstance(value, int) or span.text[:2] != "0x":
        return float(value)
    if value.bit_length() > type.bitwidth:
        parser.raise_error("hexadecimal float constant out of range for type", span)
    return from_bits(value, type)


def is_odd_integer(type: Any) -> bool:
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


class Lexer(MLIRLexer):
    # xDSL's pattern takes exponential time on an unclosed string. These repeats do not backtrack.
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')

    def _lex_number(self, start_pos: Position) -> MLIRToken:
        """Python refuses to convert much longer integers to or from text."""
        token = super()._lex_number(start_pos)
        if token.kind is MLIRTokenKind.INTEGER_LIT and token.span.len > MAX_DIGITS:
            message = f"integer is longer than the limit of {MAX_DIGITS:,} digits"
            raise ParseError(token.span, message)
        return token


class LiteralParser(Parser):
    """Reads shapes and dense constants as MLIR writes them."""

    class _TensorLiteralElement(AttrParser._TensorLiteralElement):
        def to_type(self, parser: AttrParser, type: Any) -> Any:
            """xDSL prints some floats as their bits, and reads those back as integers."""
            if isinstance(type, AnyFloat) and not isinstance(self.value, tuple):
                return float_literal(parser, self.value, self.span, type)
            if isinstance(type, ComplexType) and isinstance(self.value, tuple):
                with rereading(parser, self.span.start + 1):
                    real = parser._parse_tensor_literal_element()
                    parser.parse_punctuation(",")
                    parts = real, parser._parse_tensor_literal_element()
                return tuple(part.to_type(parser, type.element_type) for part in parts)
            return super().to_type(parser, type)

    def parse_dimension_list(self) -> list[int]:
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

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> DenseIntOrFPElementsAttr:
        """xDSL converts a splat once for each element, and misreads the bytes of odd integers."""
        start, parse_all = self.pos, super().parse_dense_int_or_fp_elements_attr
        text = self.lexer.input.content
        if not (literal := _ONE_ITEM.match(text, start) or _LONG_LIST.match(text, start)):
            return parse_all(type)
        self._resume_from(literal.end())
        if type is None:
            self.parse_punctuation(":", " in dense attribute")
            type = self._parse_dense_literal_type()
        element, count = type.element_type, prod(type.get_shape())
        if literal.re is _LONG_LIST:
            is_real = not isinstance(element, ComplexType)
            if is_real and (data := from_lists(text, *literal.span("list"), type)):
                return DenseIntOrFPElementsAttr(type, BytesAttr(data))
        elif (digits := literal.end("hex") - literal.start("hex")) == 0:
            with rereading(self, start):
                return splat(type, parse_all(TensorType(element, [1])).data.data)
        elif digits % 2 == 0:
            data = from_hex(text, *literal.span("hex"))
            if is_odd_integer(element) and (fields := _odd_integers(data, count, element)):
                flat = TensorType(element, [len(fields)])
                data = DenseIntOrFPElementsAttr.from_list(flat, fields).data.data
            if len(data) == element.compile_time_size:
                return splat(type, data)
            if len(data) == element.compile_time_size * count:
                return DenseIntOrFPElementsAttr(type, BytesAttr(data))
        with rereading(self, start):
            return parse_all(type)
