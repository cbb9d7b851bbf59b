"""A structured op's loops once the shapes of its operands are known."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import prod
from typing import TypeAlias

from xdsl_ext.calling.arrays import Array, restrided
from xdsl_ext.execution.fast.structured.access import Loops, Shape, footprint
from xdsl_ext.execution.fast.structured.body import Body
from xdsl_ext.execution.fast.structured.steps import Program, Slots, program

Block: TypeAlias = tuple[slice, ...]
"""A range of each loop."""

_ALL = slice(None)


class Nest:
    """Checks the shapes, and tells which iterations may run together."""

    def __init__(self, body: Body, shapes: Sequence[Shape]):
        self.body = body
        self.shapes = [shape[: len(a.map.results)] for shape, a in zip(shapes, body.accesses)]
        self.extents = tuple(shapes[operand][dim] for operand, dim in body.model.extent_sources)
        for operand, access in enumerate(body.accesses):
            access.check(operand, self.shapes[operand], self.extents)
        self.volume = prod(self.extents)
        self.loops = Loops(loop for loop, extent in enumerate(self.extents) if extent > 1)
        """The loops that repeat."""
        self.outputs = range(len(body.model.inputs), len(body.accesses))
        self._separating = {
            n: body.accesses[n].separating_loops(self.shapes[n], self.extents) & self.loops
            for n in (self.outputs if self.volume else ())
        }
        self.independent = self.loops.intersection(*self._separating.values())
        """Iterations that differ in one of these loops write different elements."""

    def varies(self, slot: int) -> Loops:
        return self.body.varies[slot] & self.loops

    def writes_once(self, output: int) -> bool:
        """Whether no element of the output is written twice."""
        return self._separating[output] == self.loops

    def is_regular(self, output: int) -> bool:
        """Whether only the loops that the output's map leaves out return to an element."""
        return self._separating[output] == self.body.accesses[output].loops & self.loops

    def covers(self, output: int) -> bool:
        """Whether every element of the output is surely written."""
        return footprint(self._separating[output], self.extents) == prod(self.shapes[output])

    def memory_order(self, operands: Iterable[int]) -> list[int]:
        """All loops, the one that takes the longest strides through these operands first."""
        distance = [0] * len(self.extents)
        for n in operands:
            shape = self.shapes[n]
            strides = [prod(shape[dim + 1 :]) for dim in range(len(shape))]
            for loop, stride in enumerate(self.body.accesses[n].strides(strides)):
                distance[loop] += abs(stride)
        return sorted(range(len(distance)), key=lambda d: (-distance[d], self.extents[d]))

    def blocks(self, sizes: Sequence[int], order: Sequence[int]) -> Iterator[Block]:
        """Cover the nest with blocks of these sizes; the last loop of `order` moves fastest."""
        ranges = [
            [slice(start, min(start + size, extent)) for start in range(0, extent, size)]
            for size, extent in zip(sizes, self.extents)
        ]
        places = [order.index(loop) for loop in range(len(order))]
        for parts in product(*(ranges[loop] for loop in order)):
            yield tuple(parts[place] for place in places)

    def part(self, slot: int, block: Block) -> Block:
        """What a block takes of a slot's array."""
        varies = self.body.varies[slot]
        return tuple([part if loop in varies else _ALL for loop, part in enumerate(block)])

    def slice_into(self, whole: Slots, which: Iterable[int], block: Block, slots: Slots) -> None:
        """Set some slots to their parts in a block."""
        for slot in which:
            slots[slot] = whole[slot][self.part(slot, block)]


def in_order(nest: Nest, together: Loops) -> Program:
    """Take the loops of `together` as array axes, and the others one iteration at a time."""
    body, extents = nest.body, nest.extents
    apart = [loop for loop in range(len(extents)) if loop not in together]
    ranges = [range(extents[loop]) for loop in apart]
    steps = program(body.steps + body.stores)
    sources = [*body.views, *body.indices.values()]
    targets = [slot for slot, n in zip(body.targets, nest.outputs) if body.is_viewed(n)]

    def by_iteration(slot: int, view: Array) -> Array:
        """The view with the loops that run apart first, and no other axes if it needs none."""
        shape = [len(r) for r in ranges]
        view = view.transpose(apart + sorted(together))
        if not body.varies[slot] & together:
            view = view[(..., *[0] * len(together))]
        strides = [s if n > 1 else 0 for s, n in zip(view.strides, view.shape)]
        return restrided(view, (*shape, *view.shape[len(apart) :]), strides)

    def run(slots: Slots) -> None:
        read = [(slot, by_iteration(slot, slots[slot])) for slot in sources]
        written = [(slot, by_iteration(slot, slots[slot])) for slot in targets]
        for point in product(*ranges):
            for slot, view in read:
                slots[slot] = view[point]
            for slot, view in written:
                slots[slot] = view[(*point, ...)]
            steps(slots)
            body.machine.poll()

    return run
