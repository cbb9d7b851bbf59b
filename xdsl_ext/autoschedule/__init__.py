"""The automatic scheduler. It decides, and its only output is calls on a `Schedule`."""

from xdsl.dialects.func import FuncOp

from xdsl_ext.autoschedule.affine import schedule_affine
from xdsl_ext.autoschedule.linalg import schedule_linalg
from xdsl_ext.autoschedule.machine import Machine
from xdsl_ext.schedule.eager import Schedule

__all__ = ["Machine", "auto_schedule"]


def auto_schedule(schedule: Schedule, machine: Machine | None = None) -> None:
    """Schedule each function of the payload for a machine, by default this one."""
    machine = machine or Machine.host()
    for function in [op for op in schedule.payload.walk() if isinstance(op, FuncOp)]:
        schedule_affine(schedule, function, machine)
        schedule_linalg(schedule, function, machine)
