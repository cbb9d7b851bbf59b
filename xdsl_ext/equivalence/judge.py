"""Trying two versions of one function round after round, until there is a verdict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from math import inf

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.calling.errors import located
from xdsl_ext.calling.externals import undefined
from xdsl_ext.diagnostics import DiagnosticError, error
from xdsl_ext.engines import Engine
from xdsl_ext.equivalence.baseline import Baseline
from xdsl_ext.equivalence.comparison import Tolerance, is_float
from xdsl_ext.equivalence.evidence import Evidence
from xdsl_ext.equivalence.functions import Entry, functions
from xdsl_ext.equivalence.inputs import Inputs, describe
from xdsl_ext.equivalence.native import NativeVersion
from xdsl_ext.equivalence.observation import Case, Version
from xdsl_ext.equivalence.report import Finding, OutputFinding, Verdict
from xdsl_ext.equivalence.rounds import ESSENTIAL, Round, Rounds
from xdsl_ext.equivalence.trial import Comparison, Rejected, Trial
from xdsl_ext.equivalence.work import NUMPY_LIMIT, Meter, OutOfWork
from xdsl_ext.execution import ExecutionError, Options, RaceError, UnsupportedError

BUDGET = 3e6
"""The work after which no further round starts, unless it is an essential one: a few seconds."""
_ESSENTIAL_BUDGET = 3e7
_ROUND_WORK, _ELEMENT_WORK = 500, 1 / 40
"""For drawing and comparing, which the engine does not count."""
_NATIVE_WORK = 5e5
"""For the machine code of what was too slow for the NumPy engine."""
_SLOWDOWN, _LEAST_LIMIT = 4, 2e4
"""A round may take the original so many times longer than the first: a scalar may be a bound."""
_PATIENCE = 100
"""The same for the other version, before it is taken to be in an endless loop."""


@dataclass(frozen=True)
class Settings:
    inputs: Inputs
    tolerance: Tolerance
    options: Options
    progress: Callable[[str], None]
    engine: Engine | None
    only_round: int | None
    is_pipeline: bool
    """A rewrite must hold for memrefs that overlap, or else mark them. Other compilers need not."""
    is_unchanged: bool


class _Decided(Exception):
    """Ends the rounds early."""

    def __init__(self, finding: Finding):
        self.finding = finding


class Judge:
    """The original runs on the NumPy engine if that is fast enough, whatever runs the other."""

    def __init__(self, name: str, original: Entry, settings: Settings):
        self._name, self._settings, self._meter = name, settings, Meter()
        self._activity = f"running @{name}"
        self._options = replace(
            settings.options,
            poll=lambda: settings.progress(self._activity),
            spend=self._meter.spend,
        )
        self._original = Version(original, self._options)
        self._limit = inf if settings.engine == "numpy" else NUMPY_LIMIT
        self._is_slow = False
        """Whether a version was too slow for the NumPy engine."""
        self._first_work = 0.0
        """What the original took in the first round."""
        self._shows_difference: Callable[[Entry], bool] = lambda _: False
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
        try:
            return self._in_rounds(rounds, first, opening, other)
        except (Rejected, UnsupportedError) as failure:
            return self._unknown(f"the other version cannot be run:\n{failure}")
        except _Decided as decided:
            return decided.finding

    def differs(self, module: ModuleOp) -> bool:
        """Whether a stage of the pipeline shows a difference on the inputs that found one."""
        self._activity = f"looking for the step that changed @{self._name}"
        try:
            entry = functions(module).get(self._name)
            return entry is not None and self._shows_difference(entry)
        except (Rejected, UnsupportedError):
            return False  # a stage on the way may hold ops that cannot be run

    def _opening(self, rounds: Rounds) -> tuple[Round, Baseline]:
        """Chooses the engine of the original too."""
        try:
            return self._first_that_runs(rounds)
        except OutOfWork:
            on_numpy, self._limit = self._original, inf
        try:
            self._original = NativeVersion(on_numpy.entry, self._options)
            first, opening = self._first_that_runs(rounds)
        except UnsupportedError:
            if self._settings.engine == "native":
                raise
            self._original = on_numpy
            return self._first_that_runs(rounds)
        self._is_slow, self._limit = True, NUMPY_LIMIT
        if race := self._early_race(opening.case, on_numpy.entry):
            raise race
        return first, opening

    def _first_that_runs(self, rounds: Rounds) -> tuple[Round, Baseline]:
        """The first inputs on which the original computes something, or else on which it runs."""
        failures: list[ExecutionError] = []
        idle: list[tuple[Round, Baseline]] = []
        for round in rounds.openings():
            start = self._meter.spent
            try:
                with self._meter.limited(self._limit):
                    baseline = self._baseline(rounds, round, 0)
            except ExecutionError as failure:
                failures.append(failure)
                if isinstance(failure, UnsupportedError) or self._meter.spent > 4 * BUDGET:
                    break
                continue
            self._first_work = self._meter.spent - start
            if baseline.computes:
                return round, baseline
            idle.append((round, baseline))
        if idle:
            return idle[0]
        raise failures[0]

    def _first_trial(
        self, first: Round, opening: Baseline, other: Version
    ) -> tuple[Version, Trial]:
        """Chooses the engine of the other version. The NumPy engine sees as much as it can."""
        engine, is_compared = self._settings.engine, self._settings.only_round in (None, 1)
        is_abridged = False
        try:
            with self._meter.limited(self._limit):
                trial = Trial(opening, other)
            if engine != "native" and not self._is_slow:
                return other, trial
            if is_compared:
                self._judge_round(0, first, opening, other, trial.compare())
        except OutOfWork:
            self._is_slow = is_abridged = True
            if is_compared and (race := self._early_race(opening.case, other.entry)):
                self._shows_difference = lambda entry: bool(self._early_race(opening.case, entry))
                found = Comparison(failure=f"parallel iterations now race:\n{race}")
                raise _Decided(self._difference(found, 0, first, opening.case, other)) from None
        native = NativeVersion(other.entry, self._options, self._original)
        try:
            trial = Trial(opening, native)
        except UnsupportedError:
            if engine == "native":
                raise
            return other, Trial(opening, other)
        if is_abridged and other.survey.has_parallel_loop:
            self._notes.append(
                "races were not looked for; `--engine numpy` does that"
                if other.survey.has_computed_indices
                else "races were looked for only among a few iterations of each loop"
            )
        return native, trial

    def _early_race(self, case: Case, entry: Entry) -> RaceError | None:
        """One that shows if each loop is cut short, which leaves a subset of the real accesses."""
        version = Version(entry, replace(self._options, abridge_loops=True))
        if version.survey.has_parallel_loop and not version.survey.has_computed_indices:
            try:
                with self._meter.limited(BUDGET):
                    version.run(case, 0)
            except (ExecutionError, OutOfWork) as failure:
                return failure if isinstance(failure, RaceError) else None
        return None

    def _in_rounds(
        self, rounds: Rounds, first: Round, opening: Baseline, other: Version
    ) -> Finding:
        start = self._meter.spent - self._first_work
        other, first_trial = self._first_trial(first, opening, other)
        evidence = Evidence()
        patience = BUDGET + _PATIENCE * (self._meter.spent - start)
        start = self._meter.spent if self._is_slow else start
        for number, round, baseline in self._baselines(rounds, first, opening, evidence, start):
            is_larger = round.is_larger_than(first)
            try:
                with self._meter.limited(BUDGET if is_larger else patience):
                    trial = Trial(baseline, other) if number else first_trial
            except OutOfWork:
                if is_larger:
                    continue
                inputs = f"round {number + 1}, with inputs ({describe(baseline.case.arguments)})"
                return self._unknown(f"the other version does not seem to end in {inputs}")
            except (Rejected, UnsupportedError):
                if round.same_buffer:
                    continue
                raise
            comparison = trial.compare()
            if self._judge_round(number, round, baseline, other, comparison):
                evidence.add(comparison.outcomes)
        return self._agreement(evidence, opening, other, rounds.vary)

    def _judge_round(
        self, number: int, round: Round, baseline: Baseline, other: Version, found: Comparison
    ) -> bool:
        """Whether the round counts for agreement. Raises `_Decided` if it shows a difference."""
        if not found.difference:
            return True

        def on_that_engine(entry: Entry) -> str | None:
            version = type(other)(entry, self._options, self._original)
            return Trial(baseline, version).compare().difference

        is_mixed = isinstance(other, NativeVersion) and not isinstance(
            self._original, NativeVersion
        )
        if is_mixed and (gap := on_that_engine(self._original.entry)):
            if number:
                return False  # the engines may differ where MLIR gives poison
            raise _Decided(self._unknown(f"the engines disagree on the original: {gap}"))
        self._shows_difference = lambda entry: bool(on_that_engine(entry))
        raise _Decided(self._difference(found, number, round, baseline.case, other))

    def _baselines(
        self, rounds: Rounds, first: Round, opening: Baseline, evidence: Evidence, start: float
    ) -> Iterator[tuple[int, Round, Baseline]]:
        """Each round on which the original runs, while the work since `start` allows."""
        only, meter = self._settings.only_round, self._meter
        planned = [first, *rounds.following(first)]
        if only is not None and not 1 <= only <= len(planned):
            message = f"there is no round {only}: @{self._name} has {len(planned)}"
            raise DiagnosticError(error(self._original.entry.op, message))
        slow_versions = self._is_slow + isinstance(self._original, NativeVersion)
        for number, round in enumerate(planned):
            if only is not None and number != only - 1:
                continue
            is_essential = evidence.rounds < ESSENTIAL and number < 2 * ESSENTIAL
            budget = _ESSENTIAL_BUDGET if is_essential else BUDGET
            if evidence.rounds and meter.spent - start > budget:
                left_out = f"rounds {number + 1} to {len(planned)} were left out"
                self._notes.append(f"@{self._name} is slow to run, so {left_out}")
                return
            if not is_essential and self._settings.is_unchanged and evidence.is_ample:
                return
            self._activity = f"running @{self._name}, round {number + 1}"
            if baseline := self._accepted(rounds, round, number, first) if number else opening:
                arrays = (*baseline.case.arguments, *baseline.seen.outputs.values())
                work = sum(map(np.size, arrays)) * _ELEMENT_WORK + slow_versions * _NATIVE_WORK
                meter.spend(_ROUND_WORK + work)
                yield number, round, baseline

    def _baseline(self, rounds: Rounds, round: Round, number: int) -> Baseline:
        case, tolerance = rounds.case(round, number), self._settings.tolerance
        return Baseline(self._original, case, tolerance, number, round.is_extreme)

    def _accepted(self, rounds: Rounds, round: Round, number: int, first: Round) -> Baseline | None:
        """If the original fails, it is tried with the integers of the first round."""
        assert first.distribution is not None
        attempts = [round, replace(round, indices=first.indices or first.distribution.integers)]
        is_resized = round.sizes != first.sizes
        if isinstance(self._original, NativeVersion):  # whose work cannot be limited
            if is_resized or round.changes_scalars:
                return None
            attempts = attempts[self._original.survey.has_computed_indices :]
        for each in attempts[: 1 + rounds.has_integer_arrays]:
            try:
                with self._meter.limited(BUDGET / 8 if is_resized else self._like_the_first):
                    return self._baseline(rounds, each, number)
            except (ExecutionError, OutOfWork):
                self._meter.spend(_ROUND_WORK)
        return None

    @property
    def _like_the_first(self) -> float:
        return max(_LEAST_LIMIT, _SLOWDOWN * self._first_work)

    def _unknown(self, reason: str) -> Finding:
        return Finding(Verdict.UNKNOWN, f"@{self._name}: cannot tell: {reason}")

    def _difference(
        self, found: Comparison, number: int, round: Round, case: Case, other: Version
    ) -> Finding:
        outputs: dict[str, OutputFinding] = {}
        for label, outcome in found.outcomes.items():
            if outcome.difference is None:
                outputs[label] = OutputFinding(Verdict.AGREE, "agrees up to this round")
            else:
                more = "" if outcome.difference is found.difference else f": {outcome.difference}"
                outputs[label] = OutputFinding(Verdict.DIFFER, f"differs{more}")
        used = f"seed {self._settings.inputs.seed}, inputs ({describe(case.arguments)})"
        return Finding(
            Verdict.DIFFER,
            f"@{self._name}: differs: {found.difference}",
            outputs,
            [f"found in round {number + 1} {self._engines(other)}, with {round.name}, {used}"],
            repeat={"entry": self._name, "round": number + 1},
        )

    def _agreement(
        self, evidence: Evidence, opening: Baseline, other: Version, inputs_vary: bool
    ) -> Finding:
        """No round has shown a difference. That is agreement only if each output could have."""
        on_nan = cache(partial(self._nan_outputs, opening.case))
        can_saturate = self._original.survey.can_saturate
        outputs = evidence.findings(inputs_vary, can_saturate, lambda label: label in on_nan())
        doubtful = [label for label, each in outputs.items() if each.verdict is Verdict.UNKNOWN]
        if not evidence.compared:
            finding = self._unknown("it computes no output that can be compared")
        elif declaration := self._original.guessed:
            missing = located(declaration, undefined(declaration))
            finding = self._unknown(f"the versions agree only on guessed results:\n{missing}")
        elif doubtful:
            finding = self._unknown(f"no fault would show in {', '.join(doubtful)}")
        else:
            finding = Finding(
                Verdict.AGREE,
                f"@{self._name}: agrees in {evidence.compared:,} compared values, "
                f"on inputs ({describe(opening.case.arguments)}), "
                f"in {evidence.rounds} round{'s' * (evidence.rounds > 1)} {self._engines(other)}",
            )
        return replace(finding, outputs=outputs, notes=self._notes)

    def _engines(self, other: Version) -> str:
        if other.engine == self._original.engine:
            return f"on the {other.engine} engine"
        return f"on the {other.engine} engine against the {self._original.engine} engine"

    def _nan_outputs(self, case: Case) -> set[str]:
        """The outputs that a NaN in every float argument reaches."""
        arrays = [np.asarray(argument) for argument in case.arguments]
        if not any(map(is_float, arrays)):
            return set()
        with np.errstate(all="ignore"):
            arguments = [np.full_like(a, np.nan) if is_float(a) else a for a in arrays]
        try:
            with self._meter.limited(self._like_the_first):
                outputs = self._original.run(Case(arguments), 0).outputs
        except (ExecutionError, OutOfWork):
            return set()
        return {label for label, output in outputs.items() if (output != output).any()}
