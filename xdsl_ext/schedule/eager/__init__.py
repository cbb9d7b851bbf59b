"""`Schedule`: transform ops as Python calls that take effect at once."""

from xdsl_ext.schedule.eager.core import Chooser, Refused, first
from xdsl_ext.schedule.eager.handle import Handle
from xdsl_ext.schedule.eager.methods import Schedule
from xdsl_ext.schedule.eager.replay import apply_schedule

__all__ = ["Chooser", "Handle", "Refused", "Schedule", "apply_schedule", "first"]
