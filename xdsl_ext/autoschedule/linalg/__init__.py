"""Scheduling linalg on tensors."""

from xdsl.dialects.func import FuncOp

from xdsl_ext.autoschedule.machine import Machine
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.schedule.eager import Schedule


def schedule_linalg(schedule: Schedule, function: FuncOp, machine: Machine) -> None:
    if any(Structured.of(op) and op.results for op in function.walk()):
        schedule.comment("Fuse elementwise ops into their users, unless that repeats work.")
        fusion = "fuse_elementwise_ops {fuse_named, no_recompute}"
        schedule.apply_patterns(schedule.handle_to(function), fusion)
