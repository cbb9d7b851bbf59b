"""`scf.if` on many iterations at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Attribute

from xdsl_ext.execution.dtypes import dtype_of
from xdsl_ext.execution.scalars.encoding import Function, Numbers, is_array
from xdsl_ext.execution.structured.steps import Step, program


class Branch(NamedTuple):
    steps: list[Step]
    yields: list[int]

    @property
    def slots(self) -> list[int]:
        return [
            slot for step in self.steps for slot in (*step.arguments, step.result)
        ] + self.yields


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
    size = 1 + max((slot for branch in branches for slot in branch.slots), default=0)
    dtypes = [dtype_of(type) for type in types]

    def run(which: int, inputs: dict[int, Any]) -> list[Numbers]:
        slots = [*map(inputs.get, range(size))]
        programs[which](slots)
        return [slots[slot] for slot in branches[which].yields]

    def choose(condition: Numbers, *values: Any) -> list[Numbers]:
        inputs = dict(zip(reads, values))
        if not is_array(condition):
            return [x.copy() if is_array(x) else x for x in run(0 if condition else 1, inputs)]
        condition, *spread = np.broadcast_arrays(condition, *map(inputs.__getitem__, varying))
        results = [np.empty(condition.shape, dtype) for dtype in dtypes]
        for which, taken in enumerate((condition, ~condition)):
            if taken.any():
                inputs.update((slot, x[taken]) for slot, x in zip(varying, spread))
                for result, part in zip(results, run(which, inputs)):
                    result[taken] = part
        return results

    return choose
