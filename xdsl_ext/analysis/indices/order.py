"""Proofs that one index is at most another, from the ranges of loops and the signs of sizes.

A proof replaces one atom at a time by its bounds, the most deeply derived first. It is
cheap and incomplete: False means "not shown".
"""

from collections.abc import Callable, Sequence

from xdsl.ir import SSAValue

from xdsl_ext.analysis.indices.algebra import Atom, Dim, Index, Kind, Node, combine
from xdsl_ext.analysis.indices.reading import range_of

STEPS = 8
"""How many atoms a proof may replace."""


def at_most(small: Index | int, large: Index) -> bool:
    """Whether `small <= large` is known wherever both are defined."""
    return _nonnegative(large - small, STEPS)


def minimum(*indices: Index) -> Index:
    return _extreme("min", indices, at_most)


def maximum(*indices: Index) -> Index:
    return _extreme("max", indices, lambda a, b: at_most(b, a))


def clamp(index: Index, limit: Index) -> Index:
    """The nearest value from 0 to `limit`."""
    return minimum(maximum(index, Index(0)), limit)


def _extreme(kind: Kind, indices: Sequence[Index], beats: Callable[[Index, Index], bool]) -> Index:
    kept: list[Index] = []
    for index in sorted(indices, key=lambda index: len(index.terms)):
        if not any(beats(other, index) for other in kept):
            kept = [index, *(other for other in kept if not beats(index, other))]
    return combine(kind, *kept)


def _nonnegative(index: Index, steps: int) -> bool:
    if not index.terms:
        return index.constant >= 0
    if not steps:
        return False
    atom = max(index.terms, key=lambda a: (_height(a), _needs_all(a, index.terms[a])))
    factor = index.terms[atom]
    rest = index - Index.of(atom) * factor
    scale, bounds = _bounds(atom, lower=factor > 0)
    # An integer is nonnegative as soon as its multiple by `scale` is above `-scale`.
    goals = (rest * scale + bound * factor + (scale - 1) for bound in bounds)
    holds = all if _needs_all(atom, factor) else any
    return holds(_nonnegative(goal, steps - 1) for goal in goals)


def _needs_all(atom: Atom, factor: int) -> bool:
    """Whether the atom may be any of its operands, so that the goal must hold for each."""
    return isinstance(atom, Node) and atom.kind == ("min" if factor > 0 else "max")


def _bounds(atom: Atom, lower: bool) -> tuple[int, Sequence[Index]]:
    """A scale, and lower or upper bounds on that multiple of the atom."""
    if isinstance(atom, Dim):
        return 1, [Index(0)] if lower else []
    if isinstance(atom, SSAValue):
        if (range := range_of(atom)) is None:
            return 1, []
        if lower:
            return 1, [range.lower]
        trips = range.trips
        return 1, [range.upper - 1 if trips is None else range.lower + range.step * (trips - 1)]
    if atom.kind in ("min", "max"):
        return 1, atom.operands
    left, right = atom.operands
    if atom.kind == "mul":
        return 1, _product_floors(left, right) if lower else []
    if atom.kind == "mod":
        return 1, [Index(0) if lower else right - 1]
    if (divisor := right.static) is None or divisor <= 0:
        return 1, [Index(0)] if lower and at_most(0, left) else []
    least = left if atom.kind == "ceildiv" else left - (divisor - 1)
    return divisor, [least if lower else least + (divisor - 1)]


def _product_floors(left: Index, right: Index) -> list[Index]:
    for quotient, divisor in ((left.atom, right), (right.atom, left)):
        match quotient:
            case Node("ceildiv", (dividend, by)) if by == divisor:
                return [dividend]
            case _:
                pass
    return [Index(0)] if at_most(0, left) and at_most(0, right) else []


def _height(atom: Atom) -> int:
    """More than the height of any atom that this one's bounds mention."""
    if isinstance(atom, Node):
        parts = atom.operands
    elif isinstance(atom, SSAValue) and (range := range_of(atom)):
        parts = range.lower, range.upper
    else:
        return 0
    return 1 + max((_height(inner) for part in parts for inner in part.terms), default=0)
