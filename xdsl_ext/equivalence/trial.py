"""One set of inputs, what the original function makes of them, and how another version compares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
from xdsl.dialects.builtin import IntegerAttr

from xdsl_ext.calling.arrays import Array, spell_shape
from xdsl_ext.calling.constants import number_elided
from xdsl_ext.calling.dtypes import TENSORS
from xdsl_ext.calling.signature import Signature
from xdsl_ext.equivalence.comparison import (
    Tolerance,
    distance,
    equal,
    first_position,
    is_float,
    same_bits,
    widened,
)
from xdsl_ext.equivalence.functions import Entry, functions
from xdsl_ext.equivalence.observation import Case, Observation, Version, copied
from xdsl_ext.equivalence.rounding import Perturbation
from xdsl_ext.equivalence.survey import Survey
from xdsl_ext.equivalence.work import Meter, OutOfWork
from xdsl_ext.execution import ExecutionError, Options, RaceError, UnsupportedError

EVENTS = "prints and calls"
"""The label of their order, which is compared as if it were an output."""

# Bytes for uninitialised memory. As floats they are a huge number of either sign, NaN and zero.
_FILLS = (0x4B, 0xCA, 0xFF, 0x00)
# Those of the original and of the other version, by round. What both give alike is defined.
_FILL_PAIRS = ((0x4B, 0xCA), (0xCA, 0x4B), (0x4B, 0xFF))

_MAX_SAMPLES = 24
"""A sample falls on the other side of a near tie only every second time."""
_FEW_SAMPLES = 5
"""Enough to tell that rounding does not explain a gross difference."""
_MANY_ELEMENTS, _GROSS = 64, 100
_ROUGH = 1 / 32
"""Elements that are further apart than this share of their size are no evidence of agreement."""

_WRITABLE = "bufferization.writable"


@dataclass(frozen=True)
class Outcome:
    """How one output compares in one trial."""

    difference: str | None = None
    computed: Array | None = None
    """The original's elements that are defined and not simply what was passed in."""
    is_written: bool = True
    has_same_bits: bool = True
    is_rough: bool = False
    """Whether it agrees only because rounding can change it by much."""


class Rejected(Exception):
    """The other version does not take the arguments, which says nothing about what it computes."""


class Original(Version):
    """The version that says what is right, and how far rounding may move it."""

    @cached_property
    def perturbed(self) -> tuple[Version, Perturbation]:
        module = self.entry.module.clone()
        entry = functions(module)[self.entry.op.sym_name.data]
        perturbation = Perturbation(Survey(module).ops)
        return Version(entry, self.options), perturbation


class Trial:
    """Runs the original once, and again only if a comparison needs to know more about it.

    Raises `ExecutionError` if the original fails. In a `lenient` trial, in which arithmetic may
    overflow, a NaN and an infinity agree: the order of the operations decides between them.
    """

    def __init__(
        self,
        original: Original,
        case: Case,
        tolerance: Tolerance,
        number: int = 0,
        lenient: bool = False,
    ):
        self.case, self._original, self._tolerance = case, original, tolerance
        self._fill, self._other_fill = _FILL_PAIRS[number % len(_FILL_PAIRS)]
        self._lenient = lenient
        self.seen = original.run(case, self._fill)
        outputs = self.seen.outputs
        self._defined = {label: np.ones(a.shape, np.bool_) for label, a in outputs.items()}
        self._fills_left = sorted(set(_FILLS) - {self._fill}, key=lambda f: f != self._other_fill)
        self._samples = 0
        self._moved: dict[str, Array] = {}
        """For floats, the furthest that a perturbed run has moved each element."""
        self._alternatives: dict[str, list[Array]] = {}
        """For integers, what perturbed runs gave instead."""

    @property
    def computes(self) -> bool:
        """Whether the original shows anything but NaN and its inputs."""
        values = (self._computed(label, a) for label, a in self.seen.outputs.items())
        return bool(self.seen.events) or any((each == each).any() for each in values)

    def compare(self, other: Version) -> dict[str, Outcome] | str:
        """By label, or else how `other` fails. Raises if it cannot be run on these inputs."""
        try:
            seen = other.run(self._case_for(other), self._other_fill)
        except RaceError as race:
            return f"parallel iterations now race:\n{race}"
        except UnsupportedError:
            raise
        except ExecutionError as failure:
            if self._rejects(other):
                raise Rejected(failure) from None
            return f"it now fails:\n{failure}"
        outcomes: dict[str, Outcome] = {}
        if self.seen.events or seen.events:
            difference = _first_other_event(self.seen, seen)
            outcomes[EVENTS] = Outcome(difference, np.arange(len(seen.events)))
        with np.errstate(all="ignore"):
            for label in self.seen.outputs | seen.outputs:
                if outcome := self._outcome(label, seen, other):
                    outcomes[label] = outcome
        return outcomes

    def _case_for(self, other: Version) -> Case:
        """A tensor is a value, so the buffer that takes its place overlaps nothing."""
        pairs = zip_longest(self._original.entry.op.args, other.entry.op.args, self.case.arguments)
        arguments = [
            copied([value])[0] if old and new and _is_bufferized(old.type, new.type) else value
            for old, new, value in pairs
        ]
        return replace(self.case, arguments=arguments[: len(self.case.arguments)])

    def _rejects(self, other: Version) -> bool:
        arguments = copied(self._case_for(other).arguments)
        try:
            Signature(other.entry.op, views=True).bind(arguments)
        except ExecutionError:
            return True
        if not other.survey.assumes_distinct_buffers:
            return False
        try:  # The assumption may be checked further in.
            apart = [copied([np.array(a)])[0] if np.ndim(a) else a for a in arguments]
            other.run(replace(self.case, arguments=apart), self._other_fill)
        except ExecutionError:
            return False
        return True

    def _outcome(self, label: str, seen: Observation, other: Version) -> Outcome | None:
        before, after = self.seen.outputs.get(label), seen.outputs.get(label)
        if before is None:
            return self._new_output(label, seen, other)
        if after is None:
            is_unchanged = label in self.seen.initial and not self._computed(label, before).size
            may_go = is_unchanged and label not in self._original.survey.public_globals
            return None if may_go else Outcome(f"{label} is gone")
        if (before.shape, before.dtype) != (after.shape, after.dtype):
            return Outcome(f"{label} was {_spell_type(before)}, is now {_spell_type(after)}")
        outcome = self.outcome(label, before, after)
        if outcome.difference and self._depends_on_fill(label, other, after):
            return Outcome(f"{label} now depends on uninitialised memory")
        return outcome

    def _new_output(self, label: str, seen: Observation, other: Version) -> Outcome | None:
        if label.startswith("global"):
            return None
        if label not in self.seen.initial:
            return Outcome(f"{label} is new")
        position = int(label.removeprefix("argument "))
        if any(_is_writable(version.entry, position) for version in (self._original, other)):
            return None
        before, after = self.seen.initial[label], seen.outputs[label]
        if (wrong := ~equal(before, after)).any():
            found = _spell_difference(label, before, after, wrong)
            return Outcome(f"{found}, but it was a tensor and is not marked `{_WRITABLE}`")
        return None

    def outcome(self, label: str, before: Array, after: Array) -> Outcome:
        """For two values of an output, of one type."""
        changed = ~same_bits(before, after)
        if changed.any():
            self._find_undefined(1)
        unequal = changed & ~equal(before, after) if changed.any() else changed
        if self._lenient and is_float(before):
            unequal = unequal & (np.isfinite(before) | np.isfinite(after))
        while (wrong := self._unexplained(label, before, after, unequal)).any():
            if not self._sample(self._is_gross(label, before, after, wrong)):
                self._find_undefined(len(_FILLS) - 1)
                if (wrong := wrong & self._defined[label]).any():
                    return Outcome(_spell_difference(label, before, after, wrong))
        defined, initial = self._defined[label], self.seen.initial.get(label)
        return Outcome(
            computed=self._computed(label, before),
            is_written=bool(before.size if initial is None else not equal(before, initial).all()),
            has_same_bits=not (changed & defined).any(),
            is_rough=self._is_rough(
                before[unequal & defined], after[unequal & defined], before.size
            ),
        )

    def _unexplained(self, label: str, before: Array, after: Array, unequal: Array) -> Array:
        wrong = np.asarray(unequal & self._defined[label])
        if not wrong.any():
            return wrong
        if is_float(before):
            bound = self._tolerance.bound(before, self._moved.get(label))
            return np.asarray(wrong & ~(distance(before, after) <= bound))
        for alternative in self._alternatives.get(label, ()):
            wrong = np.asarray(wrong & (after != alternative))
        return wrong

    def _is_gross(self, label: str, before: Array, after: Array, wrong: Array) -> bool:
        """Whether neither a near tie nor unlucky samples could account for the difference."""
        if np.count_nonzero(wrong) > max(_MANY_ELEMENTS, wrong.size // 4):
            return True
        if label not in self._moved or before.itemsize < 4 or self._original.survey.has_jumps:
            return False
        gap, furthest = distance(before[wrong], after[wrong]), self._moved[label].max()
        return bool((np.isfinite(gap) & (gap > _GROSS * furthest)).any())

    def _is_rough(self, before: Array, after: Array, size: int) -> bool:
        """Of the elements that are not equal, among `size`."""
        if not (before.size and is_float(before) and self._tolerance.is_default):
            return False
        far = np.count_nonzero(distance(before, after) > _ROUGH * np.abs(widened(before)))
        return far > max(before.size / 2, size / 8)

    def _computed(self, label: str, values: Array) -> Array:
        initial, defined = self.seen.initial.get(label), self._defined[label]
        return values[defined if initial is None else defined & ~equal(values, initial)]

    def _find_undefined(self, runs: int) -> None:
        """Run the original with other bytes in uninitialised memory, until it has so many times."""
        while len(_FILLS) - 1 - len(self._fills_left) < runs:
            outputs = self._outputs_of(self._original, self._fills_left.pop(0))
            for label, output in outputs.items():
                self._defined[label] &= equal(self.seen.outputs[label], output)

    def _sample(self, is_gross: bool) -> bool:
        """Make one more perturbed run, unless there have been enough."""
        version, perturbation = self._original.perturbed
        if not perturbation or self._samples >= (_FEW_SAMPLES if is_gross else _MAX_SAMPLES):
            return False
        self._samples += 1
        perturbation.reseed(self._samples)
        for label, output in self._outputs_of(version, self._fill).items():
            before = self.seen.outputs[label]
            if is_float(before):
                self._moved[label] = np.maximum(self._moved.get(label, 0), distance(before, output))
            elif (output != before).any():
                self._alternatives.setdefault(label, []).append(output)
        return True

    def _outputs_of(self, version: Version, fill: int) -> dict[str, Array]:
        """Those of a variation of the original that can be compared with its own."""
        try:
            outputs = version.run(self.case, fill).outputs
        except ExecutionError:
            return {}
        shapes = {label: output.shape for label, output in self.seen.outputs.items()}
        return {label: a for label, a in outputs.items() if a.shape == shapes.get(label)}

    def _depends_on_fill(self, label: str, other: Version, after: Array) -> bool:
        try:
            again = other.run(self._case_for(other), self._fill).outputs.get(label)
        except ExecutionError:
            return False
        if again is None or again.shape != after.shape:
            return False
        return bool((self._defined[label] & ~equal(after, again)).any())


def _is_bufferized(old: Any, new: Any) -> bool:
    return isinstance(old, TENSORS) and not isinstance(new, TENSORS)


def _is_writable(entry: Entry, position: int) -> bool:
    marks = entry.op.arg_attrs.data[position].data if entry.op.arg_attrs else {}
    mark = marks.get(_WRITABLE)
    return mark is not None and not (isinstance(mark, IntegerAttr) and not mark.value.data)


def _first_other_event(before: Observation, after: Observation) -> str | None:
    for n, (old, new) in enumerate(zip_longest(before.events, after.events, fillvalue="returns")):
        if old != new:
            when = f"after {n:,} of its {EVENTS}" if n else "first"
            return f"{when} the original {old}, but the other version {new}"
    if unordered := after.in_parallel - before.in_parallel:
        return f"it now {min(unordered)} from a parallel loop, in no fixed order"
    return None


def _spell_difference(label: str, before: Array, after: Array, wrong: Array) -> str:
    at = first_position(wrong)
    element = f"{label} at {list(at)}" if at else label
    share = f" ({np.count_nonzero(wrong):,} of {wrong.size:,} elements)" if at else ""
    return f"{element} was {before[at]!s}, is now {after[at]!s}{share}"


def _spell_type(array: Array) -> str:
    return f"{array.dtype} of shape {spell_shape(array.shape)}"


_REFERENCE_WORK = 3e7
_FALLBACK_RTOL = 1024
"""In units of epsilon, for a program that takes the NumPy engine too long."""


def disagreement(
    entry: Entry,
    arguments: Sequence[Any],
    expected: Mapping[str, Array],
    actual: Mapping[str, Array],
) -> str | None:
    """How two sets of outputs of `entry`, from any engine, differ by more than rounding, if so."""
    pairs: dict[str, tuple[Array, Array]] = {}
    for label in expected:
        if label not in actual:
            return f"{label} is gone"
        before, after = np.asarray(expected[label]), np.asarray(actual[label])
        if (before.shape, before.dtype) != (after.shape, after.dtype):
            return f"{label} was {_spell_type(before)}, is now {_spell_type(after)}"
        if not equal(before, after).all():
            pairs[label] = before, after
    if not pairs:
        return None
    module, meter = entry.module.clone(), Meter()
    number_elided(module)
    options = Options(stand_ins=True, spend=meter.spend)
    original = Original(functions(module)[entry.op.sym_name.data], options)
    with np.errstate(all="ignore"):
        try:
            with meter.limited(_REFERENCE_WORK):
                trial = Trial(original, Case(arguments), Tolerance())
                found = [trial.outcome(label, *pair).difference for label, pair in pairs.items()]
        except (ExecutionError, OutOfWork):
            found = [_normwise_difference(label, *pair) for label, pair in pairs.items()]
    return next(filter(None, found), None)


def _normwise_difference(label: str, before: Array, after: Array) -> str | None:
    wrong = ~equal(before, after)
    if is_float(before) and before.itemsize >= 4:
        tolerance = Tolerance(_FALLBACK_RTOL * float(np.finfo(before.dtype).eps))
        wrong = distance(before, after) > tolerance.bound(before, np.full(before.shape, np.inf))
    return _spell_difference(label, before, after, np.asarray(wrong)) if wrong.any() else None
