"""
MLIR's transform dialect, fusion passes and a NumPy interpreter for xDSL.

Every `xdsl-opt` run imports this module, so its names load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xdsl_ext.diagnostics import DiagnosticError
    from xdsl_ext.driver.pipeline import run_passes
    from xdsl_ext.driver.reading import parse
    from xdsl_ext.engines import function
    from xdsl_ext.equivalence.checker import check
    from xdsl_ext.equivalence.report import Verdict
    from xdsl_ext.execution.interpreter import NumPyFunctions
    from xdsl_ext.jitting import jit
    from xdsl_ext.schedule.eager import Handle, Refused, Schedule

__all__ = [
    "DiagnosticError",
    "Handle",
    "NumPyFunctions",
    "Refused",
    "Schedule",
    "Verdict",
    "check",
    "function",
    "jit",
    "parse",
    "run_passes",
]

_HOMES = {
    "DiagnosticError": "diagnostics",
    "Handle": "schedule.eager",
    "NumPyFunctions": "execution.interpreter",
    "Refused": "schedule.eager",
    "Schedule": "schedule.eager",
    "Verdict": "equivalence.report",
    "check": "equivalence.checker",
    "function": "engines",
    "jit": "jitting",
    "parse": "driver.reading",
    "run_passes": "driver.pipeline",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
