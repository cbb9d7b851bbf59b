"""Seeded arguments for a function."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, cycle
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp, ShapedType
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.calling.arrays import check_allocation, spell_shape
from xdsl_ext.calling.dtypes import dtype_of, wrapped
from xdsl_ext.calling.errors import Fault, located
from xdsl_ext.calling.values import SHAPED, as_value, from_stored
from xdsl_ext.diagnostics import error
from xdsl_ext.equivalence.distributions import BALANCED, POSITIVE, Distribution, Request
from xdsl_ext.equivalence.sizes import Constraints
from xdsl_ext.equivalence.survey import Survey
from xdsl_ext.execution import UnsupportedError

Sizes: TypeAlias = list[list[int]]
"""For each argument its shape, or for an integer its value."""

_EXTENTS = (11, 13, 9, 14, 10, 15, 12, 17, 16, 19, 18)
# Values for the free dimensions and for the other integer arguments, in the order they are tried.
# The integers stay within the dimensions, because they tend to be loop bounds or offsets.
_ATTEMPTS: Sequence[tuple[Sequence[int], Sequence[int]]] = [
    (_EXTENTS, (7, 6, 8, 5)),
    (_EXTENTS, (3, 2)),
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

    def arguments(self, function: FuncOp, *, balanced: bool = False) -> list[Any]:
        """Positive values, but that `balanced` weights are signed and scaled by their fan-in."""
        module = function.parent_op()
        assert isinstance(module, ModuleOp)
        sampler = Sampler(self, function, Survey(module).fan_in if balanced else {})
        distribution, rng = BALANCED if balanced else POSITIVE, np.random.default_rng(self.seed)
        return sampler.draw(sampler.default_sizes()[0], lambda _: distribution, rng)


class Sampler:
    """Draws the arguments of one function that the user has not given."""

    def __init__(
        self,
        inputs: Inputs,
        function: FuncOp,
        fan_in: Mapping[Any, int],
        numbers: Sequence[int | float] = (),
    ):
        if len(inputs.given) > len(function.args):
            count = f"{len(function.args)} arguments, but {len(inputs.given)} inputs were given"
            raise UnsupportedError(error(function, f"the function takes {count}"))
        self._function, self._sizes = function, inputs.sizes
        self._fan_in, self._numbers = fan_in, numbers
        self._given = {a: g for a, g in zip(function.args, inputs.given) if g is not None}
        known: dict[SSAValue, Sequence[int]] = {
            argument: _sizes_given(argument, given) for argument, given in self._given.items()
        }
        self.constraints = Constraints(function, known)
        self.drawn = [a for a in function.args if isinstance(self._given.get(a, ()), tuple)]
        """The arguments whose values are not given."""

    def default_sizes(self) -> list[Sizes]:
        """To try in turn, until the function accepts one."""
        choices = (self.solve(self._sizes or extents, integers) for extents, integers in _ATTEMPTS)
        return list({str(sizes): sizes for sizes in choices}.values())

    def solve(self, extents: Iterable[int], integers: Iterable[int]) -> Sizes:
        return self.constraints.solve(cycle(extents), cycle(integers))

    def with_extent(self, extent: int, dimension: int) -> Sizes:
        """The default sizes, but for one free dimension."""
        before = (n for n, _ in zip(cycle(_EXTENTS), range(dimension)))
        return self.solve(chain(before, [extent], _EXTENTS), _ATTEMPTS[0][1])

    def draw(
        self,
        sizes: Sizes,
        distribution: Callable[[SSAValue], Distribution],
        rng: np.random.Generator,
    ) -> list[Any]:
        """An integer takes its value from `sizes`, as it may be a bound. An `i1` is true."""
        arguments: list[Any] = []
        for argument, shape in zip(self._function.args, sizes):
            given = self._given.get(argument)
            shape = given if isinstance(given, tuple) else shape
            if argument not in self.drawn:
                arguments.append(self._from_given(given, argument.index, shape))
            else:
                fan_in = self._fan_in.get(argument, 1)
                request = Request(argument.type, shape, rng, fan_in, self._numbers)
                try:
                    arguments.append(_seeded(request, distribution(argument), given is not None))
                except Fault as fault:
                    raise UnsupportedError(error(argument, f"this argument {fault}")) from None
        return arguments

    def _from_given(self, given: Any, position: int, shape: Sequence[int]) -> Any:
        """Nested lists give the elements. A lone number fills an array."""
        type, what = self._function.args[position].type, f"argument {position}"
        try:
            if isinstance(given, np.ndarray | np.generic):
                return from_stored(given, type, what)
            if not isinstance(type, SHAPED) or isinstance(given, list):
                return as_value(given, type, what)
            check_allocation(shape, dtype_of(type))
            return np.full(shape, as_value(given, get_element_type_or_self(type), what))
        except Fault as fault:
            raise located(self._function, fault) from None


def describe(arguments: Sequence[Any]) -> str:
    """The shapes of the arrays and the values of the scalars."""
    return ", ".join(spell_shape(np.shape(a)) if np.ndim(a) else str(a) for a in arguments)


def _sizes_given(argument: SSAValue, given: Any) -> Sequence[int]:
    if isinstance(argument.type, ShapedType):
        if isinstance(given, tuple):
            return given
        return np.shape(np.array(given, object) if isinstance(given, list) else given)
    given = given[()] if isinstance(given, np.ndarray) else given
    return [int(given)] if isinstance(given, int | np.integer) else []


def _seeded(request: Request, distribution: Distribution, has_shape: bool) -> Any:
    if has_shape or isinstance(request.type, ShapedType):
        return distribution.draw(request)
    if isinstance(request.type, SHAPED):
        raise Fault("is unranked, so it needs an input or a shape")
    if dtype_of(request.type) == np.bool_:
        return np.True_
    if request.shape:
        return wrapped(np.int64(request.shape[0]), request.type)
    return distribution.draw(request)[()]
