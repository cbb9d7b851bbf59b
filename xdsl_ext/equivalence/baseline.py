"""What the original function gives for one set of inputs, and what else it might have given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from xdsl_ext.calling.arrays import Array, spell_shape
from xdsl_ext.equivalence.comparison import (
    Tolerance,
    distance,
    equal,
    first_position,
    is_float,
    same_bits,
    widened,
)
from xdsl_ext.equivalence.observation import Case, Observation, Outputs, Version
from xdsl_ext.execution import ExecutionError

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


class Baseline:
    """Runs the original once, and again only if a comparison needs to know more about it.

    Raises `ExecutionError` if the original fails. In a `lenient` trial, in which arithmetic may
    overflow, a NaN and an infinity agree: the order of the operations decides between them.
    """

    def __init__(
        self,
        original: Version,
        case: Case,
        tolerance: Tolerance,
        number: int = 0,
        lenient: bool = False,
    ):
        self.case, self.original, self._tolerance = case, original, tolerance
        self.fill, self.other_fill = _FILL_PAIRS[number % len(_FILL_PAIRS)]
        self._lenient = lenient
        self.seen = original.run(case, self.fill)
        outputs = self.seen.outputs
        self.defined = {label: np.ones(a.shape, np.bool_) for label, a in outputs.items()}
        self._fills_left = sorted(set(_FILLS) - {self.fill}, key=lambda f: f != self.other_fill)
        self._samples = 0
        self._moved: dict[str, Array] = {}
        """For floats, the furthest that a perturbed run has moved each element."""
        self._alternatives: dict[str, list[Array]] = {}
        """For integers, what perturbed runs gave instead."""

    @property
    def computes(self) -> bool:
        """Whether the original shows anything but NaN and its inputs."""
        values = (self.computed(label, a) for label, a in self.seen.outputs.items())
        return bool(self.seen.events) or any((each == each).any() for each in values)

    def outcome(self, label: str, before: Array, after: Array) -> Outcome:
        """For two values of an output."""
        if (before.shape, before.dtype) != (after.shape, after.dtype):
            return Outcome(f"{label} was {_spell_type(before)}, is now {_spell_type(after)}")
        changed = ~same_bits(before, after)
        if changed.any():
            self._find_undefined(1)
        unequal = changed & ~equal(before, after) if changed.any() else changed
        if self._lenient and is_float(before):
            unequal = unequal & (np.isfinite(before) | np.isfinite(after))
        while (wrong := self._unexplained(label, before, after, unequal)).any():
            if not self._sample(self._is_gross(label, before, after, wrong)):
                self._find_undefined(len(_FILLS) - 1)
                if (wrong := wrong & self.defined[label]).any():
                    return Outcome(spell_difference(label, before, after, wrong))
        defined, initial = self.defined[label], self.seen.initial.get(label)
        apart = unequal & defined
        return Outcome(
            computed=self.computed(label, before),
            is_written=bool(before.size if initial is None else not equal(before, initial).all()),
            has_same_bits=not (changed & defined).any(),
            is_rough=self._is_rough(before[apart], after[apart], before.size),
        )

    def _unexplained(self, label: str, before: Array, after: Array, unequal: Array) -> Array:
        wrong = np.asarray(unequal & self.defined[label])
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
        if label not in self._moved or before.itemsize < 4 or self.original.survey.has_jumps:
            return False
        gap, furthest = distance(before[wrong], after[wrong]), self._moved[label].max()
        return bool((np.isfinite(gap) & (gap > _GROSS * furthest)).any())

    def _is_rough(self, before: Array, after: Array, size: int) -> bool:
        """Of the elements that are not equal, among `size`."""
        if not (before.size and is_float(before) and self._tolerance.is_default):
            return False
        far = np.count_nonzero(distance(before, after) > _ROUGH * np.abs(widened(before)))
        return int(far) > max(before.size / 2, size / 8)

    def computed(self, label: str, values: Array) -> Array:
        initial, defined = self.seen.initial.get(label), self.defined[label]
        return values[defined if initial is None else defined & ~equal(values, initial)]

    def _find_undefined(self, runs: int) -> None:
        """Run the original with other bytes in uninitialised memory, until it has so many times."""
        while len(_FILLS) - 1 - len(self._fills_left) < runs:
            run = partial(self.original.run, self.case, self._fills_left.pop(0))
            for label, output in self._outputs_of(run).items():
                self.defined[label] &= equal(self.seen.outputs[label], output)

    def _sample(self, is_gross: bool) -> bool:
        """Make one more perturbed run, unless there have been enough."""
        enough = _FEW_SAMPLES if is_gross else _MAX_SAMPLES
        if self._samples >= enough or not self.original.rounds_floats():
            return False
        self._samples += 1
        run = partial(self.original.run_perturbed, self.case, self.fill, self._samples)
        for label, output in self._outputs_of(run).items():
            before = self.seen.outputs[label]
            if is_float(before):
                self._moved[label] = np.maximum(self._moved.get(label, 0), distance(before, output))
            elif (output != before).any():
                self._alternatives.setdefault(label, []).append(output)
        return True

    def _outputs_of(self, run: Callable[[], Observation]) -> Outputs:
        """Those of a variation of the original that can be compared with its own."""
        try:
            outputs = run().outputs
        except ExecutionError:
            return {}
        shapes = {label: output.shape for label, output in self.seen.outputs.items()}
        return {label: a for label, a in outputs.items() if a.shape == shapes.get(label)}


def spell_difference(label: str, before: Array, after: Array, wrong: Array, now: str = "") -> str:
    at = first_position(wrong)
    element = f"{label} at {list(at)}" if at else label
    share = f" ({np.count_nonzero(wrong):,} of {wrong.size:,} elements)" if at else ""
    return f"{element} was {before[at]!s}, {now or f'is now {after[at]!s}'}{share}"


def _spell_type(array: Array) -> str:
    return f"{array.dtype} of shape {spell_shape(array.shape)}"
