"""Trying two versions of one function round after round, until there is a verdict."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from math import inf

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.calling.errors import located
from xdsl_ext.calling.externals import undefined
from xdsl_ext.diagnostics import DiagnosticError, error
from xdsl_ext.equivalence.comparison import Tolerance, is_float
from xdsl_ext.equivalence.distributions import INDICES
from xdsl_ext.equivalence.evidence import Evidence
from xdsl_ext.equivalence.functions import Entry, functions
from xdsl_ext.equivalence.inputs import Inputs, describe
from xdsl_ext.equivalence.observation import Case, Version
from xdsl_ext.equivalence.report import Finding, OutputFinding, Verdict
from xdsl_ext.equivalence.rounds import ESSENTIAL, Round, Rounds
from xdsl_ext.equivalence.trial import Original, Outcome, Rejected, Trial
from xdsl_ext.equivalence.work import Meter, OutOfWork
from xdsl_ext.execution import ExecutionError, Options, UnsupportedError

BUDGET = 3e6
"""The work after which no further round starts, unless it is an essential one: a few seconds."""
_ESSENTIAL_BUDGET = 3e7
_ROUND_WORK, _ELEMENT_WORK = 500, 1 / 40
"""For drawing and comparing, which the engine does not count."""
_SLOWDOWN, _LEAST_LIMIT = 4, 2e4
"""A round may take the original so many times longer than the first: a scalar may be a bound."""


@dataclass(frozen=True)
class Settings:
    inputs: Inputs
    tolerance: Tolerance
    options: Options
    progress: Callable[[str], None]
    only_round: int | None
    is_pipeline: bool
    """A rewrite must hold for memrefs that overlap, or else mark them. Other compilers need not."""
    is_unchanged: bool


class Judge:
    def __init__(self, name: str, original: Entry, settings: Settings):
        self._name, self._settings, self._meter = name, settings, Meter()
        self._activity = f"running @{name}"
        self._options = replace(
            settings.options,
            poll=lambda: settings.progress(self._activity),
            spend=self._meter.spend,
        )
        self._original = Original(original, self._options)
        self._evidence = defaultdict[str, Evidence](Evidence)
        self._first_work = 0.0
        """What the original took in the first round."""
        self._decisive: Trial | None = None
        self._notes: list[str] = []

    def judge(self, entry: Entry | None) -> Finding:
        if entry is None:
            return self._unknown("the other version has no such function")
        other, settings = Version(entry, self._options, self._original), self._settings
        try:
            rounds = Rounds(
                (self._original, other),
                settings.inputs,
                unit_scale=settings.tolerance.atol is not None,
                overlapping=settings.is_pipeline,
            )
            first, opening = self._opening(rounds)
        except ExecutionError as failure:
            return self._unknown(f"the original cannot be run:\n{failure}")
        count = 0
        for number, round, trial, limit in self._trials(rounds, first, opening):
            try:
                with self._meter.limited(limit):
                    outcomes = trial.compare(other)
            except OutOfWork:
                continue
            except (Rejected, UnsupportedError) as failure:
                if round.same_buffer:
                    continue
                return self._unknown(f"the other version cannot be run:\n{failure}")
            if isinstance(outcomes, str) or any(each.difference for each in outcomes.values()):
                self._decisive = trial
                return self._difference(outcomes, number, round, trial.case)
            for label, outcome in outcomes.items():
                self._evidence[label].add(outcome)
            count += 1
        return self._agreement(opening, rounds.vary and count > 1, count)

    def differs(self, module: ModuleOp) -> bool:
        """Whether a stage of the pipeline shows a difference on the inputs that found one."""
        self._activity = f"looking for the step that changed @{self._name}"
        if self._decisive is None or (entry := functions(module).get(self._name)) is None:
            return False
        try:
            outcomes = self._decisive.compare(Version(entry, self._options, self._original))
        except (Rejected, UnsupportedError):
            return False  # a stage on the way may hold ops that cannot be run
        return isinstance(outcomes, str) or any(each.difference for each in outcomes.values())

    def _trial(self, rounds: Rounds, round: Round, number: int) -> Trial:
        case = rounds.case(round, number)
        return Trial(self._original, case, self._settings.tolerance, number, round.is_extreme)

    def _opening(self, rounds: Rounds) -> tuple[Round, Trial]:
        """The first inputs on which the original computes something, or else on which it runs."""
        failures: list[ExecutionError] = []
        idle: list[tuple[Round, Trial]] = []
        for round in rounds.openings():
            start = self._meter.spent
            try:
                trial = self._trial(rounds, round, 0)
            except ExecutionError as failure:
                failures.append(failure)
                if isinstance(failure, UnsupportedError) or self._meter.spent > 4 * BUDGET:
                    break
                continue
            self._first_work = self._meter.spent - start
            if trial.computes:
                return round, trial
            idle.append((round, trial))
        if idle:
            return idle[0]
        raise failures[0]

    def _trials(
        self, rounds: Rounds, first: Round, opening: Trial
    ) -> Iterator[tuple[int, Round, Trial, float]]:
        """Each round on which the original runs, with the work that the comparison may take."""
        only, meter = self._settings.only_round, self._meter
        planned = [first, *rounds.following(first)]
        if only is not None and not 1 <= only <= len(planned):
            message = f"there is no round {only}: @{self._name} has {len(planned)}"
            raise DiagnosticError(error(self._original.entry.op, message))
        start, done = meter.spent - self._first_work, 0
        for number, round in enumerate(planned):
            if only is not None and number != only - 1:
                continue
            is_essential = done < ESSENTIAL and number < 2 * ESSENTIAL
            if done and meter.spent - start > (_ESSENTIAL_BUDGET if is_essential else BUDGET):
                self._notes.append(
                    f"@{self._name} is slow to run, so rounds {number + 1} to {len(planned)} "
                    "were left out"
                )
                return
            if not is_essential and self._settings.is_unchanged and self._has_evidence():
                return
            self._activity = f"running @{self._name}, round {number + 1}"
            is_resized = round.sizes != first.sizes
            limit = BUDGET / 8 if is_resized else max(_LEAST_LIMIT, _SLOWDOWN * self._first_work)
            trial = self._accepted(rounds, round, number, first, limit) if number else opening
            if trial:
                elements = sum(map(np.size, (*trial.case.arguments, *trial.seen.outputs.values())))
                meter.spend(_ROUND_WORK + elements * _ELEMENT_WORK)
                done += 1
                yield number, round, trial, BUDGET if is_resized and only is None else inf

    def _accepted(
        self, rounds: Rounds, round: Round, number: int, first: Round, limit: float
    ) -> Trial | None:
        """If the original fails, it is tried with integers that can serve as indices."""
        safe = first.indices or (first.distribution and first.distribution.integers) or INDICES[0]
        for each in (round, replace(round, indices=safe))[: 1 + rounds.has_integer_arrays]:
            try:
                with self._meter.limited(limit):
                    return self._trial(rounds, each, number)
            except (ExecutionError, OutOfWork):
                self._meter.spend(_ROUND_WORK)
        return None

    def _has_evidence(self) -> bool:
        findings = (each.finding(True, True, lambda: True) for each in self._evidence.values())
        return all(finding.verdict is Verdict.AGREE for finding in findings)

    def _unknown(self, reason: str) -> Finding:
        return Finding(Verdict.UNKNOWN, f"@{self._name}: cannot tell: {reason}")

    def _difference(
        self, outcomes: dict[str, Outcome] | str, number: int, round: Round, case: Case
    ) -> Finding:
        outputs: dict[str, OutputFinding] = {}
        if isinstance(outcomes, str):
            first = outcomes
        else:
            first = next(each.difference for each in outcomes.values() if each.difference)
            for label, outcome in outcomes.items():
                if outcome.difference is None:
                    outputs[label] = OutputFinding(Verdict.AGREE, "agrees up to this round")
                else:
                    more = "" if outcome.difference is first else f": {outcome.difference}"
                    outputs[label] = OutputFinding(Verdict.DIFFER, f"differs{more}")
        seed = self._settings.inputs.seed
        used = f"{round.name}, seed {seed}, inputs ({describe(case.arguments)})"
        return Finding(
            Verdict.DIFFER,
            f"@{self._name}: differs: {first}",
            outputs,
            [f"found in round {number + 1}, with {used}"],
            repeat={"entry": self._name, "round": number + 1},
        )

    def _agreement(self, opening: Trial, inputs_vary: bool, count: int) -> Finding:
        """No round has shown a difference. That is agreement only if each output could have."""
        on_nan = cache(partial(self._nan_outputs, opening.case))
        can_saturate = self._original.survey.can_saturate
        outputs = {
            label: evidence.finding(inputs_vary, can_saturate, lambda at=label: at in on_nan())
            for label, evidence in self._evidence.items()
        }
        doubtful = [label for label, each in outputs.items() if each.verdict is Verdict.UNKNOWN]
        if not (compared := sum(evidence.compared for evidence in self._evidence.values())):
            finding = self._unknown("it computes no output that can be compared")
        elif opening.seen.guessed:
            declaration = min(opening.seen.guessed, key=lambda op: op.sym_name.data)
            missing = located(declaration, undefined(declaration))
            finding = self._unknown(f"the versions agree only on guessed results:\n{missing}")
        elif doubtful:
            finding = self._unknown(f"no fault would show in {', '.join(doubtful)}")
        else:
            inputs = f"on inputs ({describe(opening.case.arguments)})"
            text = f"@{self._name}: agrees in {compared:,} compared values, {inputs}"
            finding = Finding(Verdict.AGREE, f"{text}, in {count} round{'s' * (count > 1)}")
        return replace(finding, outputs=outputs, notes=self._notes)

    def _nan_outputs(self, case: Case) -> set[str]:
        """The outputs that a NaN in every float argument reaches."""
        arrays = [np.asarray(argument) for argument in case.arguments]
        if not any(map(is_float, arrays)):
            return set()
        with np.errstate(all="ignore"):
            arguments = [np.full_like(a, np.nan) if is_float(a) else a for a in arrays]
        try:
            with self._meter.limited(max(_LEAST_LIMIT, _SLOWDOWN * self._first_work)):
                outputs = self._original.run(Case(arguments), 0).outputs
        except (ExecutionError, OutOfWork):
            return set()
        return {label for label, output in outputs.items() if (output != output).any()}
