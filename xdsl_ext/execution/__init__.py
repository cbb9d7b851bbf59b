"""Running programs on NumPy arrays. It judges the rewrites, so it shares no code with them.

`core` is the whole meaning of a program, and runs alone. `fast` only gets there sooner.
"""

from xdsl_ext.calling.errors import ExecutionError, RaceError, UnsupportedError
from xdsl_ext.execution.core.machine import Options
from xdsl_ext.execution.interpreter import Function

__all__ = ["ExecutionError", "Function", "Options", "RaceError", "UnsupportedError"]
