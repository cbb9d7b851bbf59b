"""Sums of products as matrix products: matmuls and convolutions, named or not."""

from __future__ import annotations

import operator
from functools import reduce
from math import prod

import numpy as np

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.execution.core.arrays import is_splat_zero
from xdsl_ext.execution.fast.structured.access import Loops, footprint
from xdsl_ext.execution.fast.structured.blocked import Reduction
from xdsl_ext.execution.fast.structured.nest import Block, Nest
from xdsl_ext.execution.fast.structured.steps import Program, Slots, inputs, needed, program

BLAS_TYPES = (np.dtype(np.float32), np.dtype(np.float64))

_EXACT_BITS = 53
"""A double holds every integer of this many bits."""


PANEL = 2**21
"""The bytes to which a factor that must be computed or unfolded is cut, unless the operands are
much smaller or larger."""
_CONVERTED_ITEM = 32
"""The bytes that an element takes in all its forms, if BLAS does not know its type."""


def as_contraction(nest: Nest, reduction: Reduction) -> Program | None:
    """The program for an op with one output, if that is a sum of products which suits BLAS."""
    steps = nest.body.steps
    term = next((step for step in steps if step.result == reduction.term), None)
    if not term or (reduction.combine, term.function) != (operator.add, operator.mul):
        return None
    if any(step.has_effect for step in steps) or nest.varies(reduction.term) != nest.loops:
        return None
    x, y = (_Factor(nest, slot) for slot in term.arguments)
    if nest.loops - nest.independent <= x.loops & y.loops and _pays(nest, x, y):
        return _Contraction(nest, reduction.target, x, y)
    return None


class _Factor:
    """One side of the product: any function of the inputs."""

    def __init__(self, nest: Nest, slot: int):
        body, steps = nest.body, needed(nest.body.steps, [slot])
        sources = inputs(steps) if steps else {slot}
        operands = [body.views[source] for source in sources if source in body.views]
        self._nest, self._slot, self._compute = nest, slot, program(steps, [slot])
        self._sources = [source for source in sources if nest.varies(source)]
        self.loops = nest.varies(slot)
        self.size = footprint(self.loops, nest.extents)
        self.order = [loop for loop in nest.memory_order(operands) if loop in self.loops]
        self.is_unfolded = all(self.size > prod(nest.shapes[n]) for n in operands)
        """Whether it has more elements than what it is made from, as a window does."""
        self.is_matrix = not (steps or self.is_unfolded) and _is_native(nest, slot)
        """Whether it is an operand that BLAS can take."""

    def part(self, block: Block) -> Block:
        return self._nest.part(self._slot, block)

    def evaluate(self, whole: Slots, block: Block | None) -> Array:
        slots = whole.copy()
        if block:
            self._nest.slice_into(whole, self._sources, block, slots)
        self._compute(slots)
        return slots[self._slot]


def _is_native(nest: Nest, slot: int) -> bool:
    return dtype_of(nest.body.types[slot]) in BLAS_TYPES


def _pays(nest: Nest, x: _Factor, y: _Factor) -> bool:
    """The less each element of a factor is used, the less work it may take to lay it out."""
    if x.loops - y.loops and y.loops - x.loops:
        return True
    innermost = max(x, y, key=lambda factor: factor.size).order[-1]
    if x.is_unfolded or y.is_unfolded or innermost in x.loops & y.loops & nest.independent:
        return False
    return x.loops != y.loops or (x.is_matrix and y.is_matrix)


class _Matrices:
    """Takes a value, which has an axis for each loop, for a batch of matrices."""

    def __init__(self, rank: int, batch: list[int], rows: list[int], columns: list[int]):
        self.batch, self.sides = batch, (rows, columns)
        self.loops = batch + rows + columns
        self.axes = [axis for axis in range(rank) if axis not in self.loops] + self.loops

    def of(self, array: Array) -> Array:
        size = array.shape.__getitem__
        shape = (*map(size, self.batch), prod(map(size, self.sides[0])), -1)
        return array.transpose(self.axes).reshape(shape)


class _Contraction:
    """Groups the loops as `out[batch, i, j] += x[batch, i, k] * y[batch, k, j]`."""

    def __init__(self, nest: Nest, target: int, x: _Factor, y: _Factor):
        (output,), rank = nest.outputs, len(nest.extents)
        kept = [loop for loop in nest.memory_order([output]) if loop in nest.independent]
        if kept and kept[-1] not in y.loops:
            x, y = y, x
        batch = [loop for loop in kept if loop in x.loops & y.loops]
        i = [loop for loop in kept if loop not in y.loops]
        j = [loop for loop in kept if loop not in x.loops]
        k = [loop for loop in max(x, y, key=lambda f: f.size).order if loop not in kept]

        self._target, self._old = target, nest.body.elements[output]
        self._is_native = _is_native(nest, self._old)
        self._out = _Matrices(rank, batch, i, j)
        self._factors: list[tuple[_Factor, _Matrices, bool]] = []
        for factor, sides in ((x, [i, k]), (y, [k, j])):
            flipped = factor.order[-1] in sides[0]  # a copy is fastest along the operand's rows
            layout = _Matrices(rank, batch, *(sides[::-1] if flipped else sides))
            self._factors.append((factor, layout, flipped))

        made = [layout for factor, layout, _ in self._factors if not factor.is_matrix]
        if self._is_native:
            sizes = _block_sizes(nest, made, dtype_of(nest.body.types[self._old]).itemsize)
        else:
            sizes = _block_sizes(nest, [*made, self._out], _CONVERTED_ITEM)
        order = [loop for loop in range(rank) if loop not in nest.loops] + batch + i + j + k
        self._is_whole = tuple(sizes) == nest.extents
        self._blocks = [
            (
                block,
                [x.part(block), y.part(block)],
                nest.part(target, block),
                not any(block[loop].start for loop in k),
            )
            for block in nest.blocks(sizes, order)
        ]

    def __call__(self, slots: Slots) -> None:
        targets: Array = slots[self._target]
        old: Array = slots[self._old].reshape(targets.shape)
        may_overwrite = self._is_native and is_splat_zero(old)
        matrices: dict[int, Array] = {}
        last: list[Block] = [(), ()]
        for block, parts, part, is_first in self._blocks:
            for side, (factor, layout, flipped) in enumerate(self._factors):
                if parts[side] != last[side]:
                    matrices.pop(side, None)  # so that its memory serves again
                    matrices[side] = layout.of(
                        factor.evaluate(slots, None if self._is_whole else block)
                    )
                    if flipped:
                        matrices[side] = matrices[side].mT
            last, target = parts, targets[part].transpose(self._out.axes)
            if is_first and may_overwrite and target.flags.c_contiguous:
                matmul(matrices[0], matrices[1], self._out.of(targets[part]))
            else:
                start = old[part].transpose(self._out.axes) if is_first else target
                product = matmul(matrices[0], matrices[1]).reshape(target.shape)
                np.add(start, product, out=target, casting="unsafe")


def _block_sizes(nest: Nest, made: list[_Matrices], itemsize: int) -> list[int]:
    """Halve loops until each matrix that has to be made is small beside the operands."""
    operands = zip(nest.shapes, nest.body.model.body.args)
    memory = sum(prod(shape) * dtype_of(element.type).itemsize for shape, element in operands)
    limit = max(PANEL // 8, min(PANEL, memory // 2), memory // 8) // itemsize or 1
    sizes = list(nest.extents)
    for matrices in made:
        while footprint(Loops(matrices.loops), sizes) > limit:
            longer = max(matrices.sides, key=lambda side: footprint(Loops(side), sizes))
            loop = next(loop for loop in matrices.batch + longer if sizes[loop] > 1)
            sizes[loop] = -(-sizes[loop] // 2)
    return sizes


def matmul(a: Array, b: Array, out: Array | None = None) -> Array:
    """Integers give `int64`. `out` is for the types of BLAS."""
    if a.dtype in BLAS_TYPES:
        return np.matmul(_dense(a), _dense(b), out=out)
    return _integer_matmul(a, b)


def _dense(x: Array) -> Array:
    """BLAS takes a matrix whose rows or columns are contiguous, and do not overlap."""
    (down, across), (rows, columns), size = x.strides[-2:], x.shape[-2:], x.itemsize
    if (across == size and down >= size * columns) or (down == size and across >= size * rows):
        return x
    return np.ascontiguousarray(x)


def _digits(x: Array, bits: int) -> list[Array]:
    """`x` in base `2**bits` as doubles, the lowest digit first. The highest has the sign."""
    needed = max(int(x.max()), -int(x.min())).bit_length()
    digits: list[Array] = []
    for _ in range((needed - 1) // bits):
        digits.append((x & (1 << bits) - 1).astype(np.float64))
        x = x >> bits
    return [*digits, x.astype(np.float64)]


def _integer_matmul(a: Array, b: Array) -> Array:
    """Exact up to wrapping, from digits so short that no sum of their products is rounded."""
    bits = (_EXACT_BITS - a.shape[-1].bit_length()) // 2
    a_digits, b_digits = _digits(a, bits), _digits(b, bits)
    products = (
        matmul(x, y).astype(np.int64) << shift
        for i, x in enumerate(a_digits)
        for j, y in enumerate(b_digits)
        if (shift := (i + j) * bits) < 8 * a.itemsize
    )
    return reduce(operator.iadd, products)
