"""What a check has found."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from xdsl_ext.equivalence.steps import Step


class Verdict(IntEnum):
    """The value is the exit status of `xdsl-ext check`."""

    AGREE = 0
    DIFFER = 1
    UNKNOWN = 2


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    text: str
    step: Step | None = None

    def __str__(self) -> str:
        return self.text if self.step is None else f"{self.text}\n{self.step}"


@dataclass(frozen=True)
class Report:
    """True only if the versions agree. Its text is what `xdsl-ext check` prints."""

    findings: Sequence[Finding]
    """One for each function, or one that says why none could be run."""

    @property
    def verdict(self) -> Verdict:
        """One difference decides. Agreement takes every function."""
        verdicts = {finding.verdict for finding in self.findings}
        return Verdict.DIFFER if Verdict.DIFFER in verdicts else max(verdicts)

    @property
    def step(self) -> Step | None:
        """The step that changed the first function that differs, if a pipeline was checked."""
        return next((finding.step for finding in self.findings if finding.step), None)

    def __bool__(self) -> bool:
        return self.verdict is Verdict.AGREE

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))
