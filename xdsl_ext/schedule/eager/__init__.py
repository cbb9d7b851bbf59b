"""`Schedule`: transform ops as Python calls that take effect at once."""

from xdsl_ext.schedule.eager.core import Chooser, Refused, first
from xdsl_ext.schedule.eager.handle import Handle
from xdsl_ext.schedule.eager.methods import Schedule
from xdsl_ext.schedule.eager.running import Writer, apply_schedule, read_writer

__all__ = [
    "Chooser",
    "Handle",
    "Refused",
    "Schedule",
    "Writer",
    "apply_schedule",
    "first",
    "read_writer",
]
