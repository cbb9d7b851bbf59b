"""The cost model: how an op with reduction loops keeps its accumulators in vector registers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from xdsl.ir import OpResult, SSAValue
from xdsl.traits import ConstantLike

from xdsl_ext.autoschedule.linalg.stages import Stage
from xdsl_ext.autoschedule.machine import Machine, size_of
from xdsl_ext.rewrites.vectorization.children import MAX_STRIDED_TRANSFERS

# In cycles, of a core that starts two loads and two arithmetic ops in each.
_LATENCY = 4.4
"""From one update of an accumulator to the next, with a margin."""
_PER_LOAD = 0.05
"""Even when the arithmetic hides it."""
_PER_STREAMED_BYTE = 1 / 24
"""From the second cache."""
_PER_PARTIAL_VECTOR = 2
_PER_TILE = 15
_PER_ACCUMULATOR = 3
"""To start it and to store it."""
_PER_LANE = 1.5
"""To gather or to scatter."""
_PER_PACKED_ELEMENT = 0.3
"""Twice that if it is transposed."""
_SCATTERED_PANEL = 1.15
"""How much slower a loop is whose vectors lie far apart, and not in the first cache."""
_DISTANT_ROWS = 1.05
"""The same for a tile whose rows are not along the next loop out."""

_MOST_VECTORS, _MOST_ROWS = 8, 10


@dataclass(frozen=True)
class RegisterTile:
    """Rows of vectors along two parallel loops. Each step of the reduction updates all of them."""

    column: int
    width: int
    row: int | None
    height: int
    packs: bool
    """Whether the operands are first copied into panels of this width."""

    @property
    def sizes(self) -> dict[int, int]:
        return {self.column: self.width} | ({} if self.row is None else {self.row: self.height})

    def __str__(self) -> str:
        packed = ", packed" * self.packs
        return f"{self.height}x{self.width} along loop {self.column}{packed}"


@dataclass(frozen=True)
class PartialSums:
    """Vectors along a reduction loop, whose lanes are combined at its end."""

    loop: int
    width: int

    def __str__(self) -> str:
        return f"{self.width} partial results"


Accumulators = RegisterTile | PartialSums


def accumulators(stage: Stage, machine: Machine, may_pack: bool = False) -> list[Accumulators]:
    """The ways to vectorise a stage with reductions, from the fastest. Inner loops win a tie."""
    if stage.has_bits:
        return []
    tiles = (t for t in _register_tiles(stage, machine, may_pack) if _is_compact(stage, t))
    cycles: dict[Accumulators, float] = {tile: _cycles(stage, tile, machine) for tile in tiles}
    cycles |= _partial_sums(stage, machine)
    return sorted(cycles, key=cycles.__getitem__)


def lanes_of(stage: Stage, machine: Machine) -> int:
    return min(machine.lanes(output.element) for output in stage.outputs)


def is_constant(value: SSAValue) -> bool:
    return isinstance(value, OpResult) and value.op.has_trait(ConstantLike)


def _register_tiles(stage: Stage, machine: Machine, may_pack: bool) -> Iterator[RegisterTile]:
    lanes, outputs = lanes_of(stage, machine), len(stage.outputs)
    for column, packs in product(reversed(stage.parallel), sorted({False, may_pack})):
        if packs and not _can_pack(stage, column):
            continue
        extent = stage.extents[column]
        for vectors in range(1, min(-(-extent // lanes), _MOST_VECTORS // outputs) + 1):
            width = vectors * lanes if packs else min(vectors * lanes, extent)
            yield RegisterTile(column, width, None, 1, packs)
            # A step also holds one row of each factor.
            tallest = min((machine.registers - vectors - 1) // (vectors * outputs), _MOST_ROWS)
            for row in (loop for loop in reversed(stage.parallel) if loop != column):
                for height in range(2, min(tallest, stage.extents[row]) + 1):
                    yield RegisterTile(column, width, row, height, packs)


def _is_compact(stage: Stage, tile: RegisterTile) -> bool:
    """Each lane of a strided vector takes an op of its own."""
    return tile.packs or all(
        tile.width * (tile.height if tile.row in access.loops else 1) <= MAX_STRIDED_TRANSFERS
        for access in stage.reads
        if tile.column in set(access.loops) - access.contiguous
    )


def _can_pack(stage: Stage, loop: int) -> bool:
    users = [access for access in stage.accesses if loop in access.loops]
    is_plain = all(sum(loop in s for s in a.subscripts) == a.axes.count(loop) == 1 for a in users)
    is_simple = stage.model is not None and not stage.model.index_ops and len(stage.outputs) == 1
    return is_plain and is_simple and stage.is_product


def _cycles(stage: Stage, tile: RegisterTile, machine: Machine) -> float:
    lanes, column, row = lanes_of(stage, machine), tile.column, tile.row
    steps = stage.points(dict.fromkeys(stage.parallel, 1))
    moving = [access for access in stage.reads if set(access.loops) & set(stage.reductions)]
    panels = [access for access in moving if column in access.loops]
    output = stage.outputs[0]

    def one_tile(height: int, width: int) -> float:
        vectors, loads = -(-width // lanes), 0.0
        for access in moving:
            is_whole = tile.packs or column in access.contiguous
            per_row = vectors if is_whole else width * _PER_LANE
            loads += (height if row in access.loops else 1) * (per_row if access in panels else 1)
        # A multiplication and an addition are one op.
        arithmetic = height * vectors * max(stage.operations - 1, 1)
        streamed = vectors * machine.vector_bytes * _PER_STREAMED_BYTE
        step = max(arithmetic / 2, loads / 2, streamed, _LATENCY) + (loads + vectors) * _PER_LOAD
        step += _PER_PARTIAL_VECTOR * bool(width % lanes)
        ends = vectors * (_PER_ACCUMULATOR + tile.packs)
        if column not in output.contiguous:
            ends += width * _PER_LANE / (2 if row in output.contiguous else 1)
        return steps * step + height * ends + _PER_TILE

    columns = stage.extents[column]
    heights = _pieces(1 if row is None else stage.extents[row], tile.height)
    widths = _pieces(columns + tile.packs * (-columns % tile.width), tile.width)
    total = sum(m * n * one_tile(height, width) for height, m in heights for width, n in widths)
    total *= stage.points(dict.fromkeys([*tile.sizes, *stage.reductions], 1))
    if row not in (None, *[loop for loop in stage.parallel if loop != column][-1:]):
        total *= _DISTANT_ROWS
    if tile.packs:
        for access in (access for access in panels if not is_constant(access.value)):
            elements = stage.bytes(access) / size_of(access.element)
            total += elements * _PER_PACKED_ELEMENT * (1 if column in access.contiguous else 2)
    elif tile.width < columns:
        strip = dict.fromkeys(set(stage.parallel) - {column}, 1)
        if any(stage.bytes(access, strip) > machine.l1_bytes for access in panels):
            total *= _SCATTERED_PANEL
    return total


def _pieces(extent: int, size: int) -> list[tuple[int, int]]:
    """The sizes of the tiles of a loop, and how many there are of each."""
    return [(size, extent // size), *[(extent % size, 1)] * bool(extent % size)]


def _partial_sums(stage: Stage, machine: Machine) -> dict[Accumulators, float]:
    if not stage.is_reorderable:
        return {}
    lanes, results = lanes_of(stage, machine), stage.points(dict.fromkeys(stage.reductions, 1))
    cycles: dict[Accumulators, float] = {}
    for loop, vectors in product(stage.reductions, (4, 2, 1)):
        width, extent = min(vectors * lanes, stage.extents[loop]), stage.extents[loop]
        moving = (access for access in stage.reads if loop in access.loops)
        loads = sum(1 if loop in access.contiguous else lanes * _PER_LANE for access in moving)
        step = max(-(-width // lanes) * max(loads, stage.operations) / 2, _LATENCY)
        steps = stage.points({loop: -(-extent // width)})
        cycles[PartialSums(loop, width)] = steps * step + results * (width + _PER_TILE)
    return cycles
