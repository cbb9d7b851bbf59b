"""Running programs on NumPy arrays. It judges the rewrites, so it shares no code with them."""

from xdsl_ext.calling.errors import ExecutionError, RaceError, UnsupportedError
from xdsl_ext.execution.entry import Function
from xdsl_ext.execution.machine import Options

__all__ = ["ExecutionError", "Function", "Options", "RaceError", "UnsupportedError"]
