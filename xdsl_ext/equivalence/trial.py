"""How another version of a function compares with the original on one set of inputs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
from xdsl.dialects.builtin import IntegerAttr

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.constants import number_elided
from xdsl_ext.calling.dtypes import MEMREFS, TENSORS
from xdsl_ext.calling.signature import Signature
from xdsl_ext.dialects.bufferization import WRITABLE
from xdsl_ext.equivalence.baseline import Baseline, Outcome, spell_difference
from xdsl_ext.equivalence.comparison import Tolerance, equal
from xdsl_ext.equivalence.functions import Entry, functions
from xdsl_ext.equivalence.native import NativeVersion
from xdsl_ext.equivalence.observation import Case, Observation, Version, copied
from xdsl_ext.equivalence.work import NUMPY_LIMIT, Meter, OutOfWork
from xdsl_ext.execution import ExecutionError, Options, RaceError, UnsupportedError

_EVENTS = "prints and calls"
"""The label of their order, which is compared as if it were an output."""


class Rejected(Exception):
    """The other version does not take the arguments, which says nothing about what it computes."""


@dataclass(frozen=True)
class Comparison:
    outcomes: Mapping[str, Outcome] = field(default_factory=dict[str, Outcome])
    """By label."""
    failure: str | None = None
    """How the other version fails, if it has no outputs."""

    @property
    def difference(self) -> str | None:
        """The first, if there is any."""
        differences = (outcome.difference for outcome in self.outcomes.values())
        return self.failure or next(filter(None, differences), None)


class Trial:
    def __init__(self, baseline: Baseline, other: Version):
        """Runs `other`. Raises `Rejected` or `UnsupportedError` if it cannot be run."""
        self._baseline, self._other = baseline, other
        self._failure: str | None = None
        # A tensor is a value, so the buffer that takes its place overlaps nothing.
        arguments = list(baseline.case.arguments)
        for old, new in zip(baseline.original.entry.op.args, other.entry.op.args):
            if isinstance(old.type, TENSORS) and isinstance(new.type, MEMREFS):
                arguments[old.index] = np.array(arguments[old.index])
        self._case = replace(baseline.case, arguments=arguments)
        try:
            self._seen = other.run(self._case, baseline.other_fill)
        except RaceError as race:
            self._failure = f"parallel iterations now race:\n{race}"
        except UnsupportedError:
            raise
        except ExecutionError as failure:
            if self._is_rejected():
                raise Rejected(failure) from None
            self._failure = f"it now fails:\n{failure}"

    def _is_rejected(self) -> bool:
        other, arguments = self._other, self._case.arguments
        try:
            Signature(other.entry.op, views=True).bind(copied(arguments))
        except ExecutionError:
            return True
        if other.survey.assumes_distinct_buffers:  # which a callee may be the one to check
            with suppress(ExecutionError):
                apart = [np.array(a) if np.ndim(a) else a for a in arguments]
                other.run(replace(self._case, arguments=apart), self._baseline.other_fill)
                return True
        return False

    def compare(self) -> Comparison:
        if self._failure:
            return Comparison(failure=self._failure)
        before, after = self._baseline.seen, self._seen
        outcomes: dict[str, Outcome] = {}
        if before.events or after.events:
            difference = _first_other_event(before, after)
            outcomes[_EVENTS] = Outcome(difference, np.arange(len(after.events)))
        with np.errstate(all="ignore"):
            for label in before.outputs | after.outputs:
                if outcome := self._outcome(label):
                    outcomes[label] = outcome
        return Comparison(outcomes)

    def _outcome(self, label: str) -> Outcome | None:
        """None for what only one version has, and need not be in both."""
        baseline = self._baseline
        before, after = baseline.seen.outputs.get(label), self._seen.outputs.get(label)
        if before is None:
            return self._new_output(label)
        if after is None:
            is_idle = label in baseline.seen.initial and not baseline.computed(label, before).size
            may_go = is_idle and label not in baseline.original.survey.public_globals
            return None if may_go else Outcome(f"{label} is gone")
        outcome = baseline.outcome(label, before, after)
        if outcome.difference and (wrong := self._uninitialised(label, before, after)).any():
            now = "now depends on uninitialised memory"
            return Outcome(spell_difference(label, before, after, wrong, now))
        return outcome

    def _new_output(self, label: str) -> Outcome | None:
        if label.startswith("global"):
            return None
        if label not in self._seen.initial:
            return Outcome(f"{label} is new")
        position = int(label.removeprefix("argument "))
        if any(_is_writable(v.entry, position) for v in (self._baseline.original, self._other)):
            return None
        before, after = self._seen.initial[label], self._seen.outputs[label]
        if (wrong := ~equal(before, after)).any():
            found = spell_difference(label, before, after, wrong)
            return Outcome(f"{found}, but it was a tensor and is not marked `{WRITABLE}`")
        return None

    def _uninitialised(self, label: str, before: Array, after: Array) -> Array:
        """The elements that the original defines and the other version does not."""
        with suppress(ExecutionError):
            again = self._other.run(self._case, self._baseline.fill).outputs.get(label)
            if again is not None and again.shape == after.shape == before.shape:
                return np.asarray(self._baseline.defined[label] & ~equal(after, again))
        return np.zeros((), np.bool_)


def _is_writable(entry: Entry, position: int) -> bool:
    marks = entry.op.arg_attrs.data[position].data if entry.op.arg_attrs else {}
    mark = marks.get(WRITABLE)
    return mark is not None and not (isinstance(mark, IntegerAttr) and not mark.value.data)


def _first_other_event(before: Observation, after: Observation) -> str | None:
    for n, (old, new) in enumerate(zip_longest(before.events, after.events, fillvalue="returns")):
        if old != new:
            when = f"after {n:,} of its {_EVENTS}" if n else "first"
            return f"{when} the original {old}, but the other version {new}"
    if unordered := after.in_parallel - before.in_parallel:
        return f"it now {min(unordered)} from a parallel loop, in no fixed order"
    return None


class Expectation:
    """Compares the outputs of a function, from any engine, up to rounding."""

    def __init__(self, entry: Entry, arguments: Sequence[Any]) -> None:
        self._entry, self._case = entry, Case(arguments)

    @cached_property
    def _baseline(self) -> Baseline:
        module, meter = self._entry.module.clone(), Meter()
        number_elided(module)
        entry = functions(module)[self._entry.op.sym_name.data]
        options = Options(stand_ins=True, spend=meter.spend)
        try:
            with meter.limited(NUMPY_LIMIT):
                return Baseline(Version(entry, options), self._case, Tolerance())
        except (ExecutionError, OutOfWork):
            return Baseline(NativeVersion(entry, options), self._case, Tolerance())

    def disagreement(
        self, actual: Mapping[str, Array], expected: Mapping[str, Array] | None = None
    ) -> str | None:
        """How the outputs differ from others, or else from those of the function as written."""
        expected = self._baseline.seen.outputs if expected is None else expected
        if gone := expected.keys() - actual.keys():
            return f"{min(gone)} is gone"
        pairs = {label: (np.asarray(a), np.asarray(actual[label])) for label, a in expected.items()}
        if all(a.shape == b.shape and a.tobytes() == b.tobytes() for a, b in pairs.values()):
            return None
        with np.errstate(all="ignore"):
            outcomes = {key: self._baseline.outcome(key, *pair) for key, pair in pairs.items()}
        return Comparison(outcomes).difference
