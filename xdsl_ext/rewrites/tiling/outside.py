"""Tiles of another package's op, from the loops that its tiling rule declares."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import product

from xdsl.dialects.builtin import ShapedType
from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.effects import READ
from xdsl_ext.analysis.indices import Index, extent
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.slices import Box
from xdsl_ext.diagnostics import DiagnosticError, op_error
from xdsl_ext.dialects.extension import TILING_RULES, Loops
from xdsl_ext.dialects.interfaces import DestinationStyle, is_buffer, lookup
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.tileable import (
    Tile,
    Tileable,
    TileOrder,
    as_tileable,
    extract_box,
    recreate,
)


@as_tileable.register(Operation)
def _by_rule(op: Operation) -> Tileable | None:
    return None if (rule := TILING_RULES.of(op)) is None else TileableOutside(op, rule(op))


class TileableOutside(Tileable):
    def __init__(self, op: Operation, loops: Loops) -> None:
        style = lookup(op, DestinationStyle)
        if style is None or len(op.results) not in (0, len(style.inits(op))):
            raise _invalid_rule(op, "is for destination-style ops alone")
        self.axes, self.whole, self.inits = (
            [*map(tuple, loops.axes)],
            loops.whole,
            style.positions(op),
        )
        super().__init__(op, _extents(op, self.axes), style.inits(op) if op.results else ())

    @property
    def indivisible(self) -> Sequence[int]:
        return [
            loop
            for loop in range(len(self.extents))
            if loop in self.whole or any(self.axes[n].count(loop) != 1 for n in self.inits)
        ]

    def check(self, order: TileOrder, memory: MemoryAnalysis) -> None:
        """No tile may see what another writes."""
        super().check(order, memory)
        op, operands = self.op, self.op.operands
        if not order.sizes:
            return
        for effect in memory.effects(op):
            is_access = effect.kind is READ or effect.target in [operands[n] for n in self.inits]
            if effect.op is not op or effect.target not in operands or not is_access:
                raise Refusal(op, "it may have effects besides reading operands and writing inits")
        buffers = [n for n, operand in enumerate(operands) if is_buffer(operand)]
        for init, other in product((n for n in buffers if n in self.inits), buffers):
            if init == other and not memory.assume_injective(operands[init]):
                raise Refusal(op, "the elements of its output may overlap")
            in_place = operands[init] is operands[other] and self.axes[init] == self.axes[other]
            if not (in_place or memory.assume_disjoint(operands[init], operands[other])):
                raise Refusal(op, "its output may overlap another operand")

    def written(self, result: int, tile: Tile) -> Box:
        return self._box(self.inits[result], tile)

    def loops_of(self, result: int) -> Sequence[int | None]:
        whole = self.indivisible
        return [None if loop in whole else loop for loop in self.axes[self.inits[result]]]

    def build(
        self, builder: IndexBuilder, tile: Tile, destinations: Sequence[SSAValue]
    ) -> Operation:
        wholes = dict(enumerate(self.op.operands)) | dict(zip(self.inits, destinations))
        # One slice for equal boxes, so that an op that works in place is still seen to.
        part = cache(partial(extract_box, builder))
        operands = [
            part(whole, self._box(n, tile)) if self.axes[n] or n in self.inits else whole
            for n, whole in wholes.items()
        ]
        return builder.insert(recreate(self.op, operands))

    def _box(self, operand: int, tile: Tile) -> Box:
        return tuple(self.span(tile, loop) for loop in self.axes[operand])


def _extents(op: Operation, axes: Sequence[Sequence[int]]) -> list[Index]:
    """Static sizes win, then those of later operands: by the inits', tiles cover a result."""
    ranks = [t.get_num_dims() if isinstance(t, ShapedType) else 0 for t in op.operand_types]
    if ranks != [*map(len, axes)]:
        raise _invalid_rule(op, f"gives the axes {axes} to operands of the ranks {ranks}")
    sizes: dict[int, Index] = {}
    for operand, loops in zip(op.operands, axes):
        for axis, loop in enumerate(loops):
            known, size = sizes.get(loop), extent(operand, axis)
            if known is None or known.terms:
                sizes[loop] = size
            elif size.static not in (None, known.static):
                raise _invalid_rule(op, f"runs loop {loop} along axes of different sizes")
    if sorted(sizes) != [*range(len(sizes))]:
        raise _invalid_rule(op, f"must number the loops from 0, not {sorted(sizes)}")
    return [sizes[loop] for loop in range(len(sizes))]


def _invalid_rule(op: Operation, what: str) -> DiagnosticError:
    """It is no `Refusal`, as fusion may meet it when it has begun to change the IR."""
    return DiagnosticError(op_error(op, f"has a tiling rule that {what}"))
