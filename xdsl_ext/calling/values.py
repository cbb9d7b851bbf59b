"""From what Python gives to the value of a type."""

from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.dialects.builtin import IntegerType, Signedness, VectorType
from xdsl.ir import Attribute
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.calling.arrays import Array, fits, spell_shape
from xdsl_ext.calling.dtypes import MEMREFS, TENSORS, dtype_of, finfo, wrapped
from xdsl_ext.calling.errors import Fault

SHAPED = TENSORS | MEMREFS | VectorType


class _Misfit(Exception):
    """Names the element that a type cannot hold."""


def as_value(given: Any, type: Attribute, what: str) -> Any:
    """A NumPy scalar or array of this type, which `what` names in an error.

    An array must have the very dtype, and is not copied unless its elements change.
    Python numbers, and lists of them, may be any that the type can hold.
    """
    dtype, value = dtype_of(type), None
    is_array = isinstance(given, np.ndarray | np.generic)
    try:
        if is_array and given.dtype == dtype:
            value = _extended(np.asarray(given), type)
        elif is_array and not isinstance(type, SHAPED) and not given.ndim:
            value = _elements(given.item(), type)
        elif not is_array and isinstance(given, int | float | list):
            value = _elements(given, type)
    except _Misfit as misfit:
        raise Fault(f"expects {what} to be {type}, got {misfit}") from None
    if value is None or not (
        fits(value.shape, type) if isinstance(type, SHAPED) else not value.ndim
    ):
        raise Fault(f"expects {what} to be {type}, got {_describe(given)}")
    return value if isinstance(type, SHAPED) else value[()]


def from_stored(array: Any, type: Attribute, what: str) -> Any:
    """A file holds the floats that NumPy lacks, such as bf16, as f32 or as raw bytes."""
    dtype = dtype_of(type)
    if dtype.kind in "biu" or issubclass(dtype.type, np.floating):
        return array
    if array.dtype == np.dtype(f"V{dtype.itemsize}") and array.dtype.type is np.void:
        return array.view(dtype)
    try:
        return _rounded(array, dtype) if array.dtype == np.float32 else array
    except _Misfit as misfit:
        raise Fault(f"expects {what} to be {type}, got {misfit}") from None


def converter(type: Attribute, what: str) -> Callable[[Any], Any]:
    """`as_value` for one type, with a short path for what needs no conversion."""
    dtype = dtype_of(type)

    def convert(given: Any) -> Any:
        return as_value(given, type, what)

    if _is_narrow(type):
        return convert
    if isinstance(type, SHAPED):
        last_shape = None

        def convert_array(given: Any) -> Any:
            nonlocal last_shape
            if given.__class__ is np.ndarray and given.shape == last_shape and given.dtype == dtype:
                return given
            last_shape = (array := convert(given)).shape
            return array

        return convert_array
    make, python, low, high = dtype.type, bool, 0, 1
    if dtype.kind in "iu":
        python, low, high = int, np.iinfo(dtype).min, np.iinfo(dtype).max
    elif issubclass(make, np.floating):
        python, low, high = float, float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    elif dtype != np.bool_:
        return convert

    def convert_number(given: Any) -> Any:
        if given.__class__ is make:
            return given
        return make(given) if given.__class__ is python and low <= given <= high else convert(given)

    return convert_number


def _is_narrow(type: Attribute) -> bool:
    """Whether this is an integer type with fewer bits than its dtype."""
    element = get_element_type_or_self(type)
    return isinstance(element, IntegerType) and element.bitwidth not in (1, 8, 16, 32, 64)


def _extended(array: Array, type: Attribute) -> Array:
    """An `i4` given as 15 is -1."""
    if not _is_narrow(type) or not array.size:
        return array
    _check_integers(int(array.min()), int(array.max()), type)
    held = np.asarray(wrapped(array, type))
    return array if np.array_equal(held, array) else held


def _check_integers(least: int, greatest: int, type: Attribute) -> None:
    """A signless type takes the signed and the unsigned reading of its bits."""
    element = get_element_type_or_self(type)
    width, sign = 64, Signedness.SIGNLESS
    if isinstance(element, IntegerType):
        width, sign = element.bitwidth, element.signedness.data
    if least < (0 if sign == Signedness.UNSIGNED else -(2 ** (width - 1))):
        raise _Misfit(f"{least}, which is out of range")
    if greatest >= 2 ** (width - (sign == Signedness.SIGNED)):
        raise _Misfit(f"{greatest}, which is out of range")


def _elements(given: Any, type: Attribute) -> Array:
    """A number, or nested lists of numbers, as an array with the dtype of `type`."""
    dtype, numbers = dtype_of(type), np.array(given, object)
    is_integer = dtype.kind in "biu"
    items = [n.item() if isinstance(n, np.generic) else n for n in numbers.ravel()]
    for item in items:
        if not isinstance(item, int if is_integer else int | float):
            raise _Misfit("lists of unequal lengths" if isinstance(item, list) else _describe(item))
    if is_integer:
        _check_integers(min(items, default=0), max(items, default=0), type)
        held = wrapped(np.array([item % 2**64 for item in items], np.uint64), type)
    else:
        held = _rounded(items, dtype)
    return held.reshape(numbers.shape)


def _rounded(items: list[float] | Array, dtype: np.dtype[Any]) -> Array:
    """Rounding is expected. An infinity or a NaN that comes or goes is not, nor is saturation."""
    try:
        exact = np.array(items, np.float64)
    except OverflowError:
        raise _Misfit("an integer that is out of range") from None
    with np.errstate(all="ignore"):
        held = exact.astype(dtype)
        back, info = held.astype(np.float64), finfo(dtype)
        in_range = np.isfinite(back) & (abs(exact) <= float(info.max) * (1 + float(info.eps) / 2))
    kept = in_range | (back == exact) | (np.isnan(back) & np.isnan(exact))
    if not kept.all():
        raise _Misfit(f"{np.ravel(np.array(items, object))[kept.argmin()]}, which is out of range")
    return held


def _describe(given: Any) -> str:
    if isinstance(given, np.ndarray):
        array: Array = np.asarray(given)
        return f"an array of {array.dtype} with the shape {spell_shape(array.shape)}"
    if isinstance(given, list):
        return f"a list with the shape {spell_shape(np.array(given, object).shape)}"
    return repr(given) if isinstance(given, int | float) else f"a {type(given).__name__}"
