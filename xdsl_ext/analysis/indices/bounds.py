"""Bounds on index expressions, from the ranges of loops and the limits of sizes.

A proof replaces one atom at a time by its bounds, the most deeply derived first. It is
cheap and incomplete: False means "not shown".
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import SSAValue

from xdsl_ext.analysis.indices.algebra import Atom, Index, Node

STEPS = 8
"""How many atoms a proof may replace."""

MAX_COUNT = 1 << 48
"""More elements than memory can hold along one axis, and more iterations than a loop can run."""


class Interval(NamedTuple):
    least: int
    greatest: int

    @staticmethod
    def signed(width: int) -> "Interval":
        return Interval(-(1 << width - 1), (1 << width - 1) - 1)


INDEX, COUNT = Interval.signed(64), Interval(0, MAX_COUNT)


@dataclass(frozen=True)
class Range:
    """The values of an induction variable."""

    lower: Index
    upper: Index
    step: Index

    @property
    def trips(self) -> int | None:
        """How many values there are, if no run is needed to know it."""
        count = (self.upper - self.lower).ceildiv(self.step).static
        return None if count is None else max(count, 0)


class Prover(ABC):
    """It remembers what it has learnt of the IR, so it must not outlive a change."""

    def __init__(self) -> None:
        self._intervals: dict[Atom, Interval] = {}
        self._heights: dict[Atom, int] = {}
        self._proved: dict[tuple[Index, int], bool] = {}

    @abstractmethod
    def range_of(self, value: SSAValue) -> Range | None: ...

    @abstractmethod
    def limits(self, atom: Atom) -> Interval:
        """Those of a size, or of a value that is no induction variable."""

    def is_nonnegative(self, index: Index, steps: int = STEPS) -> bool:
        least, greatest = self.interval(index)
        if least >= 0 or greatest < 0 or not steps:
            return least >= 0
        if (index, steps) not in self._proved:
            self._proved[index, steps] = self._prove(index, steps)
        return self._proved[index, steps]

    def _prove(self, index: Index, steps: int) -> bool:
        atom = max(index.terms, key=lambda a: (self._height(a), _needs_all(a, index.terms[a])))
        factor = index.terms[atom]
        rest = index - Index.of(atom) * factor
        scale, bounds = self._bounds(atom, lower=factor > 0)
        bounds = bounds or [Index(self._interval(atom)[factor < 0])]
        # An integer is nonnegative as soon as its multiple by `scale` is above `-scale`.
        goals = (rest * scale + bound * factor + (scale - 1) for bound in bounds)
        holds = all if _needs_all(atom, factor) else any
        return holds(self.is_nonnegative(goal, steps - 1) for goal in goals)

    def fits(self, index: Index) -> bool:
        """Whether the exact value of an expression fits in an index."""
        return self.is_nonnegative(index - INDEX.least) and self.is_nonnegative(
            Index(INDEX.greatest) - index
        )

    def wrapped(self, index: Index) -> Index:
        """The value that sums and products on 64 bits give for an expression."""
        low_bits = index.low_bits()
        return low_bits if self.fits(low_bits) else Index.of(Node("wrap", (low_bits,)))

    def interval(self, index: Index) -> Interval:
        least = greatest = index.constant
        for atom, factor in index.terms.items():
            ends = self._interval(atom)
            least += factor * ends[factor < 0]
            greatest += factor * ends[factor > 0]
        return Interval(least, greatest)

    def _interval(self, atom: Atom) -> Interval:
        if atom not in self._intervals:
            if isinstance(atom, Node):
                self._intervals[atom] = _combined(atom, [*map(self.interval, atom.operands)])
            else:
                range = self.range_of(atom) if isinstance(atom, SSAValue) else None
                self._intervals[atom] = self._of_range(range) if range else self.limits(atom)
        return self._intervals[atom]

    def _of_range(self, range: Range) -> Interval:
        first, step = self.interval(range.lower), self.interval(range.step)
        last = min(self.interval(_last(range)).greatest, first.greatest + step.greatest * MAX_COUNT)
        return Interval(first.least, max(first.least, last))

    def _bounds(self, atom: Atom, lower: bool) -> tuple[int, Sequence[Index]]:
        """A scale, and lower or upper bounds on that multiple of the atom."""
        if isinstance(atom, SSAValue) and (range := self.range_of(atom)):
            return 1, [range.lower if lower else _last(range)]
        if not isinstance(atom, Node) or atom.kind == "wrap":
            return 1, []
        if atom.kind in ("min", "max"):
            return 1, atom.operands
        left, right = atom.operands
        if atom.kind == "mul":
            pairs = (left, right), (right, left)
            return 1, [bound for pair in pairs for bound in self._of_product(*pair, lower)]
        if atom.kind == "mod":
            return 1, [Index(0) if lower else right - 1]
        if (divisor := right.static) is None or divisor <= 0:
            return 1, [Index(0)] if lower and self.is_nonnegative(left) else []
        least = left if atom.kind == "ceildiv" else left - (divisor - 1)
        return divisor, [least if lower else least + (divisor - 1)]

    def _of_product(self, a: Index, b: Index, lower: bool) -> list[Index]:
        """What holds of the products that tiling makes: of a count or a number, and a size."""
        if lower:
            if (quotient := _quotient(a)) and quotient[1] == b:
                return [quotient[0]]
            return [Index(0)] if self.is_nonnegative(a) and self.is_nonnegative(b) else []
        range = self.range_of(a.atom) if isinstance(a.atom, SSAValue) else None
        if range is None or not self.is_nonnegative(a):
            return []
        if (quotient := _quotient(range.upper)) and quotient[1] == b:
            return [quotient[0] - 1]
        if (quotient := _quotient(b)) and quotient[1] == range.upper:
            return [quotient[0] + a] if self.is_nonnegative(quotient[0]) else []
        return []

    def _height(self, atom: Atom) -> int:
        """More than the height of any atom that this one's bounds mention."""
        if atom in self._heights:
            return self._heights[atom]
        if isinstance(atom, Node):
            parts = atom.operands
        elif isinstance(atom, SSAValue) and (range := self.range_of(atom)):
            parts = range.lower, range.upper
        else:
            return 0
        below = (self._height(inner) for part in parts for inner in part.terms)
        return self._heights.setdefault(atom, 1 + max(below, default=0))


def _last(range: Range) -> Index:
    """At least the last value."""
    trips = range.trips
    return range.upper - 1 if trips is None else range.lower + range.step * (trips - 1)


def _quotient(index: Index) -> Sequence[Index] | None:
    """The dividend and the divisor, if the index is a quotient that is rounded up."""
    atom = index.atom
    return atom.operands if isinstance(atom, Node) and atom.kind == "ceildiv" else None


def _needs_all(atom: Atom, factor: int) -> bool:
    """Whether the atom may be any of its operands, so that the goal must hold for each."""
    return isinstance(atom, Node) and atom.kind == ("min" if factor > 0 else "max")


def _combined(node: Node, operands: Sequence[Interval]) -> Interval:
    """A divisor is positive wherever the quotient is defined."""
    if node.kind == "wrap":
        return INDEX
    if node.kind in ("min", "max"):
        return Interval(*map(min if node.kind == "min" else max, zip(*operands)))
    left, right = operands
    if node.kind == "mod":
        return Interval(0, max(right.greatest - 1, 0))
    if node.kind == "mul":
        corners = [a * b for a in left for b in right]
    else:
        sign = 1 if node.kind == "floordiv" else -1
        corners = [sign * (sign * a // max(b, 1)) for a in left for b in right]
    return Interval(min(corners), max(corners))
