"""Whether the boxes that a loop nest visits overlap, and whether they leave gaps.

Both tests look for the form that tiling gives: each induction variable moves the box along
an axis of its own, by a fixed distance. False means "not shown".
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from xdsl_ext.analysis.indices import Index, Range, at_most, may_wrap
from xdsl_ext.analysis.indices.algebra import combine
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.slices import ONE, ZERO, Box, Span


@dataclass(frozen=True)
class _Progression:
    """How one induction variable moves a span."""

    first: Index
    """The offset in the first iteration."""
    pitch: Index
    """The distance from one iteration's offset to the next."""
    end: Index
    """The offset at the variable's upper bound."""
    cap: Index | None
    """Where the offset stops growing, leaving later iterations empty."""


def is_disjoint(box: Box, nest: Sequence[Loop]) -> bool:
    """Whether no two iterations of the nest have an element of `box` in common."""

    def separates(span: Span, variable: SSAValue, range: Range) -> bool:
        progression = _progression(span, variable, range, nest[0])
        return progression is not None and at_most(span.size, progression.pitch)

    return all(
        range.trips == 1 or any(separates(span, variable, range) for span in box)
        for variable, range in _ranges(nest).items()
    )


def covers(box: Box, extents: Sequence[Index], nest: Sequence[Loop]) -> bool:
    """Whether a box that `is_disjoint` visits every element of a tensor of these extents."""
    ranges = _ranges(nest)
    unused = {variable: range for variable, range in ranges.items() if range.trips != 1}
    once = {variable: range.lower for variable, range in ranges.items() if variable not in unused}

    def fills(span: Span, extent: Index) -> bool:
        for variable, range in unused.items():
            if progression := _progression(span, variable, range, nest[0]):
                del unused[variable]
                return (
                    progression.first == ZERO
                    and progression.cap in (None, extent)
                    and at_most(extent, progression.end)
                    and at_most(combine("min", progression.pitch, extent - span.offset), span.size)
                )
        offset, size = span.offset.substitute(once), span.size.substitute(once)
        return Span(offset, size, span.stride) == Span(ZERO, extent)

    return all(map(fills, box, extents)) and not unused


def _ranges(nest: Sequence[Loop]) -> dict[SSAValue, Range]:
    return {v: range for loop in nest for v, range in zip(loop.variables, loop.ranges, strict=True)}


def _progression(
    span: Span, variable: SSAValue, range: Range, outermost: Loop
) -> _Progression | None:
    def is_invariant(index: Index) -> bool:
        return not any(outermost.op.is_ancestor(value.owner) for value in index.values())

    offset, cap = span.offset, None
    if span.stride != ONE or variable not in offset.values():
        return None
    if len(choices := offset.choices("min")) == 2:
        offset, cap = sorted(choices, key=is_invariant)
        if not (is_invariant(cap) and at_most(span.offset + span.size, cap)):
            return None
    offset = offset.low_bits()  # Where it starts may wrap, if how far it moves does not.
    base = offset.substitute({variable: ZERO})
    slope = offset.substitute({variable: ONE}) - base
    progression = _Progression(
        base + slope * range.lower, slope * range.step, base + slope * range.upper, cap
    )
    is_linear = offset == base + Index.of(variable) * slope
    is_steady = all(map(is_invariant, (progression.first, progression.pitch, progression.end)))
    return progression if is_linear and is_steady and not may_wrap(offset - base) else None
