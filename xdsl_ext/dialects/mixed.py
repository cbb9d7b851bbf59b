"""Lists such as `[0, %i, 4]`, in which each entry is a constant or a value.

An op stores such a list as an array with a marker for each value, and the values as operands.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import index
from typing import Protocol, Self, TypeAlias, cast

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    IndexType,
    IntegerType,
    i64,
)
from xdsl.dialects.utils import (
    get_dynamic_index_list,
    parse_dynamic_index_list_without_types,
    print_dynamic_index_list,
    split_dynamic_index_list,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    VariadicOperandVariable,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.shapes import shape_of, verify_same_elements

Mixed: TypeAlias = int | SSAValue
Markers: TypeAlias = DenseArrayBase[IntegerType]


def join(static: Markers, dynamic: Sequence[SSAValue]) -> tuple[Mixed, ...]:
    """The list that an op stores as `static` and `dynamic`."""
    return tuple(get_dynamic_index_list(static.get_values(), dynamic, DYNAMIC_INDEX))


def split(entries: Sequence[Mixed]) -> tuple[Markers, list[SSAValue]]:
    """The inverse of `join`."""
    dynamic = [entry for entry in entries if isinstance(entry, SSAValue)]
    return DenseArrayBase.from_list(i64, as_shape(entries)), dynamic


def as_shape(sizes: Sequence[Mixed]) -> tuple[int, ...]:
    """The shape of a type with these sizes: dynamic wherever the size is a value."""
    return tuple(DYNAMIC_INDEX if isinstance(size, SSAValue) else index(size) for size in sizes)


def verify_list(what: str, length: int, static: Markers, dynamic: Sequence[SSAValue]) -> None:
    """Check that the list has `length` entries and an operand for each marker."""
    if len(static) != length:
        raise VerifyException(f"expected {length} {what} values, got {len(static)}")
    if (markers := static.get_values().count(DYNAMIC_INDEX)) != len(dynamic):
        raise VerifyException(f"expected {markers} dynamic {what} values")


def parse_list(parser: Parser) -> list[Mixed]:
    """`(0, %i, 4)`"""

    def entry() -> Mixed:
        value = parser.parse_optional_operand(IndexType())
        return parser.parse_integer(allow_boolean=False) if value is None else value

    return parser.parse_comma_separated_list(parser.Delimiter.PAREN, entry)


def print_list(printer: Printer, prefix: str, entries: Sequence[Mixed]) -> None:
    static, dynamic = split_dynamic_index_list(entries, DYNAMIC_INDEX)
    printer.print_string(prefix)
    print_dynamic_index_list(
        printer, DYNAMIC_INDEX, dynamic, static, delimiter=Parser.Delimiter.PAREN
    )


@irdl_custom_directive
class InParentheses(CustomDirective):
    """`(0, %i, 4)`, for assembly formats."""

    dynamic: VariadicOperandVariable
    static: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        dynamic, static = parse_dynamic_index_list_without_types(
            parser, DYNAMIC_INDEX, delimiter=parser.Delimiter.PAREN
        )
        self.dynamic.set(state, dynamic)
        self.static.set(state, DenseArrayBase.from_list(i64, static))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        state.print_whitespace(printer)
        print_list(printer, "", join(cast(Markers, self.static.get(op)), self.dynamic.get(op)))


class SliceOp(Protocol):
    """An op with offsets, sizes and strides: a tensor slice, a subview or a reinterpret_cast."""

    @property
    def offsets(self) -> Sequence[SSAValue]: ...
    @property
    def sizes(self) -> Sequence[SSAValue]: ...
    @property
    def strides(self) -> Sequence[SSAValue]: ...
    @property
    def static_offsets(self) -> Markers: ...
    @property
    def static_sizes(self) -> Markers: ...
    @property
    def static_strides(self) -> Markers: ...


@dataclass(frozen=True)
class Slice:
    """A strided box in a tensor or a memref."""

    offsets: Sequence[Mixed]
    sizes: Sequence[Mixed]
    strides: Sequence[Mixed]

    @classmethod
    def of(cls, op: SliceOp) -> Self:
        return cls(
            join(op.static_offsets, op.offsets),
            join(op.static_sizes, op.sizes),
            join(op.static_strides, op.strides),
        )

    @property
    def operands(self) -> list[list[SSAValue]]:
        """The three groups of operands of an op on this slice."""
        return [split(entries)[1] for entries in (self.offsets, self.sizes, self.strides)]

    @property
    def properties(self) -> dict[str, Attribute]:
        """The three arrays of an op on this slice."""
        return {
            "static_offsets": split(self.offsets)[0],
            "static_sizes": split(self.sizes)[0],
            "static_strides": split(self.strides)[0],
        }


def verify_slice(op: SliceOp, whole: SSAValue, part: SSAValue) -> None:
    """Check that `part` is the slice of `whole` that `op` selects, less any sizes of 1."""
    rank = len(shape_of(whole))
    verify_list("offset", rank, op.static_offsets, op.offsets)
    verify_list("size", rank, op.static_sizes, op.sizes)
    verify_list("stride", rank, op.static_strides, op.strides)
    verify_same_elements(whole, part)
    box = Slice.of(op)
    if dropped_dims(as_shape(box.sizes), shape_of(part)) is None:
        raise VerifyException(
            f"expected '{part.type}' to have the sizes of the slice (size mismatch)"
        )
    verify_bounds(box, shape_of(whole))


def verify_bounds(box: Slice, shape: Sequence[int]) -> None:
    """Check what the constants of a slice say of whether it lies within a shape."""
    dims = zip(box.offsets, box.sizes, box.strides, shape, strict=True)
    for dim, (offset, size, stride, extent) in enumerate(dims):
        if any(isinstance(entry, int) and entry < 0 for entry in (offset, size)):
            raise VerifyException("expected offsets and sizes to be non-negative")
        if extent == DYNAMIC_INDEX or not isinstance(offset, int):
            continue
        if offset >= extent:
            raise VerifyException(f"offset {dim} is out-of-bounds: {offset} >= {extent}")
        if not (isinstance(size, int) and isinstance(stride, int)):
            continue
        if (last := offset + (size - 1) * stride) >= extent:
            raise VerifyException(
                f"slice along dimension {dim} runs out-of-bounds: {last} >= {extent}"
            )


def dropped_dims(sizes: Sequence[int], shape: Sequence[int]) -> list[int] | None:
    """The positions of the 1s to drop from `sizes` to leave `shape`; None if no choice does."""
    dropped: list[int] = []
    for dim, size in enumerate(sizes):
        kept = dim - len(dropped)
        if kept < len(shape) and size == shape[kept]:
            continue
        if size != 1:
            return None
        dropped.append(dim)
    return dropped if len(sizes) - len(dropped) == len(shape) else None
