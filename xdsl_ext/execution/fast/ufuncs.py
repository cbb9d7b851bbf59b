"""What array code can do with a scalar function besides calling it."""

from __future__ import annotations

import operator

import numpy as np
from xdsl.ir import Operation

from xdsl_ext.execution.core.scalars.encoding import Function, Numbers, width_of
from xdsl_ext.execution.core.scalars.floats import Extremum

# The table uses operators because on scalars they are twenty times as fast as ufuncs.
_UFUNCS: dict[Function, np.ufunc] = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.divide,
    operator.neg: np.negative,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
    operator.lshift: np.left_shift,
    operator.rshift: np.right_shift,
    operator.eq: np.equal,
    operator.ne: np.not_equal,
    operator.lt: np.less,
    operator.le: np.less_equal,
    operator.gt: np.greater,
    operator.ge: np.greater_equal,
}

_ASSOCIATIVE = frozenset(
    f"arith.{name}"
    for family in (
        ("addi", "muli", "andi", "ori", "xori", "maxsi", "maxui", "minsi", "minui"),
        ("maximumf", "minimumf", "maxnumf", "minnumf"),
    )
    for name in family
)


def is_reorderable(op: Operation) -> bool:
    """Whether a reduction by this op may take its terms in any order.

    That changes only the last bits of a sum of `f32`, but a sum of 4096 ones in `bf16` is 256.
    """
    if op.name in ("arith.addf", "arith.mulf"):
        return width_of(op.result_types[0]) >= 32
    return op.name in _ASSOCIATIVE


def as_ufunc(function: Function) -> np.ufunc | Extremum | None:
    """The form of a scalar function that takes `out=`, if it has one."""
    if isinstance(function, np.ufunc | Extremum):
        return function
    return _UFUNCS.get(function)


def reduce(function: Function, x: Numbers, axes: tuple[int, ...]) -> Numbers:
    """Combine along `axes`, which stay with size 1, by a reorderable op's function."""
    if ufunc := as_ufunc(function):
        return ufunc.reduce(x, axes, dtype=x.dtype.type, keepdims=True, initial=None)
    for axis in axes:
        x = x.swapaxes(0, axis)
        while len(x) > 1:
            half = len(x) // 2
            pairs = function(x[:half], x[half : 2 * half])
            x = np.concatenate((pairs, x[-1:])) if len(x) % 2 else pairs
        x = x.swapaxes(0, axis)
    return x
