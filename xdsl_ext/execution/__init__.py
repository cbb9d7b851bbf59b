"""Running programs on NumPy arrays. This judges the rewrites, so it shares no analysis with them."""

from xdsl_ext.execution.entry import Function, function
from xdsl_ext.execution.errors import ExecutionError, RaceError
from xdsl_ext.execution.machine import Options

__all__ = ["ExecutionError", "Function", "Options", "RaceError", "function"]
