"""The cost model: the innermost loop of some statements, and the tile that it keeps in registers.

A cost is in cycles for one iteration as written. It only ranks kernels, and cannot change a value.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import ceil, inf, prod
from typing import NamedTuple

from xdsl_ext.autoschedule.affine.profiles import Profile, Reference, bytes_in
from xdsl_ext.autoschedule.machine import Machine, size_of
from xdsl_ext.rewrites.vectors import element_of

LINE = 64
_MEMORY_BYTES, _CACHE_BYTES = 8, 32
"""What arrives in a cycle."""
_AS_WRITTEN = 0.8
"""A kernel must cost less than this share of the loops as written, for the model is rough."""
_BROADCAST = 8
"""How many times an op costs more if its result must then be spread over a vector."""
_ROWS = 8
"""How many rows of a buffer can be walked at once: the ways of a cache."""
_EDGE = 1.5
"""The cycles that an iteration takes in a tile that is not full, besides its waiting."""


class Kernel(NamedTuple):
    """Loops are named by their position. With no tile, LLVM may still vectorise the inner loop."""

    inner: int
    vector: int | None = None
    lanes: int = 1
    unrolled: int | None = None
    copies: int = 1

    @property
    def tile(self) -> dict[int, int]:
        """The extent along each of its loops, the outermost first."""
        pairs = (self.unrolled, self.copies), (self.vector, self.lanes)
        return {loop: extent for loop, extent in pairs if loop is not None}

    def packs(self, reference: Reference, profile: Profile) -> bool:
        """Whether the accumulators of many tiles meet the same vectors of an operand."""
        return (
            self.unrolled is not None
            and profile.trips[self.unrolled] >= 4 * self.copies
            and profile.is_reduction(self.inner)
            and reference.moves(self.vector)
            and reference.moves(self.inner)
            and not reference.moves(self.unrolled)
        )


def ranked(profiles: Sequence[Profile], machine: Machine) -> list[tuple[float, Kernel]]:
    """The kernels that fit in the registers, the cheapest first."""
    elements = (element_of(each.buffer) for profile in profiles for each in profile.references)
    lanes = min(map(machine.lanes, elements), default=1)
    costs = [
        (sum(_cost(kernel, profile, machine, lanes) for profile in profiles), kernel)
        for kernel in _kernels(profiles, lanes)
    ]
    return sorted((pair for pair in costs if pair[0] < inf), key=lambda pair: pair[0])


def _kernels(profiles: Sequence[Profile], lanes: int) -> Iterator[Kernel]:
    trips = profiles[0].trips
    loops = range(len(trips))
    vectors = [
        (loop, lanes * registers)
        for loop, registers in product(loops, (1, 2, 4))
        if all(each.has_vector_form and not each.latencies[loop] for each in profiles)
        if 1 < lanes * registers <= trips[loop]
    ]
    unrolled = [(loop, n) for loop, n in product(loops, (2, 4, 8)) if n <= trips[loop]]
    for inner, vector, copies in product(
        loops[::-1], [(None, 1), *vectors], [(None, 1), *unrolled]
    ):
        if copies[0] is None or copies[0] not in (inner, vector[0]):
            yield Kernel(inner, *vector, *copies)


def _cost(kernel: Kernel, profile: Profile, machine: Machine, lanes: int) -> float:
    inner, tile = kernel.inner, kernel.tile
    if not tile:
        strides = (each.stride(inner) for each in profile.references)
        is_free = not profile.latencies[inner] and inner not in profile.carriers
        if is_free and all(stride in (-1, 0, 1) for stride in strides):
            kernel = Kernel(inner, inner, 2 * lanes)
        bonus = _AS_WRITTEN if inner == profile.innermost else 0.95
        return bonus * (_in_full_tile(kernel, profile, machine, lanes) + _memory(profile, machine))
    # Each loop of the tile leaves a part of a tile at its end, or on average half of one at both.
    edges = sum(
        (profile.trips[loop] % extent if profile.is_regular[loop] else extent / 2)
        / profile.trips[loop]
        for loop, extent in tile.items()
    )
    code = 1 + 0.002 * prod(tile.values()) / (lanes if kernel.vector is not None else 1)
    full = _in_full_tile(kernel, profile, machine, lanes)
    return full * code + edges * (_EDGE + profile.work) + _memory(profile, machine)


def _memory(profile: Profile, machine: Machine) -> float:
    """For the buffers that stream through the caches, whatever the kernel."""
    streamed = {each.buffer for each in profile.references if not each.is_reused}
    large = (buffer for buffer in streamed if bytes_in(buffer) > machine.l2_bytes)
    return sum(size_of(element_of(buffer)) for buffer in large) / _MEMORY_BYTES


def _in_full_tile(kernel: Kernel, profile: Profile, machine: Machine, lanes: int) -> float:
    inner, vector, tile = kernel.inner, kernel.vector, kernel.tile
    size, lanes = prod(tile.values()), 1 if vector is None else lanes
    # All the loops that an accumulator stays in stand right around the inner one.
    stays = prod(
        trips
        for loop, trips in enumerate(profile.trips)
        if loop == inner or (profile.is_reduction(loop) and loop not in tile)
    )
    busy, misses, sums, operands, fixed = profile.work * size / lanes, 0.0, 0.0, 0.0, 0.0
    if vector is not None and vector != inner:
        # What all lanes share is computed once in each copy, but must then be broadcast.
        busy += profile.uniform_work[vector] * (_BROADCAST * kernel.copies - size / lanes)
    for each in profile.references:
        count = prod(extent for loop, extent in tile.items() if each.moves(loop))
        registers = count / lanes if each.moves(vector) else count
        is_packed = kernel.packs(each, profile)
        is_gathered = vector is not None and each.moves(vector) and each.stride(vector) != 1
        moves = 2 * count if is_gathered and not is_packed else registers
        cycles = moves if each.writes else moves / 2
        if not each.moves(inner):
            busy += 2 * cycles / stays
            sums, fixed = sums + registers * each.writes, fixed + registers * (-1) ** each.writes
            continue
        busy += cycles + count * size_of(element_of(each.buffer)) / _CACHE_BYTES
        # What all the copies use is live throughout, and the rest for one copy.
        operands += 1 if each.moves(kernel.unrolled) else registers
        misses += 0 if is_packed else _new_lines(each, kernel, count) * _miss(each, machine)
    if (free := machine.registers - 2 - sums - operands) < 0 and sums > 1:
        return inf
    busy += max(fixed - max(free, 0), 0) / 2
    wait = profile.latencies[inner]
    if wait and kernel.unrolled is not None and profile.latencies[kernel.unrolled]:
        wait *= kernel.copies
    return (max(busy / 2, wait) + 0.1 * wait + misses) / size


def _new_lines(reference: Reference, kernel: Kernel, count: int) -> float:
    """The cache lines that an iteration of the inner loop jumps to."""
    itemsize, stride = size_of(element_of(reference.buffer)), reference.stride(kernel.inner)
    run = prod(extent for loop, extent in kernel.tile.items() if reference.stride(loop) in (1, -1))
    if stride is not None and abs(stride) * itemsize < LINE:
        return max(count / run - _ROWS, 0) / 4
    return count / run * ceil(run * itemsize / LINE)


def _miss(reference: Reference, machine: Machine) -> float:
    if (size := bytes_in(reference.buffer)) <= machine.l1_bytes:
        return 0
    return 2 if reference.is_reused else 4 if size <= machine.l2_bytes else 10
