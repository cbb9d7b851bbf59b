"""`Schedule`: transform ops as Python calls that take effect at once."""

from xdsl_ext.schedule.eager.core import Chooser, Refused, first
from xdsl_ext.schedule.eager.handle import Handle
from xdsl_ext.schedule.eager.methods import Schedule

__all__ = ["Chooser", "Handle", "Refused", "Schedule", "first"]
