"""Elementwise bodies and plain reductions, in blocks that stay in the cache.

A chain of whole-array operations passes over memory once for each step. Here the steps run
on one block after another, in a few buffers, so a fused body passes over memory once.
"""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from itertools import islice, pairwise
from math import prod
from threading import get_ident
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.dtypes import dtype_of, is_number
from xdsl_ext.execution.core.scalars.encoding import Function, Numbers
from xdsl_ext.execution.fast.structured.access import Loops, Shape, footprint, shape_along
from xdsl_ext.execution.fast.structured.body import Body
from xdsl_ext.execution.fast.structured.nest import Nest
from xdsl_ext.execution.fast.structured.steps import (
    Program,
    Slots,
    Step,
    dying,
    inputs,
    needed,
    program,
)
from xdsl_ext.execution.fast.ufuncs import as_ufunc, is_reorderable, reduce

BLOCK = 2**18
"""The most iterations of a block: few enough for the cache, yet each step takes long enough to
hide Python's overhead and to let another thread have the interpreter."""
THREADED = 2**20
"""The iterations from which threads repay their start."""
THREADS = min(4, os.cpu_count() or 1)

_SHORT = 16
"""A reduction loop shorter than this is cheaper to repeat in Python than as an array axis."""
_TILE = 512
"""The side of a block when operands lie in memory along different loops."""
_CACHE_LINE = 64

_Kind: TypeAlias = tuple[Loops, np.dtype[Any]]
"""What a buffer can hold."""


class Reduction(NamedTuple):
    """An output whose new element is `combine(old element, term)`."""

    combine: Function
    term: int
    """The slot of a value that does not depend on the old element."""
    target: int

    def __call__(self, target: Array, terms: Numbers, block: Shape) -> None:
        """Combine the terms of a block of iterations into its part of the output."""
        if terms.shape != block:
            terms = np.broadcast_to(terms, block)
        if axes := tuple(axis for axis, size in enumerate(block) if size != target.shape[axis]):
            terms = reduce(self.combine, terms, axes)
        if ufunc := as_ufunc(self.combine):
            ufunc(target, terms, out=target)
        else:
            target[...] = self.combine(target, terms)


def find_reductions(body: Body) -> dict[int, Reduction]:
    """The outputs that are plain reductions, and so may be reordered, by operand."""
    uses = Counter(slot for step in body.steps + body.stores for slot in step.arguments)
    makers = {step.result: step for step in body.steps if is_reorderable(step.op)}
    found: dict[int, Reduction] = {}
    for n, (new, target) in enumerate(zip(body.yields, body.targets), len(body.model.inputs)):
        old, step = body.elements[n], makers.get(new)
        if step and old in step.arguments and uses[old] == uses[new] == 1 and body.is_viewed(n):
            (term,) = set(step.arguments) - {old}
            found[n] = Reduction(step.function, term, target)
    return found


def in_blocks(nest: Nest, reductions: dict[int, Reduction]) -> Program:
    """For a body whose every output is in `reductions` or has no element written twice."""
    steps = _steps(nest, reductions)
    if nest.volume > BLOCK // 8:
        return _Blocked(nest, steps)
    run, block_shape = program(steps), nest.body.block_shape

    def at_once(slots: Slots) -> None:
        slots[block_shape] = nest.extents
        run(slots)

    return at_once


def _steps(nest: Nest, reductions: dict[int, Reduction]) -> list[Step]:
    """The body and what updates the outputs. A last ufunc writes straight to a sole output."""
    body, stores = nest.body, dict(zip(nest.outputs, nest.body.stores))
    reducing = [
        stores.pop(n)._replace(
            function=reduction, arguments=(reduction.target, reduction.term, body.block_shape)
        )
        for n, reduction in reductions.items()
    ]
    steps = needed([*body.steps, *reducing, *stores.values()], ())
    if not reductions and len(stores) == 1 and len(steps) > 1 and body.is_viewed(nest.outputs[0]):
        last, (target, value) = steps[-2], steps[-1].arguments
        ufunc = as_ufunc(last.function)
        if ufunc and last.result == value and nest.varies(value) == nest.loops:
            steps[-2:] = [last._replace(function=ufunc, out=target)]
    return steps


class _Blocked:
    def __init__(self, nest: Nest, steps: Sequence[Step]):
        self._nest, largest = nest, max(map(prod, nest.shapes))
        self._layout = nest.memory_order(range(len(nest.shapes)))
        self._order = sorted(self._layout, key=lambda loop: loop not in nest.independent)
        room = BLOCK if nest.independent == nest.loops else _room_of_reduction(nest)
        self._sizes = self._block_sizes(room)
        self._shares = self._split()

        hoisted = {
            step.result
            for step in nest.body.steps
            if (loops := nest.varies(step.result)) != nest.loops
            and footprint(loops, nest.extents) <= max(room, largest // 8)
        }
        inner = [step for step in steps if step.result not in hoisted]
        self._before = program([step for step in steps if step.result in hoisted], inputs(inner))
        self._sliced = [slot for slot in inputs(inner) if nest.varies(slot)]
        self._kinds: list[_Kind] = []
        self._each = program(self._with_buffers(inner))

    def _block_sizes(self, room: int) -> Shape:
        """Fill a block from the loop that is innermost in memory outwards."""
        nest = self._nest
        is_wide = footprint(nest.independent, nest.extents) >= room // _SHORT
        innermost = {
            next(loop for loop in reversed(nest.memory_order([n])) if loop in nest.loops)
            for n, access in enumerate(nest.body.accesses)
            if nest.independent == nest.loops <= access.loops
        }
        side = _TILE if len(innermost) > 1 else room
        sizes = [1] * len(nest.extents)
        for loop in reversed(self._layout):
            extent = nest.extents[loop]
            if not (is_wide and extent < _SHORT and loop not in nest.independent):
                sizes[loop] = _parts(extent, _parts(extent, min(room, side)))
                room //= sizes[loop]
        return tuple(sizes)

    def _split(self) -> list[tuple[int, int]]:
        """Ranges of blocks for threads to take. Blocks that write the same elements share one."""
        nest = self._nest
        counts = [*map(_parts, nest.extents, self._sizes)]
        groups = footprint(nest.independent, counts)
        shares = min(groups, 4 * THREADS) if THREADS > 1 and nest.volume >= THREADED else 1
        return [*pairwise(groups * n // shares * prod(counts) // groups for n in range(shares + 1))]

    def _with_buffers(self, steps: Sequence[Step]) -> list[Step]:
        """Give each ufunc a buffer to write to, the most recently freed one if any fits."""
        nest, first = self._nest, len(self._nest.body.varies)
        free = defaultdict[_Kind, list[int]](list)
        held: dict[int, int] = {}
        target, released = steps[-1].out, self._release_of_target(steps)
        assigned: list[Step] = []

        def kind_of(slot: int) -> _Kind:
            return nest.varies(slot), dtype_of(nest.body.types[slot])

        for position, (step, dead) in enumerate(zip(steps, dying(steps))):
            for slot in held.keys() & dead:
                free[kind_of(slot)].append(held.pop(slot))
            if target is not None and position == released:
                free[kind_of(steps[-1].result)].append(target)
            if step.out is None and (ufunc := as_ufunc(step.function)):
                kind = kind_of(step.result)
                if not free[kind]:
                    free[kind].append(first + len(self._kinds))
                    self._kinds.append(kind)
                held[step.result] = free[kind].pop()
                step = step._replace(function=ufunc, out=held[step.result])
            assigned.append(step)
        return assigned

    def _release_of_target(self, steps: Sequence[Step]) -> int:
        """The step from which a sole output can be a buffer: the last to read what it may be."""
        views, maps = self._nest.body.views, self._nest.body.model.maps
        in_place = {slot for slot, operand in views.items() if maps[operand] == maps[-1]}
        return max((n for n, step in enumerate(steps) if in_place & {*step.arguments}), default=0)

    def _buffer(self, loops: Loops, dtype: np.dtype[Any], block: Shape) -> Array:
        """An array laid out like the operands, and aligned for vector instructions."""
        shape = shape_along(loops, block)
        memory = np.empty(prod(shape) * dtype.itemsize + _CACHE_LINE, np.uint8)
        start = -memory.ctypes.data % _CACHE_LINE
        array = np.ndarray([shape[loop] for loop in self._layout], dtype, memory, start)
        return array.transpose(np.argsort(self._layout))

    def _frame(self, whole: Slots, block: Shape) -> Slots:
        frame = whole + [self._buffer(*kind, block) for kind in self._kinds]
        frame[self._nest.body.block_shape] = block
        return frame

    def _run(self, whole: Slots, frames: dict[Any, Slots], share: tuple[int, int]) -> None:
        for block in islice(self._nest.blocks(self._sizes, self._order), *share):
            shape = tuple([part.stop - part.start for part in block])
            if (key := (get_ident(), shape)) not in frames:
                frames[key] = self._frame(whole, shape)
            self._nest.slice_into(whole, self._sliced, block, frames[key])
            self._each(frames[key])
            self._nest.body.machine.poll()

    def __call__(self, slots: Slots) -> None:
        self._before(slots)
        if self._sizes == self._nest.extents:
            return self._each(self._frame(slots, self._sizes))
        run = partial(self._run, slots, {})
        if len(self._shares) == 1:
            return run(*self._shares)
        with ThreadPoolExecutor(THREADS) as pool:
            # NumPy keeps its settings in the context, which a thread does not inherit.
            for job in [pool.submit(copy_context().run, run, share) for share in self._shares]:
                job.result()


def _room_of_reduction(nest: Nest) -> int:
    """The iterations of a block whose buffers, of the widest type, stay below the operands."""
    body = nest.body
    sizes = {slot: dtype_of(type).itemsize for slot, type in body.types.items() if is_number(type)}
    largest = max(prod(shape) * sizes[slot] for shape, slot in zip(nest.shapes, body.elements))
    return max(BLOCK // 8, min(BLOCK, largest // max(sizes.values()) // 4))


def _parts(total: int, each: int) -> int:
    return -(-total // each)
