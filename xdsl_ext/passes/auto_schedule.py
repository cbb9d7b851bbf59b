"""The `auto-schedule` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.autoschedule import auto_schedule
from xdsl_ext.driver.pipeline import Pass
from xdsl_ext.schedule.eager import apply_schedule


@dataclass(frozen=True)
class AutoSchedule(Pass):
    """Fuse, tile, pack, vectorise and parallelise for this processor."""

    name = "auto-schedule"

    def run(self, ctx: Context, module: ModuleOp) -> None:
        apply_schedule(module, auto_schedule)
