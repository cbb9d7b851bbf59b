"""The meaning of each op: every module here adds its rules to the one table."""

from importlib import import_module
from pkgutil import iter_modules

from xdsl_ext.execution.core.staging import RULES

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["RULES"]
