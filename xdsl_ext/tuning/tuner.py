"""The search for the fastest schedule that keeps the values.

A candidate's score is its time over that of the automatic schedule, taken in turns. That cancels
most of the machine's noise, and lets the scores of several machines be compared.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from time import monotonic

import numpy as np
from optuna import Trial

from xdsl_ext.driver.reading import read_text
from xdsl_ext.tuning.candidates import Candidates, Job, Reference
from xdsl_ext.tuning.search import Choices, Search, parameter
from xdsl_ext.tuning.worker import Failure, OutOfTime, Worker

MARGIN = 0.98
"""A candidate wins only if it takes less than this share of the best time, twice."""

_SECONDS, _ROUNDS = 0.05, 9
"""A candidate is timed for one round of so many seconds, and for more before it wins."""
_LEAST_LIMIT, _LIMIT_FACTOR, _TIMED_CALLS = 10.0, 5, 6
_CHANGED = "changed"
"""The attribute of a trial that spells out its options."""


@dataclass(frozen=True)
class Result:
    script: str
    ratio: float = 1.0
    """Its time over that of the automatic schedule."""
    changed: Mapping[str, str] | None = None
    """Each choice that is not the first option. None for the automatic schedule itself."""


@dataclass
class Tuner:
    job: Job
    budget: float
    time_limit: float | None
    storage: str | None
    seed: int
    show: Callable[[str], None]

    best: Result | None = None
    """It has been checked, and timed here."""
    count: int = 0
    """Of the candidates that have been judged here."""
    failures: list[str] = field(default_factory=list[str])
    is_exhausted: bool = False
    closest: tuple[float, Mapping[str, str]] | None = None
    """The lowest score in the study, whether or not it has won, and its changed choices."""

    def run(self) -> None:
        """Raises `Failure` if the automatic schedule fails."""
        self._end = monotonic() + self.budget
        self._ratios: dict[str, float | None] = {}
        """By script, since other choices may lead to the same one."""
        self._worker = Worker(self.job, self._show)
        try:
            self._reference = self._start()
            search = Search(self._name(), self.storage, self.seed)
            try:
                self._search(search)
            finally:
                scores = ((t.values[0], t.user_attrs.get(_CHANGED, {})) for t in search.ranking())
                self.closest = next(scores, None)
        finally:
            self._worker.close()

    def _show(self) -> None:
        status = self.best and f"{self.count} tried, the best takes {self.best.ratio:.2f}"
        self.show(status or "compiling and checking the automatic schedule")

    def _start(self) -> Reference:
        start, reference = monotonic(), self._worker.call(Candidates.start, None)
        spent = monotonic() - start + _TIMED_CALLS * reference.first_call
        self._limit = self.time_limit or max(_LIMIT_FACTOR * spent, _LEAST_LIMIT)
        if wrong := self._worker.call(Candidates.disagreement):
            raise Failure(f"error: the automatic schedule changes the values: {wrong}")
        self.best, self._ratios[reference.script] = Result(reference.script), 1.0
        return reference

    def _name(self) -> str:
        """Processors for which the automatic schedule is the same share a study."""
        job = self.job
        inputs = [np.shape(each) if np.ndim(each) else str(each) for each in job.arguments]
        written = job.schedule and read_text(job.schedule)
        problem = job.fingerprint, job.entry, inputs, job.threads, written, self._reference.script
        return f"{job.entry[:64]}-{sha256(ascii(problem).encode()).hexdigest()[:16]}"

    def _search(self, search: Search) -> None:
        """What earlier searches and other machines have found must win here too."""
        judged: set[int] = set()
        while self.best and monotonic() < self._end:
            rivals = (t for t in search.ranking() if t.number not in judged)
            if (rival := next(rivals, None)) and rival.values[0] < self.best.ratio * MARGIN:
                judged.add(rival.number)
                self._judge(_following(rival.params))
                continue
            if (trial := search.ask()) is None:
                self.is_exhausted = True
                return
            judged.add(trial.number)
            try:
                ratio = self._judge(_suggesting(trial))
                if ratio is not None or monotonic() < self._end:
                    trial.set_user_attr(_CHANGED, self._changed)
                    search.tell(trial, ratio)
            finally:
                search.abandon(trial)

    def _judge(self, choose: Callable[[str, int], int]) -> float | None:
        """None if the candidate fails, or the budget ends first."""
        self._changed: Mapping[str, str] = {}
        try:
            if not self._worker.is_alive:
                self._worker = Worker(self.job, self._show)
                self._worker.deadline = self._end
                self._worker.call(Candidates.start, self._reference)
            self._worker.choose = choose
            self._worker.deadline = min(monotonic() + self._limit, self._end)
            script, self._changed = self._worker.call(Candidates.schedule)
            if script not in self._ratios:
                self._ratios[script] = None
                self._ratios[script] = self._measure(script, self._changed)
            self.count += 1
            return self._ratios[script]
        except Failure as failure:
            if not (isinstance(failure, OutOfTime) and monotonic() >= self._end):
                self.count += 1
                self.failures.append(str(failure))
            return None

    def _measure(self, script: str, changed: Mapping[str, str]) -> float:
        assert self.best is not None
        worker, bar = self._worker, self.best.ratio * MARGIN
        if (ratio := worker.call(Candidates.try_out, _SECONDS)) >= bar:
            return ratio
        worker.deadline = float("inf")  # It does not hang, and is worth a late end.
        if (ratio := worker.call(Candidates.ratio, _SECONDS, _ROUNDS)) < bar:
            if wrong := worker.call(Candidates.disagreement):
                raise Failure(f"error: it changes the values: {wrong}")
            self.best = Result(script, ratio, changed)
        return ratio


def _following(choices: Choices) -> Callable[[str, int], int]:
    return lambda name, count: int(choices.get(parameter(name, count), 0))


def _suggesting(trial: Trial) -> Callable[[str, int], int]:
    return lambda name, count: trial.suggest_categorical(parameter(name, count), range(count))
