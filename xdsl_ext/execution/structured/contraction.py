"""Sums of products as matrix products: matmuls and convolutions, named or not."""

from __future__ import annotations

import operator
from math import prod

import numpy as np

from xdsl_ext.execution.arrays import Array
from xdsl_ext.execution.dtypes import dtype_of
from xdsl_ext.execution.structured.access import Loops, footprint
from xdsl_ext.execution.structured.folds import Fold
from xdsl_ext.execution.structured.matmul import BLAS_TYPES, matmul
from xdsl_ext.execution.structured.nest import Block, Nest
from xdsl_ext.execution.structured.steps import Program, Slots, needed, program

PANEL = 2**18
"""The elements to which a factor that must be computed or unfolded is cut, in a small op."""


def as_contraction(nest: Nest, fold: Fold) -> Program | None:
    """The program for an op with one output, if that is a sum of products which BLAS suits."""
    body = nest.body
    term = next((step for step in body.steps if step.result == fold.term), None)
    if not term or (fold.combine, term.function) != (operator.add, operator.mul):
        return None
    if any(step.has_effect for step in body.steps) or nest.varies(fold.term) != nest.loops:
        return None
    left, right = (_Factor(nest, slot) for slot in term.arguments)
    if not nest.loops - nest.independent <= left.loops & right.loops:
        return None
    if not (left.loops and right.loops):
        return None
    # Unfolding or converting a factor pays only if each element is then used several times.
    reused = left.loops - right.loops and right.loops - left.loops
    if not reused and not (left.is_matrix and right.is_matrix):
        return None
    return _Contraction(nest, fold.target, left, right)


class _Factor:
    """One side of the product: any function of the inputs."""

    def __init__(self, nest: Nest, slot: int):
        body, steps = nest.body, needed(nest.body.steps, [slot])
        self.slot, self.loops = slot, nest.varies(slot)
        self.compute = program(steps, [slot])
        inputs = {slot, *(s for step in steps for s in step.arguments)}
        self.inputs = [s for s in inputs - {step.result for step in steps} if nest.varies(s)]
        operands = [body.views[s] for s in inputs if s in body.views]
        self.order = [loop for loop in nest.memory_order(operands) if loop in self.loops]
        self.is_matrix = (
            slot in body.views
            and footprint(self.loops, nest.extents) <= prod(nest.shapes[body.views[slot]])
            and dtype_of(body.types[slot]) in BLAS_TYPES
        )
        """Whether BLAS can take it for no more memory than the operand has."""


class _Contraction:
    """Groups the loops as `out[batch, rows, columns] += x[batch, rows, k] * y[batch, k, columns]`."""

    def __init__(self, nest: Nest, target: int, x: _Factor, y: _Factor):
        (output,) = nest.outputs
        kept = [loop for loop in nest.memory_order([output]) if loop in nest.independent]
        if kept and kept[-1] not in y.loops:
            x, y = y, x
        self._nest, self._target, self._old = nest, target, nest.body.elements[output]
        self._batch = [loop for loop in kept if loop in x.loops & y.loops]
        self._rows = [loop for loop in kept if loop not in y.loops]
        self._columns = [loop for loop in kept if loop not in x.loops]
        larger = max(x, y, key=lambda factor: footprint(factor.loops, nest.extents))
        self._summed = [loop for loop in larger.order if loop not in nest.independent]
        self._x, self._y = x, y
        self._is_native = dtype_of(nest.body.types[self._old]) in BLAS_TYPES
        self._sizes = self._block_sizes()
        single = [loop for loop in range(len(nest.extents)) if loop not in nest.loops]
        self._order = single + self._batch + self._rows + self._columns + self._summed

    def _block_sizes(self) -> list[int]:
        """Halve loops until whatever has to be made is small beside the operands."""
        nest, sizes = self._nest, list(self._nest.extents)
        operands = zip(nest.shapes, nest.body.model.operands)
        limit = max(PANEL, sum(prod(s) * dtype_of(v.type).itemsize for s, v in operands) // 32)
        made = [
            (self._x.is_matrix, self._rows, self._summed),
            (self._y.is_matrix, self._columns, self._summed),
            (self._is_native, self._rows, self._columns),
        ]
        for is_free, *sides in made:
            while not is_free and footprint(Loops(sum(sides, self._batch)), sizes) > limit:
                longer = max(sides, key=lambda side: footprint(Loops(side), sizes))
                loop = next(loop for loop in self._batch + longer if sizes[loop] > 1)
                sizes[loop] = -(-sizes[loop] // 2)
        return sizes

    def _grouped(self, array: Array, *groups: list[int]) -> Array:
        """The array with its axes in the order of the batch and then of `groups`."""
        axes = sum(groups, self._batch)
        return array.transpose([axis for axis in range(array.ndim) if axis not in axes] + axes)

    def _matrix(self, array: Array, rows: list[int], columns: list[int]) -> Array:
        shape = [prod([array.shape[loop] for loop in group]) for group in (rows, columns)]
        batch = [array.shape[loop] for loop in self._batch]
        return self._grouped(array, rows, columns).reshape(batch + shape)

    def _factor(
        self, factor: _Factor, whole: Slots, block: Block, rows: list[int], columns: list[int]
    ) -> Array:
        slots = whole.copy()
        self._nest.cut(whole, factor.inputs, block, slots)
        factor.compute(slots)
        if factor.order[-1] in rows:  # a copy is fastest along the operand's own rows
            return self._matrix(slots[factor.slot], columns, rows).swapaxes(-1, -2)
        return self._matrix(slots[factor.slot], rows, columns)

    def __call__(self, slots: Slots) -> None:
        nest, x, y = self._nest, self._x, self._y
        old: Array = slots[self._old]
        from_zero = not any(s for s, n in zip(old.strides, old.shape) if n > 1) and not old.flat[0]
        from_zero &= not old.flags.writeable
        sides = [(x, self._rows, self._summed), (y, self._summed, self._columns)]
        parts: list[Block] = [(), ()]
        matrices: list[Array] = [old, old]
        for block in nest.blocks(self._sizes, self._order):
            for side, (factor, rows, columns) in enumerate(sides):
                if (part := nest.part(factor.slot, block)) != parts[side]:
                    parts[side] = part
                    matrices[side] = self._factor(factor, slots, block, rows, columns)
            part = nest.part(self._target, block)
            is_first = not any(block[loop].start for loop in self._summed)
            target = self._grouped(slots[self._target][part], self._rows, self._columns)
            a, b = matrices
            if is_first and from_zero and self._is_native and target.flags.c_contiguous:
                matmul(a, b, target.reshape(*a.shape[:-1], -1))
            else:
                start = self._grouped(old[part], self._rows, self._columns) if is_first else target
                np.add(start, matmul(a, b).reshape(target.shape), out=target, casting="unsafe")
