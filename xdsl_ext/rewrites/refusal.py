"""The answer of a rewrite that could not keep the program's values."""

from typing import Self

from xdsl_ext.diagnostics import Diagnostic, Place, Severity, location_of


class Refusal(Exception):
    """Why a rewrite was not done. It is raised while planning, so the IR is unchanged."""

    def __init__(self, at: Place, reason: str) -> None:
        super().__init__(reason)
        self.at = at
        self.reason = reason
        self.notes: list[tuple[Place, str]] = []

    def note(self, at: Place, message: str) -> Self:
        """Point at something else that takes part, such as the op that is in the way."""
        self.notes.append((at, message))
        return self

    def diagnostic(self, severity: Severity = Severity.ERROR, prefix: str = "") -> Diagnostic:
        diagnostic = Diagnostic(severity, location_of(self.at), prefix + self.reason)
        for at, message in self.notes:
            diagnostic = diagnostic.note(at, message)
        return diagnostic
