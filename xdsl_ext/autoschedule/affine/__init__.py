"""Schedules `affine.for` nests, with the same bits.

| Module | Job |
|---|---|
| `steps` | Finds the nests, and makes the calls on the `Schedule` |
| `planning` | Distributes, and has isl's scheduler find the loops that can be permuted |
| `profiles`, `kernels` | The cost model: which loop is innermost, which a vector, which unrolled |
| `blocking` | Tiles for the caches, and shares blocks of rows between nests |
| `times` | Marks the parallel loops, and spells the outcome |
"""

from xdsl.dialects import affine
from xdsl.dialects.func import FuncOp

from xdsl_ext.autoschedule.machine import Machine
from xdsl_ext.schedule.eager import Schedule


def schedule_affine(schedule: Schedule, function: FuncOp, machine: Machine) -> None:
    if any(isinstance(op, affine.ForOp) for op in function.walk()):
        from xdsl_ext.autoschedule.affine.steps import schedule_nests  # It loads isl.

        schedule_nests(schedule, function, machine)
