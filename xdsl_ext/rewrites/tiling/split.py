"""Replacing an op by several that each run a stretch of one of its loops."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index, maximum, minimum
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.slices import ZERO, Span
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.tiling.structured import TileableStructured
from xdsl_ext.rewrites.tiling.tile import read_size
from xdsl_ext.rewrites.tiling.tileable import TileOrder


@dataclass(frozen=True)
class Split:
    op: Operation
    loop: int
    chunks: Sequence[Index]
    noalias: Collection[SSAValue]

    def spans(self) -> list[Span]:
        """The chunks and then the rest, less those known to be empty."""
        extent = TileableStructured(self.op).extents[self.loop]
        ends = [ZERO]
        for chunk in self.chunks:
            ends.append(minimum(ends[-1] + maximum(chunk, ZERO), extent))
        return [
            Span(start, end - start) for start, end in pairwise([*ends, extent]) if start != end
        ]

    def apply(self, rewriter: PatternRewriter) -> list[Operation]:
        """The parts, in order. An op that would have a single part stays as it is."""
        if len(spans := self.spans()) <= 1:
            return [self.op]
        mark_noalias(self.noalias, rewriter)
        builder, tileable = IndexBuilder.before(self.op, rewriter), TileableStructured(self.op)
        parts: list[Operation] = []
        results = tileable.destinations
        for span in spans:
            part, results = tileable.update(builder, {self.loop: span}, results)
            parts.append(part)
        rewriter.replace(self.op, (), results)
        return parts


def plan_split(op: Operation, loop: int, chunks: Sequence[Mixed]) -> Split:
    """Plan to take chunks of these sizes off the front of one loop of a structured op."""
    memory = MemoryAnalysis(op)
    split = Split(op, loop, [read_size(chunk, op) for chunk in chunks], memory.assumed)
    if len(split.spans()) > 1:
        TileableStructured(op).check(TileOrder({loop: None}), memory)
    return split
