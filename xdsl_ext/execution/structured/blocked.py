"""Elementwise bodies and plain reductions, in blocks that stay in the cache.

A chain of whole-array operations passes over memory once for each step. Here the steps run
on one block after another, in a few buffers, so a fused body passes over memory once.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from math import prod
from typing import Any

import numpy as np

from xdsl_ext.execution.arrays import Array
from xdsl_ext.execution.dtypes import dtype_of
from xdsl_ext.execution.scalars.ufuncs import as_ufunc
from xdsl_ext.execution.structured.access import Loops, Shape, footprint, shape_along
from xdsl_ext.execution.structured.folds import Fold
from xdsl_ext.execution.structured.nest import Block, Nest
from xdsl_ext.execution.structured.steps import Program, Slots, Step, dying, needed, program

BLOCK = 2**16
"""The iterations of a block: few enough for the cache, enough to hide Python's overhead."""
THREADED = 2**20
"""The iterations from which threads repay their start."""
THREADS = min(4, os.cpu_count() or 1)
"""More would only queue for the interpreter's lock."""

_SHORT = 16
"""A reduction loop shorter than this is cheaper to repeat in Python than as an array axis."""
_CACHE_LINE = 64


def in_blocks(nest: Nest, folds: dict[int, Fold]) -> Program:
    """For a body whose every output is in `folds` or has no element written twice."""
    shape_slot = nest.body.scratch
    steps = _steps(nest, folds, shape_slot)
    if nest.volume > BLOCK:
        return _Blocked(nest, steps, shape_slot)
    run = program(steps)

    def at_once(slots: Slots) -> None:
        slots[shape_slot] = nest.extents
        run(slots)

    return at_once


def _steps(nest: Nest, folds: dict[int, Fold], shape_slot: int) -> list[Step]:
    body = nest.body
    folding: list[Step] = []
    storing: list[Step] = []
    for n, store in zip(nest.outputs, body.stores):
        if fold := folds.get(n):
            arguments = (fold.target, fold.term, shape_slot)
            folding.append(store._replace(function=fold, arguments=arguments))
        else:
            storing.append(store)
    steps = needed(body.steps + folding + storing, ())
    if len(body.stores) == len(storing) == 1 and len(steps) > 1 and body.is_viewed(nest.outputs[0]):
        last, (target, value) = steps[-2], storing[0].arguments
        ufunc = as_ufunc(last.function)
        if ufunc and last.result == value and nest.varies(value) == nest.loops:
            steps[-2:] = [last._replace(function=ufunc, has_effect=True, out=target)]
    return steps


class _Blocked:
    def __init__(self, nest: Nest, steps: Sequence[Step], shape_slot: int):
        self._nest, self._shape_slot = nest, shape_slot
        self._layout = nest.memory_order(range(len(nest.shapes)))
        self._sizes = self._block_sizes()
        self._order = sorted(self._layout, key=lambda loop: loop not in nest.independent)

        small = max(BLOCK, max(map(prod, nest.shapes)) // 8)
        hoisted = {
            step.result
            for step in steps
            if not step.has_effect and footprint(nest.varies(step.result), nest.extents) <= small
            if nest.varies(step.result) != nest.loops and step.op.name != "scf.if"
        }
        inner = [step for step in steps if step.result not in hoisted]
        inputs = {
            slot for step in inner for slot in (*step.arguments, step.out) if slot is not None
        }
        inputs -= {step.result for step in inner}
        self._before = program([step for step in steps if step.result in hoisted], inputs)
        self._cut = [slot for slot in inputs if nest.varies(slot)]
        self._buffers: list[tuple[Loops, np.dtype[Any]]] = []
        self._each = program(self._with_buffers(inner))

    def _block_sizes(self) -> list[int]:
        nest, room = self._nest, BLOCK
        is_wide = footprint(nest.independent, nest.extents) >= BLOCK // _SHORT
        sizes = [1] * len(nest.extents)
        for loop in reversed(self._layout):
            extent = nest.extents[loop]
            if not (is_wide and extent < _SHORT and loop not in nest.independent):
                count = -(-extent // room)
                sizes[loop] = -(-extent // count)
                room = room // extent if count == 1 else 1
        return sizes

    def _with_buffers(self, steps: Sequence[Step]) -> list[Step]:
        """Give each ufunc a buffer to write to, the most recently freed one if any fits."""
        body, first = self._nest.body, len(self._nest.body.varies)
        free = defaultdict[tuple[Loops, np.dtype[Any]], list[int]](list)
        held: dict[int, int] = {}
        assigned: list[Step] = []
        for step, dead in zip(steps, dying(steps)):
            for buffer in (held.pop(slot) for slot in dead if slot in held):
                free[self._buffers[buffer]].append(buffer)
            if step.out is None and (ufunc := as_ufunc(step.function)):
                kind = self._nest.varies(step.result), dtype_of(body.types[step.result])
                if not free[kind]:
                    free[kind].append(len(self._buffers))
                    self._buffers.append(kind)
                held[step.result] = free[kind].pop()
                step = step._replace(function=ufunc, out=first + held[step.result])
            assigned.append(step)
        return assigned

    def _buffer(self, loops: Loops, dtype: np.dtype[Any], block: Shape) -> Array:
        """An array laid out like the operands, and aligned as vector instructions like it."""
        shape = shape_along(loops, block)
        memory = np.empty(prod(shape) * dtype.itemsize + _CACHE_LINE, np.uint8)
        start = -memory.ctypes.data % _CACHE_LINE
        array = np.ndarray([shape[loop] for loop in self._layout], dtype, memory, start)
        return array.transpose(np.argsort(self._layout))

    def _run(self, whole: Slots, blocks: Iterable[Block]) -> None:
        frames: dict[Shape, Slots] = {}
        with np.errstate(all="ignore"):
            # NumPy copies broadcast operands to fill its buffer, unless a row does so already.
            np.setbufsize(1024)
            for block in blocks:
                shape = tuple([part.stop - part.start for part in block])
                if shape not in frames:
                    frames[shape] = whole + [self._buffer(*kind, shape) for kind in self._buffers]
                    frames[shape][self._shape_slot] = shape
                self._nest.cut(whole, self._cut, block, frames[shape])
                self._each(frames[shape])

    def __call__(self, slots: Slots) -> None:
        nest = self._nest
        self._before(slots)
        counts = [-(-extent // size) for extent, size in zip(nest.extents, self._sizes)]
        separate = footprint(nest.independent, counts)
        threads = min(THREADS, separate) if nest.volume >= THREADED else 1
        if threads == 1:
            return self._run(slots, nest.blocks(self._sizes, self._order))

        def work(thread: int) -> None:
            """Blocks that write the same elements are neighbours, and stay with one thread."""
            ends = (
                separate * n // threads * (prod(counts) // separate) for n in (thread, thread + 1)
            )
            self._run(slots, islice(nest.blocks(self._sizes, self._order), *ends))

        with ThreadPoolExecutor(threads - 1) as pool:
            others = pool.map(work, range(1, threads))
            work(0)
            list(others)
