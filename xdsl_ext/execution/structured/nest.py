"""A structured op's loops once the shapes of its operands are known."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import prod
from typing import TypeAlias

from xdsl_ext.execution.structured.access import Loops, Shape, footprint
from xdsl_ext.execution.structured.body import Body
from xdsl_ext.execution.structured.steps import Slots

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

    def cut(self, whole: Slots, which: Iterable[int], block: Block, slots: Slots) -> None:
        """Set some slots to their parts in a block."""
        for slot in which:
            slots[slot] = whole[slot][self.part(slot, block)]
