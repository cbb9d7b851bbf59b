"""Running one structured op: which strategy suits its shapes, and where its results go."""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import cached_property, lru_cache
from math import prod
from operator import attrgetter
from typing import Any

import numpy as np
from xdsl.dialects.builtin import MemRefType, TensorType

from xdsl_ext.calling.arrays import Array, splat
from xdsl_ext.calling.layouts import overlap, overlaps_itself
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.execution.core.machine import ELEMENTS_PER_OP, Machine
from xdsl_ext.execution.fast.structured.access import Loops, Shape, footprint, positions
from xdsl_ext.execution.fast.structured.blocked import find_reductions, in_blocks
from xdsl_ext.execution.fast.structured.body import Body
from xdsl_ext.execution.fast.structured.contraction import as_contraction
from xdsl_ext.execution.fast.structured.nest import Nest, in_order
from xdsl_ext.execution.fast.structured.shortcuts import Run, shortcut
from xdsl_ext.execution.fast.structured.steps import Program, Slots

_SHAPE = attrgetter("shape")
_PRODUCTS_PER_ELEMENT = 50
"""How many times faster than an array operation BLAS is, for each iteration."""


class Kernel:
    """Plans are made once for each combination of shapes, so that a tile costs little.

    Call it with the values of its `reads` and the positions of the tensor operands that are dead
    after the op. Its results alias no live operand. One that repeats an element may be read-only.
    """

    def __init__(self, model: Structured, machine: Machine):
        self._body = Body(model, machine)
        self.reads = self._body.reads
        self._count = len(model.operands)
        self._plan = lru_cache(64)(self._new_plan)

    def _new_plan(self, *shapes: Shape) -> tuple[Run, float]:
        """How to run the op, and how much work that is."""
        nest = Nest(self._body, shapes)
        if run := shortcut(nest):
            return run, _work(nest, False, len(nest.independent) < len(nest.loops))
        plan = _Plan(nest)
        return plan.run, _work(nest, plan.is_ordered, plan.is_contraction)

    def __call__(self, values: Sequence[Any], dead: Container[int]) -> list[Array]:
        run, work = self._plan(*map(_SHAPE, values[: self._count]))
        self._body.machine.spend(work)
        return run(values, dead)


def _work(nest: Nest, is_ordered: bool, is_contraction: bool) -> float:
    if is_contraction:
        return (sum(map(prod, nest.shapes)) + nest.volume / _PRODUCTS_PER_ELEMENT) / ELEMENTS_PER_OP
    together = Loops() if nest.body.one_at_a_time else nest.independent
    passes = footprint(nest.loops - together, nest.extents) if is_ordered else 0
    return (len(nest.body.steps) + 1) * (passes + nest.volume / ELEMENTS_PER_OP)


class _Plan:
    """How to run the op on operands of certain shapes."""

    def __init__(self, nest: Nest):
        self._nest = nest
        self._body = body = nest.body
        types = [value.type for value in body.reads]
        self._tensors = [n for n in nest.outputs if isinstance(types[n], TensorType)]
        self._padding: Slots = [*map(body.constants.get, range(len(body.reads), len(body.varies)))]
        self._overwritten: dict[int, list[int]] = {}
        """For each output that needs no copy of its old value, the operands it may replace."""
        self.is_ordered = self.is_contraction = False
        if not nest.volume:
            self.run = self._skip
            return

        self._viewers = [access.viewer(nest.extents) for access in body.accesses]
        self._indices = [(slot, positions(n, nest.extents)) for n, slot in body.indices.items()]
        self._program, self.is_ordered = self._choose()
        memrefs = [n for n, type in enumerate(types) if isinstance(type, MemRefType)]
        self._written = [n for n in memrefs if n in nest.outputs]
        self._memrefs = [n for n in memrefs if n in nest.outputs or self._is_read(n)]
        self.run = self._fill if self._is_fill() else self._compute

    def _is_read(self, n: int) -> bool:
        return n in self._body.used or n in self._body.views.values()

    def _choose(self) -> tuple[Program, bool]:
        """The fastest program that is exact, and whether it keeps the order of the loops."""
        nest, body = self._nest, self._body
        if body.one_at_a_time:
            return self._sequential, True
        repeated = [n for n in nest.outputs if not nest.writes_once(n)]
        reduced = {
            n: f for n, f in find_reductions(body).items() if n in repeated and nest.is_regular(n)
        }
        if len(reduced) < len(repeated):
            return in_order(nest, nest.independent), True
        for n in nest.outputs:
            if n not in reduced and nest.covers(n):
                self._overwritten[n] = [n, *self._in_place_inputs(n)]
        if len(reduced) == len(nest.outputs) == 1:
            ((n, reduction),) = reduced.items()
            if contraction := as_contraction(nest, reduction):
                self._overwritten = {n: [n]} if nest.covers(n) else {}
                self.is_contraction = True
                return contraction, False
        return in_blocks(nest, reduced), False

    def _in_place_inputs(self, output: int) -> list[int]:
        """The tensor inputs of which each iteration reads just the element that it writes."""
        model = self._body.model
        kind = model.operands[output].type, model.maps[output], self._nest.shapes[output]
        inputs = zip(model.inputs, model.maps, self._nest.shapes)
        return [n for n, (v, map, shape) in enumerate(inputs) if (v.type, map, shape) == kind]

    @cached_property
    def _sequential(self) -> Program:
        return in_order(self._nest, Loops())

    def _is_fill(self) -> bool:
        body, outputs = self._body, list(self._nest.outputs)
        computes = body.views or body.indices or body.steps
        return not computes and self._tensors == outputs == list(self._overwritten)

    def _skip(self, values: Sequence[Any], dead: Container[int]) -> list[Array]:
        return [values[n] if n in dead else values[n].copy() for n in self._tensors]

    def _fill(self, values: Sequence[Any], dead: Container[int]) -> list[Array]:
        slots, filled = [*values, *self._padding], zip(self._tensors, self._body.yields)
        return [splat(slots[element], values[n].shape) for n, element in filled]

    def _compute(self, values: Sequence[Any], dead: Container[int]) -> list[Array]:
        body, viewers = self._body, self._viewers
        slots: Slots = [*values, *self._padding]
        run, is_ordered = self._program, self.is_ordered
        if self._written and self._may_interfere(values):
            run, is_ordered = self._sequential, True
        results: dict[int, Array] = {}
        for n, target in zip(self._nest.outputs, body.targets):
            array = values[n]
            if n in self._tensors:
                array = results[n] = self._destination(n, values, dead, results)
                if n not in self._overwritten:
                    slots[n] = array
            slots[target] = viewers[n](array) if body.is_viewed(n) else array
        for slot, n in body.views.items():
            if is_ordered or body.varies[slot]:
                slots[slot] = viewers[n](slots[n])
            else:  # as a scalar, it suits any op
                slots[slot] = viewers[n](slots[n]).flat[0]
        for slot, index in self._indices:
            slots[slot] = index
        run(slots)
        return list(results.values())

    def _destination(
        self, output: int, values: Sequence[Any], dead: Container[int], taken: dict[int, Array]
    ) -> Array:
        for n in self._overwritten.get(output, (output,)):
            is_free = n in dead and values[n].flags.writeable
            if is_free and not any(values[n] is other for other in taken.values()):
                return values[n]
        old = values[output]
        return np.empty(old.shape, old.dtype) if output in self._overwritten else old.copy()

    def _may_interfere(self, values: Sequence[Any]) -> bool:
        """Whether an iteration may write, through a memref, what another reads or writes."""
        maps = self._body.model.maps
        for n in self._written:
            output = values[n]
            if overlaps_itself(output):
                return True
            for other in self._memrefs:
                if other != n and overlap(output, values[other]):
                    same_map = other < len(maps) and maps[other] == maps[n]
                    same = output.__array_interface__ == values[other].__array_interface__
                    if not (same_map and same and self._nest.writes_once(n)):
                        return True
        return False
