"""Copying between strided views, in an order that suits the caches.

The unit of a copy is a *block*: a run that is contiguous in both views, or else a square that is
transposed in registers. Blocks go in *tiles*, which span several cache lines of either view.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from llvmlite import ir

from xdsl_ext.native.builder import I1, VOID, Builder, Value
from xdsl_ext.native.emitter.lanes import transposed
from xdsl_ext.native.emitter.values import Memref, Vector, stored_type

BLOCK_SIDE = 8
TILE_BYTES = 256
"""How much of a view a tile reads or writes in one piece."""


class _Axis(NamedTuple):
    size: Value
    block: int
    """The elements that one block has along it."""
    tile: int
    """The blocks that one tile has along it."""


def copy_views(b: Builder, source: Memref, target: Memref) -> None:
    """The views have one shape, are not empty, and do not overlap."""
    outer, length = len(source.sizes), b.index(1)
    while outer and length.constant is not None:
        size, strides = source.sizes[outer - 1], (source.strides, target.strides)
        if size.constant != 1 and any(s[outer - 1].constant != length.constant for s in strides):
            break
        outer, length = outer - 1, length * size

    def run(at: Sequence[Value]) -> None:
        to, start, no = target.address(at), source.address(at), b.constant(False, I1)
        b.call("llvm.memcpy", VOID, to, start, length * source.itemsize, no)

    def nest(blocks: dict[int, int], body: Callable[[Sequence[Value]], None]) -> None:
        wanted = TILE_BYTES // (source.itemsize * (length.constant or TILE_BYTES))
        spans = _span(source, outer, wanted), _span(target, outer, wanted)
        axes: list[_Axis] = []
        for axis, size in enumerate(source.sizes[:outer]):
            block, span = blocks.get(axis, 1), max(each.get(axis, 1) for each in spans)
            axes.append(_Axis(size, block, -(-span // block)))
        _for_each_block(b, axes, body)

    row, column = (next(iter(_span(view, outer, 2)), None) for view in (source, target))
    if length.constant != 1 or row is None or column is None or row == column:
        nest({}, run)
        return
    sides = {
        axis: min(source.sizes[axis].constant or BLOCK_SIDE, BLOCK_SIDE) for axis in (row, column)
    }
    fits = b.all(source.sizes[axis] >= side for axis, side in sides.items())

    def square(at: Sequence[Value]) -> None:
        def address(view: Memref, axis: int, step: int) -> Value:
            return view.address([*at[:axis], at[axis] + step, *at[axis + 1 :]])

        type, align = ir.VectorType(stored_type(source.element), sides[row]), source.itemsize
        rows = [address(source, column, n).load(type, align) for n in range(sides[column])]
        for n, data in enumerate(
            transposed(Vector((sides[column], sides[row]), rows), [1, 0]).rows
        ):
            address(target, row, n).store(data, align)

    with b.when(fits):
        nest(sides, square)
    if not fits.constant:
        with b.when(~fits):
            nest({}, run)


def _span(view: Memref, rank: int, wanted: int) -> dict[int, int]:
    """How far to go along which of the first axes, from the densest, for `wanted` adjacent runs."""
    reach: int | None = 1
    for size in view.sizes[rank:]:
        reach = reach and size.constant and reach * size.constant
    span: dict[int, int] = {}
    while wanted > 1 and reach:
        axes = (n for n in range(rank) if view.sizes[n].constant != 1 and n not in span)
        if (axis := next((n for n in axes if view.strides[n].constant == reach), None)) is None:
            break
        size = view.sizes[axis].constant
        span[axis] = min(size or wanted, wanted)
        wanted, reach = wanted // span[axis], size and reach * size
    return span


def _for_each_block(
    b: Builder, axes: Sequence[_Axis], body: Callable[[Sequence[Value]], None]
) -> None:
    """The last block of an axis moves back to fit, and so copies some elements again."""

    def quotient(count: Value, divisor: int) -> Value:
        return (count + (divisor - 1)).binary("udiv", divisor)

    with ExitStack() as loops:

        def count(stop: Value) -> Value:
            return b.index(0) if stop.constant == 1 else loops.enter_context(b.count(stop))

        totals = [quotient(axis.size, axis.block) for axis in axes]
        firsts = [
            count(quotient(total, axis.tile)) * axis.tile for axis, total in zip(axes, totals)
        ]
        position: list[Value] = []
        for (size, block, tile), total, first in zip(axes, totals, firsts):
            is_even = tile == 1 or (total.constant is not None and total.constant % tile == 0)
            start = (first + count(b.index(tile) if is_even else (total - first).min(tile))) * block
            is_ragged = block > 1 and (size.constant is None or size.constant % block)
            position.append(start.min(size - block) if is_ragged else start)
        body(position)
