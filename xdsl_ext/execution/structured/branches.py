"""`scf.if` on many iterations at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Attribute

from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.execution.scalars.encoding import Function, Numbers, is_array
from xdsl_ext.execution.structured.steps import Step, inputs, program


class Branch(NamedTuple):
    steps: list[Step]
    yields: list[int]

    @property
    def inputs(self) -> set[int]:
        return inputs(self.steps) | {*self.yields} - {step.result for step in self.steps}


def branching(
    branches: Sequence[Branch],
    reads: Sequence[int],
    varying: Sequence[int],
    types: Sequence[Attribute],
) -> Function:
    """From a condition and the values of the slots `reads` to the results.

    A branch sees only the iterations that take it, since the others may fault there.
    """
    programs = [program(branch.steps, branch.yields) for branch in branches]
    results = [step.result for branch in branches for step in branch.steps]
    size = 1 + max([*reads, *results], default=0)
    dtypes = [dtype_of(type) for type in types]

    def run(which: int, given: dict[int, Any]) -> list[Numbers]:
        slots = [*map(given.get, range(size))]
        programs[which](slots)
        return [slots[slot] for slot in branches[which].yields]

    def choose(condition: Numbers, *values: Any) -> list[Numbers]:
        given = dict(zip(reads, values))
        lanes = [condition, *(given[slot] for slot in varying)]
        if not any(map(is_array, lanes)):
            return run(0 if condition else 1, given)
        condition, *spread = np.broadcast_arrays(*lanes)
        merged = [np.empty(condition.shape, dtype) for dtype in dtypes]
        for which, taken in enumerate((condition, ~condition)):
            if taken.any():
                given.update((slot, x[taken]) for slot, x in zip(varying, spread))
                for whole, part in zip(merged, run(which, given)):
                    whole[taken] = part
        return merged

    return choose
