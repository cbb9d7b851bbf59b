"""Moving the lanes of vectors. NumPy works out which goes where, and shuffles put them there."""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir

from xdsl_ext.native.builder import F32, Value
from xdsl_ext.native.emitter.values import Native, Vector, row_length


def as_vector(value: Native) -> Vector:
    """A number is a vector of rank 0."""
    if isinstance(value, Value):
        return Vector((), [value.splat(1)])
    assert isinstance(value, Vector)
    return value


def rearrange(pick: Callable[..., Any], *operands: Native) -> Vector:
    """Do to vectors what `pick` does to arrays of their shapes, of which it only moves elements."""
    arrays: list[Any] = []
    vectors = [*map(as_vector, operands)]
    width = max(row_length(vector.shape) for vector in vectors)
    positions: dict[Value, int] = {}
    for vector in vectors:
        numbers = [positions.setdefault(row, len(positions)) for row in vector.rows]
        lanes = np.add.outer(np.multiply(numbers, width), np.arange(row_length(vector.shape)))
        arrays.append(lanes.reshape(vector.shape))
    rows, picked = list(positions), np.asarray(pick(*arrays))
    wanted = [tuple(row) for row in picked.reshape(-1, row_length(picked.shape)).tolist()]
    built = {
        row: _gather(rows, [divmod(lane, width) for lane in row]) for row in dict.fromkeys(wanted)
    }
    return Vector(picked.shape, [built[row] for row in wanted])


def _gather(rows: Sequence[Value], lanes: Sequence[tuple[int, int]]) -> Value:
    """The row that has each of these lanes of these rows."""
    sources: dict[int, dict[int, int]] = {}
    for position, (row, lane) in enumerate(lanes):
        sources.setdefault(row, {})[position] = lane
    first, last = rows[lanes[0][0]], rows[list(sources)[-1]]
    if len(sources) == 2 and first.lanes == last.lanes:
        return first.shuffle(
            [lane + first.lanes * (rows[row] is last) for row, lane in lanes], last
        )
    result, count = None, len(lanes)
    for row, taken in sources.items():
        if len(taken) == 1 and len(sources) > 1:
            ((position, lane),) = taken.items()
            blank = rows[row].builder.poison(ir.VectorType(rows[row].element, count))
            result = (result or blank).with_lane(position, rows[row].lane(lane))
            continue
        part = rows[row].shuffle([taken.get(n, n % rows[row].lanes) for n in range(count)])
        blend = [n + count * (n in taken) for n in range(count)]
        result = result.shuffle(blend, part) if result else part
    assert result is not None
    return result


def broadcast(value: Native, shape: Sequence[int]) -> Vector:
    if isinstance(value, Value):
        return Vector(tuple(shape), [value.splat(row_length(shape))] * prod(shape[:-1]))
    return rearrange(lambda lanes: np.broadcast_to(lanes, shape), value)


def transposed(vector: Vector, order: Sequence[int]) -> Vector:
    if list(order) == sorted(order):
        return vector
    places = np.arange(prod(vector.shape)).reshape(vector.shape)
    wanted = places.transpose(order)
    if order[-1] != len(order) - 1:
        for pick in _butterfly(order[-1], vector.shape, _lanes_in_128_bits(vector.rows[0])):
            vector, places = rearrange(pick, vector), pick(places)
    _, found = np.unique(places, return_index=True)
    return rearrange(lambda lanes: lanes.ravel()[found[wanted]], vector)


def _lanes_in_128_bits(row: Value) -> int:
    width = getattr(row.element, "width", 32 if row.element == F32 else 64)
    return 128 // max(width, 8)


def _butterfly(axis: int, shape: Sequence[int], near: int) -> Iterator[Callable[[Any], Any]]:
    """Steps that transpose square blocks between an axis and the lanes, two rows at a time.

    Each exchanges one bit of the two indices. Groups of `near` lanes are interleaved instead, which
    processors do in one instruction. A block of 8 takes 24 shuffles in place of 64 moves.
    """
    sizes = shape[axis], shape[-1]
    if min(sizes) < 4:
        return
    bits = (min(sizes) - 1).bit_length()
    padding = [(0, 0)] * (len(shape) - 2) + [(0, -size % (1 << bits)) for size in sizes]
    yield lambda lanes: np.pad(np.moveaxis(lanes, axis, -2), padding, "edge")
    row, lane = np.indices([size + extra for size, (_, extra) in zip(sizes, padding[-2:])])
    low = min(bits, near.bit_length() - 1)
    for bit in reversed(range(low, bits)):
        yield lambda lanes, swap=(row ^ lane) & 1 << bit: lanes[..., row ^ swap, lane ^ swap]

    def rotated(index: Any, other: Any) -> Any:
        return index >> low << low | (other & 1) << low - 1 | index % (1 << low) >> 1

    for _ in range(low):
        yield lambda lanes: lanes[..., rotated(row, lane), rotated(lane, row)]


def reshaped(vector: Vector, shape: Sequence[int]) -> Vector:
    if row_length(shape) == row_length(vector.shape):
        return Vector(tuple(shape), vector.rows)
    return rearrange(lambda lanes: lanes.reshape(shape), vector)
