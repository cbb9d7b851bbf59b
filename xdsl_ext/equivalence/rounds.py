"""Which inputs a function is tried on, and in what order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, islice, zip_longest
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects.builtin import MemRefType, ShapedType, i1
from xdsl.ir import SSAValue

from xdsl_ext.calling.dtypes import dtype_of, is_number
from xdsl_ext.calling.errors import Fault
from xdsl_ext.equivalence.distributions import (
    BALANCED,
    DISTRIBUTIONS,
    INDICES,
    POSITIVE,
    SIGNED,
    SPECIAL,
    Distribution,
    Draw,
    Request,
    edge_values,
)
from xdsl_ext.equivalence.inputs import Inputs, Sampler, Sizes
from xdsl_ext.equivalence.observation import Case, Version

ESSENTIAL = 3
"""So many rounds are run unless the program is very slow."""

_TILE_SIZES = 6
_LARGEST_TILE = 4096
_MAX_ELEMENTS = 2**20
"""Of an argument whose shape follows a tile size."""
_EDGE_ROUNDS = 128
_MIXED_ROUNDS, _MIXED_ROUNDS_FOR_SCALARS = 6, 48
_FEW_ELEMENTS = 16
"""An array of fewer elements needs as many draws as a scalar."""
_OVERLAP_ROUNDS = 10
_MODERATE = 2**15


@dataclass(frozen=True)
class Round:
    sizes: Sizes
    distribution: Distribution | None
    """None if each argument picks its own."""
    indices: Draw | None = None
    """For the integer arrays, in place of the distribution's own."""
    scalars: Mapping[int, Any] = field(default_factory=dict[int, Any])
    """The values of some arguments, by position."""
    same_buffer: tuple[int, int] | None = None
    """Two memref arguments that get one array."""

    @property
    def name(self) -> str:
        values = f"{self.distribution.name if self.distribution else 'mixed'} values"
        if self.same_buffer:
            return "{}, one array as arguments {} and {}".format(values, *self.same_buffer)
        return values

    def is_larger_than(self, other: "Round") -> bool:
        return any(a > b for a, b in zip(chain(*self.sizes), chain(*other.sizes)))

    @property
    def changes_scalars(self) -> bool:
        return self.distribution is None or bool(self.scalars)

    @property
    def is_extreme(self) -> bool:
        return self.changes_scalars or bool(self.distribution and self.distribution.is_extreme)


class Rounds:
    """The inputs for one function, which depend only on the seed and on the two programs."""

    def __init__(
        self,
        versions: tuple[Version, Version],
        inputs: Inputs,
        *,
        unit_scale: bool,
        overlapping: bool,
    ):
        """With `unit_scale` all values are near 1. With `overlapping`, memrefs may be one array."""
        function, (original, other) = versions[0].entry.op, (each.survey for each in versions)
        self._function, self._inputs, self._overlapping = function, inputs, overlapping
        self._original = original
        used = {a.index for each in versions for a in each.entry.op.args if a.first_use}
        old, new = dict.fromkeys(original.numbers), dict.fromkeys(other.numbers)
        self._numbers = sorted(new | old, key=lambda number: number in old and number in new)
        """Those that only one version has come first."""
        self._sampler = Sampler(inputs, function, original.fan_in, self._numbers)
        self._globals = {
            name: type
            for name, type in original.written_globals.items()
            if name in other.mutable_globals
            and isinstance(type, ShapedType)
            and _kind(type)
            and type.has_static_shape()
        }
        drawn = self._sampler.drawn
        self._distributions = [
            d
            for d in ((BALANCED, SIGNED, POSITIVE) if unit_scale else DISTRIBUTIONS)
            if not (d.is_extreme and original.assumes_no_overflow)
            and not (d is SPECIAL and original.assumes_finite_floats)
        ]
        self._scalars = [
            argument
            for argument in drawn
            if not unit_scale
            and argument.index in used
            and is_number(argument.type)
            and _kind(argument.type)
            and (
                _kind(argument.type) not in "iu" or not self._sampler.constraints.is_size(argument)
            )
        ]
        arrays = [a.type for a in drawn if not is_number(a.type)] + list(self._globals.values())
        self.has_integer_arrays = any(_kind(type) in ("i", "u") for type in arrays)
        self.vary = bool(drawn or self._globals)
        """Whether the inputs differ from round to round."""

    def openings(self) -> Iterator[Round]:
        """First rounds, to try until the original runs and computes something."""
        indices = [None, *INDICES] if self.has_integer_arrays else [None]
        choices = [(BALANCED, each) for each in indices] + [(SIGNED, None)] * self.vary
        for distribution, each in choices:
            for sizes in self._sampler.default_sizes():
                yield Round(sizes, distribution, each)

    def following(self, first: Round) -> list[Round]:
        """After the essential ones the kinds take turns, so a slow program gets some of each."""
        if not self.vary:
            return [first] * (ESSENTIAL - 1)
        values = [Round(first.sizes, d) for d in self._distributions if d is not first.distribution]
        kinds = (
            values[ESSENTIAL - 1 :],
            self._resized(first),
            self._edges(first),
            self._shared(first),
        )
        rest = _alternating([*kinds, self._mixed(first)])
        return [*values[: ESSENTIAL - 1], *rest]

    def _resized(self, first: Round) -> Iterator[Round]:
        """Dynamic dimensions and loop bounds of 0, 1, and around each tile size."""
        if self._inputs.sizes:
            return
        tiles = (n for n in self._numbers if isinstance(n, int) and 1 < n <= _LARGEST_TILE)
        near = [tile + step for tile in islice(tiles, _TILE_SIZES) for step in (1, -1, 0)]
        extents, sampler = list(dict.fromkeys([1, 0, *near])), self._sampler
        together = (sampler.solve([extent], [extent]) for extent in extents)
        dimensions = range(sampler.constraints.free_dimensions())
        singly = (sampler.with_extent(extent, n) for extent in extents for n in dimensions)
        tried = [first.sizes]
        for sizes in _alternating([together, singly]):
            shapes = (s for a, s in zip(self._function.args, sizes) if not is_number(a.type))
            if sizes not in tried and all(prod(shape) <= _MAX_ELEMENTS for shape in shapes):
                tried.append(sizes)
                yield replace(first, sizes=sizes)

    def _edges(self, first: Round) -> Iterator[Round]:
        """One scalar at a time is a constant of either program, or next to one."""
        rounds = [
            [replace(first, scalars={a.index: value}) for value in self._edge_values(a)]
            for a in self._scalars
        ]
        return islice(_alternating(rounds), _EDGE_ROUNDS)

    def _edge_values(self, scalar: SSAValue) -> list[Any]:
        values = edge_values(scalar.type, self._numbers)
        return list(filter(self._is_valid, values))

    def _is_valid(self, scalar: Any) -> bool:
        """Whether the original is defined for this value, as far as the engine would not tell."""
        if self._original.assumes_positive_divisors and scalar.dtype.kind == "i" and scalar < 1:
            return False
        return not self._original.assumes_no_overflow or abs(float(scalar)) < _MODERATE

    def _shared(self, first: Round) -> Iterator[Round]:
        buffers = [a for a in self._sampler.drawn if isinstance(a.type, MemRefType)]
        rounds = (
            replace(first, same_buffer=(a.index, b.index))
            for a, b in combinations(buffers if self._overlapping else (), 2)
            if a.type == b.type and first.sizes[a.index] == first.sizes[b.index]
        )
        return islice(rounds, _OVERLAP_ROUNDS)

    def _mixed(self, first: Round) -> list[Round]:
        shapes = (
            first.sizes[a.index] for a in self._sampler.drawn if isinstance(a.type, ShapedType)
        )
        needs_many = self._scalars or any(prod(shape) < _FEW_ELEMENTS for shape in shapes)
        count = _MIXED_ROUNDS_FOR_SCALARS if needs_many else _MIXED_ROUNDS
        return [Round(first.sizes, None)] * count

    def case(self, round: Round, number: int) -> Case:
        """The values of a round, which is the `number`-th from 0."""
        rng, choices = np.random.default_rng([self._inputs.seed, number]), self._distributions

        def pick(_: object = None) -> Distribution:
            chosen = round.distribution or choices[rng.integers(len(choices))]
            return chosen._replace(integers=round.indices or chosen.integers)

        arguments = self._sampler.draw(round.sizes, pick, rng)
        for flag in (a for a in self._sampler.drawn if a.type == i1):
            arguments[flag.index] = np.bool_(number % 2 == 0)
        for scalar in self._scalars if round.distribution is None else ():
            value = pick().draw(Request(scalar.type, (), rng, numbers=self._numbers))[()]
            if self._is_valid(value):
                arguments[scalar.index] = value
        for position, value in round.scalars.items():
            arguments[position] = value
        if round.same_buffer:
            arguments[round.same_buffer[1]] = arguments[round.same_buffer[0]]
        globals = {
            name: pick().draw(Request(type, type.get_shape(), rng, numbers=self._numbers))
            for name, type in self._globals.items()
            if number
        }
        return Case(arguments, globals)


def _kind(type: Any) -> str:
    """NumPy's letter for the elements of a type, or nothing if they cannot be drawn."""
    try:
        return dtype_of(type).kind
    except Fault:
        return ""


def _alternating(sequences: Sequence[Any]) -> Iterator[Any]:
    return (each for each in chain.from_iterable(zip_longest(*sequences)) if each is not None)
