"""Tile sizes of which none leaves a partial tile, for the stretches into which a loop is split."""

from typing import NamedTuple

from xdsl.ir import Operation

from xdsl_ext.analysis.indices import Index, maximum
from xdsl_ext.analysis.slices import ONE, ZERO
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.tileable import as_tileable


class TwoSizes(NamedTuple):
    low: Index
    high: Index
    split_point: Index
    """Where the tiles of the low size end."""


class Chunk(NamedTuple):
    tile_size: Index
    length: Index


def extent_of(op: Operation, loop: int) -> Index:
    if (tileable := as_tileable(op)) is None:
        raise Refusal(op, "expected an op that can be tiled")
    if loop not in range(len(tileable.extents)):
        raise Refusal(op, f"dimension {loop} does not exist in target op")
    return tileable.extents[loop]


def two_sizes(extent: Index, target: int, divisor: int = 1) -> TwoSizes:
    """Two multiples of `divisor` that are one apart, for as many tiles as `target` would give."""
    units = extent // divisor
    count = maximum(units.ceildiv(-(-target // divisor)), ONE)
    low = units // count * divisor
    return TwoSizes(low, low + divisor, low * (count - units % count))


def diminishing_sizes(extent: Index, target: int) -> list[Chunk]:
    """As many tiles of the size `target` as fit, and then of each smaller power of two."""
    chunks: list[Chunk] = []
    for size in (target, *(1 << n for n in reversed(range((target - 1).bit_length())))):
        if (length := extent // size * size) != ZERO or not chunks:
            chunks.append(Chunk(Index(size), length))
        extent %= size
    return chunks
