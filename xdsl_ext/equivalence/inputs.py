"""Seeded arguments for a function."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ShapedType, UnrankedMemRefType, UnrankedTensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from xdsl_ext.calling.arrays import Array, check_allocation, spell_shape
from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.calling.errors import Fault
from xdsl_ext.diagnostics import error
from xdsl_ext.equivalence.sizes import Constraints
from xdsl_ext.execution import UnsupportedError


class Palette(NamedTuple):
    """The half-open ranges that elements are drawn from."""

    name: str
    floats: tuple[float, float]
    integers: tuple[int, int]
    flag: bool
    """The value of a scalar i1."""


POSITIVE = Palette("positive", (0.25, 1.25), (1, 8), True)
"""Safe for roots, logarithms and division."""
SIGNED = Palette("signed", (-1.0, 1.0), (-100, 100), False)
"""Reaches both sides of a ReLU, a comparison or a sign extension."""
BINARY = Palette("0 or 1", (0.25, 1.25), (0, 2), True)
"""For integers that index something small."""

# Values for the free dimensions and for the other integer arguments, in the order they are tried.
# The integers stay within the dimensions, because they tend to be loop bounds or offsets.
_ATTEMPTS: Sequence[tuple[Sequence[int], Sequence[int]]] = [
    ((11, 13, 9, 14, 10, 15, 12, 17, 16, 19, 18), (7, 6, 8, 5)),
    ((11, 13, 9, 14, 10, 15, 12, 17, 16, 19, 18), (3, 2)),
    ((12,), (12,)),
    ((3, 4, 2, 5), (1,)),
    ((128,), (12,)),
    ((128,), (100,)),
]


@dataclass(frozen=True)
class Inputs:
    """What the user has said about a function's arguments. The rest is drawn from the seed."""

    given: Sequence[Any] = ()
    """For the first arguments: an array, a number, a shape as a tuple, or None."""
    sizes: Sequence[int] = ()
    """Values for the free dynamic dimensions, in order, repeated as needed."""
    seed: int = 0

    def attempts(self, function: FuncOp, palette: Palette) -> Iterator[list[Any]]:
        """Argument lists with different sizes, to try until the function accepts one."""
        if len(self.given) > len(function.args):
            count = f"{len(function.args)} arguments, but {len(self.given)} inputs were given"
            raise UnsupportedError(error(function, f"the function takes {count}"))
        given = {a: g for a, g in zip(function.args, self.given) if g is not None}
        constraints = Constraints(function, {a: _sizes_given(a, g) for a, g in given.items()})
        tried: list[list[list[int]]] = []
        for extents, scalars in _ATTEMPTS:
            sizes = constraints.solve(cycle(self.sizes or extents), cycle(scalars))
            if sizes not in tried:
                tried.append(sizes)
                rng = np.random.default_rng(self.seed)
                yield [
                    _make(argument, given.get(argument), its_sizes, palette, rng)
                    for argument, its_sizes in zip(function.args, sizes)
                ]


def describe(arguments: Sequence[Any]) -> str:
    """The shapes of the arrays and the values of the scalars."""
    return ", ".join(spell_shape(np.shape(a)) if np.ndim(a) else str(a) for a in arguments)


def _sizes_given(argument: SSAValue, given: Any) -> Sequence[int]:
    if isinstance(argument.type, ShapedType):
        return given if isinstance(given, tuple) else np.shape(given)
    return [int(given)] if isinstance(given, int | np.integer) else []


def _make(
    argument: SSAValue, given: Any, sizes: Sequence[int], palette: Palette, rng: np.random.Generator
) -> Any:
    if isinstance(given, np.ndarray | np.generic):
        return given
    ranked = isinstance(argument.type, ShapedType)
    shaped = ranked or isinstance(argument.type, UnrankedTensorType | UnrankedMemRefType)
    try:
        dtype = dtype_of(argument.type)
        if isinstance(given, tuple):
            return _draw(given, dtype, palette, rng)
        if given is not None:
            return _from_literal(given, sizes, dtype) if shaped else given
        if shaped and not ranked:
            raise Fault("is unranked, so it needs an input or a shape")
        if shaped:
            return _draw(sizes, dtype, palette, rng)
    except Fault as fault:
        raise UnsupportedError(error(argument, f"this argument {fault}")) from None
    if dtype == np.bool_:
        return palette.flag
    return sizes[0] if sizes else _draw((), dtype, palette, rng)[()]


def _from_literal(literal: Any, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """Nested lists give the elements. A lone number fills the array."""
    check_allocation(shape, dtype)
    if dtype.kind in "biu" and np.asarray(literal).dtype.kind not in "biu" and np.size(literal):
        raise Fault("holds integers, but its input does not")
    array = np.asarray(literal).astype(dtype)
    return array if array.ndim else np.full(shape, array)


def _draw(
    shape: Sequence[int], dtype: np.dtype[Any], palette: Palette, rng: np.random.Generator
) -> Array:
    check_allocation(shape, dtype)
    if dtype == np.bool_:
        return rng.integers(0, 2, shape, np.bool_)
    if dtype.kind in "iu":
        return rng.integers(*palette.integers, shape, np.int8).astype(dtype)
    low, high = palette.floats
    values = rng.random(shape, np.float64 if dtype == np.float64 else np.float32)
    values *= high - low
    values += low
    return values.astype(dtype, copy=False)
