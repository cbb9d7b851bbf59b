"""How a program fails while it runs."""

from xdsl_ext.diagnostics import DiagnosticError


class Fault(Exception):
    """What the running op did wrong, to follow "'name' op". The op's block adds the location."""


class ExecutionError(DiagnosticError):
    """A program could not run to its end."""


class RaceError(ExecutionError):
    """Two iterations of an `scf.forall` wrote the same element."""
