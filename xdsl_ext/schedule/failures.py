"""The two ways in which a transform op fails."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.ir import Operation

from xdsl_ext.diagnostics import Diagnostic, DiagnosticError, error, name_of
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.schedule.handles import Payload


class DefiniteFailure(DiagnosticError):
    """The schedule is wrong, or the payload may be broken: the interpreter stops."""


class SilenceableFailure(Exception):
    """The op does not apply, and the payload is still valid: an op around it may carry on.

    `results` are what the op's results are then bound to; by default they are empty.
    """

    def __init__(self, *diagnostics: Diagnostic, results: Sequence[Payload] | None = None):
        super().__init__(diagnostics[0].message)
        self.diagnostics = diagnostics
        self.results = results

    def at(self, op: Operation) -> Diagnostic:
        """One message at the transform op, though there may be several, or lie in the payload."""
        head, *rest = self.diagnostics
        found = error(op, head.message)
        if head.location != found.location:
            found = found.note(head.location, "here")
        found = replace(found, notes=(*found.notes, *head.notes))
        for other in rest:
            found = found.note(other.location, other.message)
        return found


def unsupported(op: Operation) -> DefiniteFailure:
    return DefiniteFailure(
        error(op, f"'{name_of(op)}' is not supported by the transform interpreter")
    )


def refused(op: Operation, refusal: Refusal) -> Diagnostic:
    """What a transform op reports when the rewrite behind it refuses."""
    found = error(op, refusal.reason).note(refusal.at, "when applied to this op")
    for at, message in refusal.notes:
        found = found.note(at, message)
    return found
