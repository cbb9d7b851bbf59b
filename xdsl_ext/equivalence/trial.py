"""One set of inputs, what the original function makes of them, and how another version compares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from io import StringIO
from typing import Any

import numpy as np

from xdsl_ext.calling.arrays import Array, spell_shape
from xdsl_ext.equivalence.comparison import Tolerance, first_position, identical
from xdsl_ext.equivalence.functions import Entry
from xdsl_ext.equivalence.observation import Outputs, observe
from xdsl_ext.execution import ExecutionError, Options, RaceError, UnsupportedError

_PRINTED = "printed numbers"
_NUMBER = re.compile(r"(?<![\w.])-?(?:nan|inf|\d+\.?\d*(?:e[+-]?\d+)?)\b")


@dataclass(frozen=True)
class Trial:
    """
    Each version runs twice, with different bytes in uninitialised memory. An element that then
    changes is undefined: in the original it is left out, and in the other version it is a fault.
    """

    arguments: Sequence[Any]
    fills: tuple[int, int]
    options: Options

    def run(self, entry: Entry) -> tuple[Outputs, Outputs]:
        """The outputs, and for each a mask of the elements that are defined."""
        first, second = (self._observe(entry, fill) for fill in self.fills)
        return first, {
            label: identical(output, second[label])
            if output.shape == second[label].shape
            else np.zeros(output.shape, np.bool_)
            for label, output in first.items()
        }

    def _observe(self, entry: Entry, fill: int) -> Outputs:
        printed = StringIO()
        options = replace(self.options, fill=fill, output=printed, detect_races=True)
        outputs = observe(entry, self.arguments, options)
        return outputs | {_PRINTED: np.array(_NUMBER.findall(printed.getvalue()), np.float32)}


class Baseline:
    """What the original function computes in a trial. Raises `ExecutionError` if it cannot run."""

    def __init__(self, original: Entry, trial: Trial, tolerance: Tolerance) -> None:
        self.trial = trial
        self._type = original.op.function_type
        self._tolerance = tolerance
        self._outputs, self._defined = trial.run(original)

    @cached_property
    def computed(self) -> int:
        """How many output elements are evidence: defined, not NaN, and not simply an input."""
        inputs = {f"argument {n}": argument for n, argument in enumerate(self.trial.arguments)}
        counts = (
            np.count_nonzero(
                self._defined[label] & (out == out) & (out != inputs.get(label, np.nan))
            )
            for label, out in self._outputs.items()
        )
        return int(sum(counts))

    def difference(self, other: Entry) -> str | None:
        """The first way in which `other` differs. Raises `ExecutionError` if that is unknown."""
        try:
            outputs, defined = self.trial.run(other)
        except RaceError as race:
            return f"parallel iterations now write the same element:\n{race}"
        except ExecutionError as failure:
            if isinstance(failure, UnsupportedError) or other.op.function_type != self._type:
                raise
            return f"it now fails:\n{failure}"
        for label in self._outputs:
            if label in outputs:
                if found := self._difference_in(label, outputs[label], defined[label]):
                    return found
            elif not label.startswith("global"):  # an unused global may be dropped
                return f"{label} is gone"
        return None

    def _difference_in(self, label: str, after: Array, now_defined: Array) -> str | None:
        before, defined = self._outputs[label], self._defined[label]
        if (before.shape, before.dtype) != (after.shape, after.dtype):
            return f"{label} was {_spell_type(before)}, is now {_spell_type(after)}"
        if (wrong := defined & ~now_defined).any():
            now = "now depends on uninitialised memory"
        elif (wrong := defined & ~self._tolerance.agreeing(before, after, defined)).any():
            now = f"is now {after[first_position(wrong)]!s}"
        else:
            return None
        at = first_position(wrong)
        element = f"{label} at {list(at)}" if at else label
        share = f" ({np.count_nonzero(wrong):,} of {wrong.size:,} elements)" if at else ""
        return f"{element} was {before[at]!s}, {now}{share}"


def _spell_type(array: Array) -> str:
    return f"{array.dtype} of shape {spell_shape(array.shape)}"
