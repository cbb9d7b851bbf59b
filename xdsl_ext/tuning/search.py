"""Which choices to try next. The trials are in an Optuna study, which may have other searchers.

A candidate costs up to seconds, and most random ones are far worse than the first options, which
a cost model prefers. So the search changes one choice of the best at a time, and only when none
such is left lets Optuna's TPE propose. No trial is repeated, and a small space comes to an end.
"""

import random
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, cast

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import TPESampler
from optuna.trial import FrozenTrial, TrialState
from xdsl.dialects.builtin import UNKNOWN_LOC

from xdsl_ext.diagnostics import DiagnosticError, error

Choices: TypeAlias = Mapping[str, int]
"""The position of each chosen option. One that is not listed is the first."""

_NAME_LENGTH = 400
"""Optuna's databases allow a little more."""


def parameter(name: str, count: int) -> str:
    """Optuna wants the same options whenever a name recurs."""
    return f"{name[:_NAME_LENGTH]} (1 of {count})"


class Search:
    def __init__(self, name: str, storage: str | None, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        # Searchers that share a study should not all make the same moves.
        self._sampler = _Sampler(None if storage else seed)
        try:
            self._study = optuna.create_study(
                storage=storage, sampler=self._sampler, study_name=name, load_if_exists=True
            )
        except Exception as failure:  # Of SQLAlchemy or a driver. The URL may hold a password.
            reason = str(failure.__cause__ or failure).partition("\n")[0]
            raise DiagnosticError(error(UNKNOWN_LOC, f"cannot use the storage: {reason}")) from None

    def ranking(self) -> list[FrozenTrial]:
        """The trials that have a time, from the fastest."""
        trials = self._study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        return sorted(trials, key=lambda trial: trial.values[0])

    def ask(self) -> optuna.Trial | None:
        """None once everything has been tried."""
        states = TrialState.COMPLETE, TrialState.PRUNED
        tried = self._sampler.tried = self._study.get_trials(deepcopy=False, states=states)
        if _is_exhausted({}, tried):
            return None
        self._sampler.plan = self._neighbour((self.ranking() or tried)[0], tried) if tried else {}
        return self._study.ask()

    def tell(self, trial: optuna.Trial, ratio: float | None) -> None:
        """None for a candidate that fails."""
        self._study.tell(trial, ratio, TrialState.PRUNED if ratio is None else TrialState.COMPLETE)

    def abandon(self, trial: optuna.Trial) -> None:
        """Its candidate may be tried again."""
        self._study.tell(trial, state=TrialState.FAIL, skip_if_finished=True)

    def _neighbour(self, best: FrozenTrial, tried: Sequence[FrozenTrial]) -> Choices | None:
        """Earlier options first."""
        moves = [(n, name) for name, kind in best.distributions.items() for n in _options(kind)]
        self._sampler.random.shuffle(moves)
        for option, name in sorted(moves, key=lambda move: move[0]):
            plan = {**best.params, name: option}
            if not any(all(plan.get(k, 0) == n for k, n in t.params.items()) for t in tried):
                return plan
        return None


class _Sampler(TPESampler):
    """Follows the plan if there is one, and steers clear of what has been tried."""

    def __init__(self, seed: int | None) -> None:
        super().__init__(n_startup_trials=0, multivariate=False, seed=seed)
        self.random = random.Random(seed)
        self.plan: Choices | None = None
        self.tried: Sequence[FrozenTrial] = ()

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        if self.plan is not None:
            return self.plan.get(param_name, 0)
        wish = super().sample_independent(study, trial, param_name, param_distribution)
        options = _options(param_distribution)
        left = [
            n for n in options if not _is_exhausted({**trial.params, param_name: n}, self.tried)
        ]
        return wish if wish in left or not left else self.random.choice(left)


def _options(distribution: BaseDistribution) -> range:
    return range(len(cast(CategoricalDistribution, distribution).choices))


def _is_exhausted(made: Choices, trials: Sequence[FrozenTrial]) -> bool:
    """Whether every candidate that starts with these choices is among the trials."""
    pending = [(made, trials)]
    while pending:
        made, trials = pending.pop()
        trials = [t for t in trials if all(t.params.get(k, n) == n for k, n in made.items())]
        if any(trial.params.keys() <= made.keys() for trial in trials):
            continue
        # Those that start alike are all asked the same thing next.
        asked = (k for t in trials[:1] for k in t.params if k not in made)
        name = next((k for k in asked if all(k in trial.params for trial in trials)), None)
        if name is None:
            return False
        pending += (({**made, name: n}, trials) for n in _options(trials[0].distributions[name]))
    return True
