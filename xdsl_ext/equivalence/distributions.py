"""The distributions from which seeded values are drawn."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod, sqrt
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Attribute
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.calling.arrays import Array, check_allocation
from xdsl_ext.calling.dtypes import dtype_of, finfo, wrapped


@dataclass(frozen=True)
class Request:
    """An array to draw."""

    type: Attribute
    shape: Sequence[int]
    rng: np.random.Generator
    fan_in: int = 1
    """For weights, the number of terms in each sum that they take part in."""
    numbers: Sequence[int | float] = ()
    """The constants of the programs."""

    def uniform(self, low: float, high: float) -> Array:
        is_double = dtype_of(self.type) == np.float64
        values = self.rng.random(self.shape, np.float64 if is_double else np.float32)
        values *= high - low
        values += low
        return values

    def power_of_two(self, exponent: Any) -> Any:
        """A type with a short exponent gets a power that is nearer to 1."""
        reach = min(1, finfo(dtype_of(self.type)).maxexp / 48)
        return 2.0 ** (exponent * reach)


Draw: TypeAlias = Callable[[Request], Array]


class Distribution(NamedTuple):
    name: str
    floats: Draw
    integers: Draw
    is_extreme: bool = False
    """Whether arithmetic on it is likely to overflow or to divide by zero."""

    def draw(self, request: Request) -> Array:
        dtype = dtype_of(request.type)
        check_allocation(request.shape, dtype)
        if dtype == np.bool_:
            return request.rng.integers(0, 2, request.shape, np.bool_)
        if dtype.kind in "iu":
            return np.asarray(wrapped(np.asarray(self.integers(request)), request.type))
        with np.errstate(all="ignore"):
            return np.asarray(self.floats(request)).astype(dtype, copy=False)


def _positive(request: Request) -> Array:
    """Safe for roots, logarithms and division."""
    return request.uniform(0.25, 1.25)


def _signed(exponent: int = 0) -> Draw:
    """Weights are scaled so that a layer's output is as large as its input."""

    def draw(request: Request) -> Array:
        if request.fan_in > 1:
            bound = 2 / sqrt(request.fan_in) * request.power_of_two(exponent // 2)
        else:
            bound = request.power_of_two(exponent)
        return request.uniform(-bound, bound)

    return draw


def _balanced(request: Request) -> Array:
    return _signed()(request) if request.fan_in > 1 else _positive(request)


def _negative(request: Request) -> Array:
    """Below what a maximum wrongly starts from, and where `exp` underflows."""
    if request.fan_in > 1:
        return _positive(request) / request.fan_in
    return _positive(request) * -request.power_of_two(9)


def _wide(request: Request) -> Array:
    if request.fan_in > 1:
        return _signed()(request)
    return request.uniform(-1, 1) * request.power_of_two(request.uniform(-12, 12))


def _dominant(request: Request) -> Array:
    """Matrices that factorisations and solvers can work on."""
    values = _positive(request)
    if values.ndim == 2:
        np.fill_diagonal(values, values.diagonal() * 4 * max(values.shape))
    return values


def _special(request: Request) -> Array:
    """Few enough that a reduction can miss them, and none in weights, which reach every output."""
    values = np.array(_signed()(request))
    if values.size and request.fan_in == 1:
        count = min(values.size // 4 + 1, 16)
        specials = request.rng.choice([np.nan, np.inf, -np.inf, -0.0], count)
        values.flat[request.rng.integers(values.size, size=count)] = specials
    return values


def _between(low: int, high: int) -> Draw:
    return lambda request: request.rng.integers(low, high, request.shape, np.int8)


def _any_width(request: Request) -> Array:
    """Every number of significant bits is as likely."""
    width = _width(request.type)
    bits = request.rng.integers(-(2**63), 2**63, request.shape)
    return bits >> request.rng.integers(64 - width, 64, request.shape)


def _distinct(request: Request) -> Array:
    """Indices with which a scatter writes no element twice."""
    return request.rng.permutation(prod(request.shape)).reshape(request.shape)


def _constants(request: Request) -> Array:
    return request.rng.choice(edge_values(request.type, request.numbers), request.shape)


def edge_values(type: Attribute, numbers: Sequence[int | float]) -> Array:
    """Each of `numbers` with its neighbours, in that order, and then the edges of the type."""
    dtype = dtype_of(type)
    if dtype == np.bool_:
        return np.array([False, True])
    if dtype.kind in "iu":
        half = 2 ** (_width(type) - 1)
        whole = [int(n) for n in numbers if abs(n) <= 2**64]
        near = [n + step for n in (*whole, 0, half) for step in (0, -1, 1)] + [-n for n in whole]
        values = wrapped(np.array([n % 2**64 for n in near], np.uint64), type)
    else:
        # A sum of such large numbers would overflow or not, depending on its order.
        largest = sqrt(finfo(dtype).max)
        largest = largest / 1024 if dtype.itemsize >= 4 else largest**2
        kept = [float(n) for n in (*numbers, 0, 1) if abs(n) <= largest]
        with np.errstate(all="ignore"):
            values = np.array([x for n in kept for x in _around(n, dtype)]).astype(dtype)
    return values[np.sort(np.unique(values.view(f"u{dtype.itemsize}"), return_index=True)[1])]


def _around(number: float, dtype: np.dtype[Any]) -> Iterator[float]:
    step = float(finfo(dtype).eps) * (abs(number) or 1)
    yield from (number, number - step, number + step, -number, number - 0.5, number + 0.5)


def _width(type: Attribute) -> int:
    element = get_element_type_or_self(type)
    return element.bitwidth if isinstance(element, IntegerType) else 64


_DIGITS, _HUNDREDS = _between(1, 8), _between(-100, 100)

POSITIVE = Distribution("positive", _positive, _DIGITS)
BALANCED = Distribution("balanced", _balanced, _DIGITS)
SIGNED = Distribution("signed", _signed(), _HUNDREDS)
SPECIAL = Distribution("non-finite", _special, _HUNDREDS, True)

DISTRIBUTIONS = (
    BALANCED,
    Distribution("wide", _wide, _any_width, True),
    SIGNED,
    Distribution("constant", _constants, _constants, True),
    Distribution("small", _signed(-10), _between(0, 2)),
    Distribution("large", _signed(8), _any_width, True),
    Distribution("whole", _between(-2, 3), _between(-2, 3), True),
    Distribution("negative", _negative, _between(-100, 0), True),
    SPECIAL,
    POSITIVE,
    Distribution("diagonally dominant", _dominant, _between(0, 4)),
    Distribution("fractional", _signed(-4), _between(0, 100)),
    Distribution("tiny", _signed(-24), _DIGITS),
)
"""The most telling come first, as a slow program gets only those."""

INDICES = (_between(0, 2), _distinct)
"""For integers that make a program fail if they are arbitrary."""
