"""How loops cut an iteration space into tiles, as read from the payload."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from xdsl_ext.analysis.indices import Index, Range, extent, range_of
from xdsl_ext.analysis.indices.algebra import Node, combine
from xdsl_ext.analysis.slices import ZERO, Span
from xdsl_ext.dialects.interfaces import LoopLike, lookup
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.viewing.expressions import Spelling, title

_ALL, _FIRST = 12, 6
"""Of a loop with more iterations than the one, only so many are looked at, and the last."""


class Tile(NamedTuple):
    number: int
    start: int
    size: int
    is_sized: bool = True
    """False if only a run tells its size, and it is drawn as a unit."""


class Axis(NamedTuple):
    """One dimension of an iteration space."""

    name: str
    extent: int | None
    tiles: tuple[Tile, ...]
    """Those that are drawn."""
    trips: int | None = 1
    """How many tiles there are, if no run is needed to know it."""
    loop: str = ""
    """The variable that goes from tile to tile, if there is more than one."""
    depth: int = 0
    is_parallel: bool = False


class Tiling(NamedTuple):
    subject: str
    axes: tuple[Axis, ...]


class _Loop(NamedTuple):
    range: Range
    op: Operation
    depth: int


def tiling_of(
    op: Operation, spelling: Spelling, among: Container[Operation] | None
) -> Tiling | None:
    """How these loops, or else all around it, cut a structured op or an innermost loop.

    Where several cut one dimension, the innermost counts, at the first iteration of the others.
    """
    loops = _loops_around(op)
    if model := Structured.of(op):
        subject, dims = title(op), _tile_of(model, spelling)
    elif lookup(op, LoopLike) and not any(map(_is_work, op.regions[0].walk())):
        subject, dims = "loop nest", _points_of(loops, spelling)
    else:
        return None
    cutting = [x for x, loop in loops.items() if among is None or loop.op in among]
    axes = tuple(_axis(name, spans, loops, cutting, spelling) for name, spans in dims.items())
    return Tiling(subject, axes) if any(axis.loop for axis in axes) else None


def _is_work(op: Operation) -> bool:
    return bool(lookup(op, LoopLike) or Structured.of(op))


def _loops_around(op: Operation | None) -> dict[SSAValue, _Loop]:
    """By variable, from the outermost, and with those of the op itself."""
    found: list[tuple[SSAValue, Range, Operation]] = []
    while op is not None:
        for variable in reversed(op.regions[0].block.args if lookup(op, LoopLike) else ()):
            if range := range_of(variable):
                found.append((variable, range, op))
        op = op.parent_op()
    return {x: _Loop(range, op, depth) for depth, (x, range, op) in enumerate(reversed(found))}


def _tile_of(model: Structured, spelling: Spelling) -> dict[str, list[Span]]:
    """For each loop of the op, what it covers of each operand that it indexes alone."""
    dims: dict[str, list[Span]] = {f"d{loop}": [] for loop in range(model.num_loops)}
    for operand, map in zip(model.operands, model.maps):
        place = spelling.places.get(operand)
        for dim, index in enumerate(map.results):
            if isinstance(index, AffineDimExpr):
                at = place and place.dims[dim]
                whole = Span(ZERO, extent(operand, dim))
                dims[f"d{index.position}"].append(
                    whole if not place or at is None else place.spans[at]
                )
    return dims


def _points_of(loops: Mapping[SSAValue, _Loop], spelling: Spelling) -> dict[str, list[Span]]:
    """The loops that start several iterations further on in each iteration of an outer one."""

    steps = {x: loop.range.step.static or 1 for x, loop in loops.items()}

    def is_in_tile(lower: Index) -> bool:
        starts = lower.choices("max")
        return any(start.terms.get(x, 0) * by > 1 for start in starts for x, by in steps.items())

    ranges = {spelling[variable].text: loop.range for variable, loop in loops.items()}
    return {
        name: [Span(range.lower, range.upper - range.lower)]
        for name, range in ranges.items()
        if is_in_tile(range.lower)
    }


def _axis(
    name: str,
    spans: Sequence[Span],
    loops: Mapping[SSAValue, _Loop],
    cutting: Sequence[SSAValue],
    spelling: Spelling,
) -> Axis:
    moving = [(x, span) for x in cutting for span in spans if x in span.offset.values()]
    if not moving:
        size = spans[0].size.substitute(_iteration(loops)).static
        return Axis(name, size, (Tile(0, 0, size or 1),))
    variable, span = moving[-1]
    first, loop = _iteration(loops), loops[variable]
    bounds = loop.range.lower, loop.range.upper, loop.range.step
    count = Range(*(bound.substitute(first) for bound in bounds)).trips

    def tile(number: int) -> Tile:
        at = _iteration(loops, variable, number)
        start = (span.offset.substitute(at) - span.offset.substitute(first)).static
        if (size := _usual(span.size.substitute(at))) is None:
            return Tile(number, number, 1, is_sized=False)
        return Tile(number, number * size if start is None else start, max(size, 0))

    numbers = range(count) if count is not None and count <= _ALL else range(_FIRST)
    tiles = tuple(map(tile, sorted({0, *numbers, max(count or 0, 1) - 1})))
    is_known = count is not None and all(each.is_sized for each in tiles)
    whole = max(each.start + each.size for each in tiles) if is_known else None
    is_parallel = bool((kind := lookup(loop.op, LoopLike)) and kind.is_parallel)
    return Axis(name, whole, tiles, count, spelling[variable].text, loop.depth, is_parallel)


def _usual(size: Index) -> int | None:
    """A size, if the dynamic extents that limit it are large."""
    total = size.constant
    for atom, factor in size.terms.items():
        if not isinstance(atom, Node):
            return None
        known = [Index(part) for part in map(_usual, atom.operands) if part is not None]
        is_enough = len(known) == len(atom.operands) or (known and atom.kind == "min")
        if not is_enough or (value := combine(atom.kind, *known).static) is None:
            return None
        total += value * factor
    return total


def _iteration(
    loops: Mapping[SSAValue, _Loop], moved: SSAValue | None = None, number: int = 0
) -> dict[SSAValue, Index]:
    """The variables when one loop is at this iteration, and the others at their first."""
    values: dict[SSAValue, Index] = {}
    for variable, loop in loops.items():
        value = loop.range.lower + loop.range.step * (number if variable is moved else 0)
        values[variable] = value.substitute(values)
    return values
