"""What the rounds have shown of each output, and whether that is enough to say that it agrees."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from xdsl_ext.equivalence.baseline import Outcome
from xdsl_ext.equivalence.comparison import is_float, widened
from xdsl_ext.equivalence.report import OutputFinding, Verdict

_LIMITS = {-1.0, 0.0, 1.0}
"""What `exp`, `tanh` and a softmax round to far from the origin."""


class Evidence:
    """From the rounds in which nothing differed."""

    def __init__(self) -> None:
        self.rounds = 0
        self._outputs = defaultdict[str, _Output](_Output)

    def add(self, outcomes: Mapping[str, Outcome]) -> None:
        self.rounds += 1
        for label, outcome in outcomes.items():
            self._outputs[label].add(outcome)

    @property
    def compared(self) -> int:
        return sum(output.compared for output in self._outputs.values())

    @property
    def is_ample(self) -> bool:
        """Whether each output agrees, whatever the program is like."""
        findings = self.findings(True, True, lambda _: True).values()
        return all(finding.verdict is Verdict.AGREE for finding in findings)

    def findings(
        self, inputs_vary: bool, can_saturate: bool, follows_inputs: Callable[[str], bool]
    ) -> dict[str, OutputFinding]:
        """`follows_inputs` says whether an output is computed from the float arguments."""
        inputs_vary &= self.rounds > 1
        return {
            label: output.finding(inputs_vary, can_saturate, partial(follows_inputs, label))
            for label, output in self._outputs.items()
        }


class _Output:
    def __init__(self) -> None:
        self.compared = 0
        self._is_written = self._is_float = False
        self._has_same_bits = True
        self._close_rounds = self._rough_rounds = self._undefined_rounds = self._finite_rounds = 0
        self._values: set[float] = set()
        """The finite floats that it has held, until there are more than a few."""

    def add(self, outcome: Outcome) -> None:
        self._is_written |= outcome.is_written
        self._has_same_bits &= outcome.has_same_bits
        if (values := outcome.computed) is None or not values.size:
            self._undefined_rounds += outcome.is_written
            return
        self._is_float = is_float(values)
        count = int(np.count_nonzero(values == values))
        if outcome.is_rough:
            self._rough_rounds += 1
        elif count:
            self._close_rounds += 1
            self.compared += count
        if self._is_float and len(self._values) <= len(_LIMITS):
            finite = widened(values[np.isfinite(values)])
            self._finite_rounds += bool(finite.size)
            for _ in range(len(_LIMITS) + 1):
                if finite.size:
                    self._values.add(float(finite[0]))
                    finite = finite[finite != finite[0]]

    def finding(
        self, inputs_vary: bool, can_saturate: bool, follows_inputs: Callable[[], bool]
    ) -> OutputFinding:
        def unknown(reason: str) -> OutputFinding:
            return OutputFinding(Verdict.UNKNOWN, f"cannot tell: {reason}")

        if not self._is_written:
            return OutputFinding(Verdict.AGREE, "neither version writes it")
        if self._undefined_rounds > self._close_rounds + self._rough_rounds:
            return unknown("the original leaves all of it undefined")
        if self._rough_rounds >= max(1, self._close_rounds):
            return unknown("rounding moves it so far that a fault could hide")
        if not self.compared:
            return unknown("the original gives only NaN")
        is_flat = (
            not self._values
            or (can_saturate and self._values <= _LIMITS)
            or (inputs_vary and len(self._values) == 1 and self._finite_rounds > 1)
        )
        if self._is_float and is_flat and follows_inputs():
            values = " or ".join(f"{value:g}" for value in sorted(self._values)) or "infinite"
            return unknown(f"it is saturated: whatever the inputs, it is {values}")
        how = "with the same bits" if self._has_same_bits else "within the tolerance"
        return OutputFinding(Verdict.AGREE, f"agrees {how}")
