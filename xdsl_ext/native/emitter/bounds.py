"""Bounds checks. Each is proved at compile time, made once before its loop, or made in place.

An innermost loop with checks that could be made before it is emitted twice. If its first and its
last iteration pass them, the version without them runs. Otherwise the other runs up to the failure.
The version without checks also takes the masks that the loop does not change to be full, so a whole
tile runs as if no tile were ragged.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import takewhile
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.indices import Index, at_most
from xdsl_ext.analysis.indices.algebra import Atom, Dim, Node
from xdsl_ext.native.builder import I1, Value
from xdsl_ext.native.emitter.core import Emitter
from xdsl_ext.native.emitter.indices import OPERATIONS

_MAX_FACTOR, _MAX_DISTANCE = 1 << 22, 1 << 40
"""Below these, an index cannot wrap around between the first iteration and the last."""


class Number(NamedTuple):
    """An index, for the run and for a proof."""

    value: Value
    form: Index


class _Slice(NamedTuple):
    buffer: SSAValue
    axis: int
    offset: Index
    size: Index


@dataclass
class Hoisted:
    """The checks in an innermost loop that can be made before it."""

    loop: Operation
    variable: SSAValue
    slices: dict[_Slice, None] = field(default_factory=dict[_Slice, None])
    full: dict[tuple[Index, int], None] = field(default_factory=dict[tuple[Index, int], None])
    """Sizes of masks, each with the number of lanes that it is to equal."""
    are_made: bool = False

    def take(self, slice: _Slice) -> bool:
        """Whether the check can be left out of the version that is being emitted."""
        slice = slice._replace(offset=slice.offset.low_bits())
        factor = slice.offset.terms.get(self.variable, 0)
        rest = slice.offset - Index.of(self.variable) * factor
        fixed = (rest, slice.size, Index.of(slice.buffer))
        if abs(factor) >= _MAX_FACTOR or not all(map(self._is_invariant, fixed)):
            return False
        self.slices[slice] = None
        return self.are_made

    def take_full(self, size: Index, lanes: int) -> bool:
        """Whether this size of a mask is all its lanes in the version that is being emitted."""
        if not size.terms or not self._is_invariant(size) or at_most(size, Index(lanes - 1)):
            return False
        self.full[size, lanes] = None
        return self.are_made

    def _is_invariant(self, index: Index) -> bool:
        """And safe to compute before the loop."""
        for atom in index.terms:
            if isinstance(atom, Node):
                divides = atom.kind in ("floordiv", "ceildiv", "mod")
                if divides and (atom.operands[1].static or 0) <= 0:
                    return False
                if not all(map(self._is_invariant, atom.operands)):
                    return False
        outer_axes = takewhile(
            lambda each: each is not self.variable, self.loop.regions[0].block.args
        )
        values = set(index.values()).difference(outer_axes)
        return not any(self.loop.is_ancestor(value.owner) for value in values)

    def hold(self, e: Emitter, first: Value, last: Value) -> Value:
        """Whether the checks pass in every iteration."""
        holds = (last - first).compare("ult", _MAX_DISTANCE)
        holds &= e.b.all(evaluate(e, size).eq(lanes) for size, lanes in self.full)
        for buffer, axis, offset, size in self.slices:
            factor = offset.terms.get(self.variable, 0)
            origin = evaluate(e, offset - Index.of(self.variable) * factor)
            length, limit = evaluate(e, size), e.memref(buffer).sizes[axis]
            for end in (first, last):
                holds &= _fits(origin + end * factor, length, limit)
        return holds


def within(e: Emitter, buffer: SSAValue, axis: int, offset: Number, size: Number | int) -> Value:
    """Whether `size` elements from `offset` lie in a buffer. A constant if that needs no check."""
    if isinstance(size, int):
        size = Number(e.b.index(size), Index(size))
    slice = _Slice(buffer, axis, offset.form, size.form)
    if e.program.proofs.is_within(e.op, *slice) or (e.hoisted and e.hoisted.take(slice)):
        return e.b.constant(True, I1)
    return _fits(offset.value, size.value, e.memref(buffer).sizes[axis])


def require_element(e: Emitter, buffer: SSAValue, position: Sequence[Number]) -> None:
    holds = e.b.all(within(e, buffer, axis, index, 1) for axis, index in enumerate(position))
    require_position(e, holds, [index.value for index in position], e.memref(buffer).sizes)


def require_position(
    e: Emitter, holds: Value, position: Sequence[Value], shape: Sequence[Value]
) -> None:
    e.require(holds, "index [{}] is out of bounds for the shape {}", position, shape)


def _fits(offset: Value, size: Value, limit: Value) -> Value:
    if size.constant == 1:
        return offset.compare("ult", limit)
    return size.compare("ule", limit) & offset.compare("ule", limit - size)


def evaluate(e: Emitter, index: Index) -> Value:
    terms = (_atom(e, atom) * factor for atom, factor in index.terms.items())
    return sum(terms, e.b.index(index.constant))


def _atom(e: Emitter, atom: Atom) -> Value:
    if isinstance(atom, Node) and atom.kind == "wrap":
        return evaluate(e, atom.operands[0])
    if isinstance(atom, Node):
        return reduce(OPERATIONS[atom.kind], (evaluate(e, each) for each in atom.operands))
    if isinstance(atom, Dim):
        return e.memref(atom.shaped).sizes[atom.axis]
    assert isinstance(atom, SSAValue)
    return e.scalar(atom)
