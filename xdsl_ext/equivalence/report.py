"""What a check has found."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

from xdsl_ext.equivalence.steps import Step


class Verdict(IntEnum):
    """The value is the exit status of `xdsl-ext check`."""

    AGREE = 0
    DIFFER = 1
    UNKNOWN = 2


class OutputFinding(NamedTuple):
    verdict: Verdict
    text: str


@dataclass(frozen=True)
class Finding:
    """About one function."""

    verdict: Verdict
    text: str
    outputs: Mapping[str, OutputFinding] = field(default_factory=dict[str, OutputFinding])
    """By label, such as `result 0`."""
    notes: Sequence[str] = ()
    step: Step | None = None
    repeat: Mapping[str, str | int] = field(default_factory=dict[str, str | int])
    """The options that make the same check go straight to this difference."""

    def spell(self, command: Sequence[str]) -> str:
        lines = [self.text, *(f"  {label}: {each.text}" for label, each in self.outputs.items())]
        lines += [f"note: {note}" for note in self.notes]
        if self.repeat and command:
            flags = (
                word for name, value in self.repeat.items() for word in (f"--{name}", str(value))
            )
            lines.append(f"note: to repeat it: {shlex.join([*command, *flags])}")
        elif self.repeat:
            keywords = ", ".join(f"{name}={value!r}" for name, value in self.repeat.items())
            lines.append(f"note: to repeat it, call check again with {keywords}")
        return "\n".join(lines if self.step is None else [*lines, str(self.step)])


@dataclass(frozen=True)
class Report:
    """True only if the versions agree. Its text is what `xdsl-ext check` prints."""

    findings: Sequence[Finding]
    """One for each function, or one that says why none could be run."""
    notes: Sequence[str] = ()
    command: Sequence[str] = ()
    """The command line that asked for the check, if one did."""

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

    def _repr_html_(self) -> str:
        from xdsl_ext.viewing import page

        def section(finding: Finding) -> str:
            title, _, rest = replace(finding, step=None).spell(self.command).partition("\n")
            step = finding.step
            blame = (page.text(step.heading, "code"), page.diff(step.shown)) if step else ()
            return page.section(title, page.text(rest), *blame, kind=finding.verdict.name.lower())

        notes = (page.text(f"note: {note}") for note in self.notes)
        return page.styled(*map(section, self.findings), *notes)

    def __str__(self) -> str:
        findings = (finding.spell(self.command) for finding in self.findings)
        return "\n".join([*findings, *(f"note: {note}" for note in self.notes)])
