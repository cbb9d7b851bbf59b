"""What tiling and fusion need to know about an op, and the slices of which tiles are built."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import TypeAlias

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from xdsl_ext.analysis.effects import is_buffer
from xdsl_ext.analysis.indices import Index, extents
from xdsl_ext.analysis.layouts import strided_layout
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.slices import ZERO, Box, Span
from xdsl_ext.dialects.interfaces import DestinationStyle, lookup
from xdsl_ext.dialects.linalg.model import shape_of
from xdsl_ext.dialects.mixed import Mixed, Slice
from xdsl_ext.dialects.tensor import extract_slice, insert_slice
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.refusal import Refusal

Tile: TypeAlias = Mapping[int, Span]
"""A box in an op's iteration domain: a span of each loop that is tiled, and all of the others."""


@dataclass(frozen=True)
class TileOrder:
    """How an op's iterations are to be grouped and ordered, for the op to judge."""

    sizes: Mapping[int, int | None]
    """The loops that get several tiles, outermost first; the size if all tiles have the same."""
    concurrent: bool = False
    """Whether the tiles may run at the same time."""


@dataclass
class Tileable(ABC):
    """An op as a nest of loops, any box of which can be computed on its own.

    By default the loops are the axes of the result.
    """

    op: Operation
    extents: Sequence[Index]
    """The trip count of each loop."""
    destinations: Sequence[SSAValue]
    """The tensor from which each result starts. Empty if the op takes none."""

    @abstractmethod
    def build(
        self, builder: IndexBuilder, tile: Tile, destinations: Sequence[SSAValue]
    ) -> Operation:
        """Insert an op that computes one tile, starting from slices of `destinations`."""

    def update(
        self, builder: IndexBuilder, tile: Tile, destinations: Sequence[SSAValue]
    ) -> tuple[Operation, Sequence[SSAValue]]:
        """Build a tile, and return it and `destinations` with its results in their places."""
        op = self.build(builder, tile, destinations)
        pairs = zip(op.results, destinations, strict=True)
        return op, [
            insert_box(builder, part, to, self.written(part.index, tile)) for part, to in pairs
        ]

    @property
    def indivisible(self) -> Sequence[int]:
        """The loops of which no part can be computed without the rest."""
        return ()

    @property
    def dependent(self) -> Sequence[int]:
        """The loops along which one iteration may need what another wrote."""
        return ()

    def check(self, order: TileOrder, memory: MemoryAnalysis) -> None:
        """Refuse an order that could change the values."""
        for operand in self.op.operands:
            if isa(operand.type, MemRefType) and strided_layout(operand.type) is None:
                raise Refusal(self.op, f"{operand.type} has no strides, so it has no subviews")

    def span(self, tile: Tile, loop: int) -> Span:
        return tile.get(loop) or Span(ZERO, self.extents[loop])

    def written(self, result: int, tile: Tile) -> Box:
        """The part of a result that a tile gives."""
        return tuple(self.span(tile, loop) for loop in range(len(self.extents)))

    def loops_of(self, result: int) -> Sequence[int | None]:
        """For each axis of a result, the loop to tile so as to compute just a part of that axis."""
        return [None if loop in self.indivisible else loop for loop in range(len(self.extents))]

    def loops_along(self, operand: int) -> Sequence[int | None]:
        """For each axis of an operand, the loop whose tiles read just their own span of it."""
        return [None] * len(shape_of(self.op.operands[operand]))

    def reading(self, operand: int, axis: int, span: Span) -> tuple[int, Span] | None:
        """A loop, and the part of it that reads just `span`, one of several that divide an axis."""
        loop = self.loops_along(operand)[axis]
        return None if loop is None else (loop, span)

    def result_extents(self, result: int) -> Sequence[Index]:
        return extents(self.op.results[result])


@singledispatch
def as_tileable(op: Operation) -> Tileable | None:
    """A view of `op` as it is now; it goes stale when the op's operands change.

    Each kind of tileable op registers its view here, by its class.
    """
    return None


def recreate(op: Operation, operands: Sequence[SSAValue]) -> Operation:
    """A copy of a destination-style op on other operands."""
    style = lookup(op, DestinationStyle)
    assert style is not None
    inits = style.positions(op)
    copy = op.create(
        operands=operands,
        result_types=[operands[position].type for position in inits[: len(op.results)]],
        properties=dict(op.properties),
        attributes=dict(op.attributes),
        regions=[region.clone() for region in op.regions],
    )
    for old, new in zip(op.results, copy.results, strict=True):
        new.name_hint = old.name_hint
    return copy


def shift(builder: IndexBuilder, index: SSAValue, offset: Index) -> None:
    """Make the users of a position in a tile see the position in the whole."""
    if uses := set(index.uses):
        shifted = builder.value(offset + Index.of(index))
        builder.rewriter.replace_uses_with_if(index, shifted, uses.__contains__)


def build_slice(builder: IndexBuilder, box: Box, whole: SSAValue) -> Slice:
    """The operands that select `box` in `whole`."""
    offsets: list[Mixed] = []
    for span, extent in zip(box, shape_of(whole), strict=True):
        # The verifier takes an empty slice at the very end only if its offset is a value.
        at_end = extent != DYNAMIC_INDEX and span.offset.static == extent
        offsets.append(builder.value(span.offset) if at_end else builder.mixed(span.offset))
    sizes = [builder.mixed(span.size) for span in box]
    return Slice(offsets, sizes, [builder.mixed(span.stride) for span in box])


def extract_box(builder: IndexBuilder, whole: SSAValue, box: Box) -> SSAValue:
    """A slice of a tensor, or a subview of a memref."""
    at = build_slice(builder, box, whole)
    name = whole.name_hint and whole.name_hint.removesuffix("_tile") + "_tile"
    op = _subview(whole, at) if is_buffer(whole) else extract_slice(whole, at)
    return builder.insert(op, name).result


def insert_box(builder: IndexBuilder, part: SSAValue, whole: SSAValue, box: Box) -> SSAValue:
    """The tensor `whole` with `part` in the place of `box`."""
    return builder.insert(insert_slice(part, whole, build_slice(builder, box, whole))).result


def _subview(buffer: SSAValue, at: Slice) -> memref.SubviewOp:
    """A subview of a buffer that has strides, with the very type that MLIR infers."""
    type = SSAValue.get(buffer, type=MemRefType).type
    layout = strided_layout(type)
    assert layout is not None
    whole = MemRefType(type.element_type, type.shape, layout, type.memory_space)
    moves = [0 if by == 0 else offset for offset, by in zip(at.offsets, layout.get_strides())]
    part = memref.SubviewOp.infer_result_type(whole, moves, at.sizes, at.strides)
    return memref.SubviewOp.get(buffer, at.offsets, at.sizes, at.strides, part)
