"""Any body, exactly: the iterations that write one element run in the order of the loops."""

from __future__ import annotations

from itertools import product

from xdsl_ext.calling.arrays import Array, restrided
from xdsl_ext.execution.structured.access import Loops
from xdsl_ext.execution.structured.nest import Nest
from xdsl_ext.execution.structured.steps import Program, Slots, program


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
