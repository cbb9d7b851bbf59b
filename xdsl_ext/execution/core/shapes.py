"""The shapes and slices that types and ops describe."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX, ShapedType
from xdsl.ir import Attribute, SSAValue

from xdsl_ext.calling.arrays import Array, fits, spell_shape
from xdsl_ext.calling.errors import Fault, Unsupported
from xdsl_ext.dialects.mixed import Mixed, Slice, SliceOp, as_shape, dropped_dims
from xdsl_ext.execution.core.arrays import progression
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.staging import Stager
from xdsl_ext.execution.core.steps import Staged, nothing


def shape_of(type: Attribute) -> tuple[int, ...]:
    assert isinstance(type, ShapedType)
    return type.get_shape()


def fitting(array: Array, type: Attribute) -> Array:
    if not fits(array.shape, type):
        raise Fault(f"gives the shape {spell_shape(array.shape)}, which does not fit {type}")
    return array


def stage_list(entries: Sequence[Mixed], stager: Stager) -> Staged:
    """A list of constants and values, as Python integers."""
    if all(isinstance(entry, int) for entry in entries):
        return lambda _: entries
    parts = [(e, None) if isinstance(e, int) else (0, stager.slot(e)) for e in entries]
    return lambda frame: [n if slot is None else int(frame[slot]) for n, slot in parts]


def stage_shape(type: Attribute, dynamic: Sequence[SSAValue], stager: Stager) -> Staged:
    """The shape of a type, with an operand for each dynamic size."""
    sizes = iter(dynamic)
    return stage_list([next(sizes) if n == DYNAMIC_INDEX else n for n in shape_of(type)], stager)


def stage_slice(op: SliceOp, part: Attribute, stager: Stager) -> Callable[[Frame, Array], Array]:
    """The view of an array that a slice op selects, less the sizes of 1 that `part` drops."""
    box = Slice.of(op)
    operands = [*op.offsets, *op.sizes, *op.strides]
    values = itemgetter(*map(stager.slot, operands)) if operands else nothing
    dropped = tuple(dropped_dims(as_shape(box.sizes), shape_of(part)) or ())

    @lru_cache(256)
    def index(shape: tuple[int, ...], numbers: Any) -> tuple[Any, ...]:
        known: dict[Any, Any] = dict(zip(operands, np.ravel(numbers).tolist()))
        lists = (
            [known.get(e, e) for e in entries] for entries in (box.offsets, box.sizes, box.strides)
        )
        return (*map(_checked_slice, *lists, shape), ...)

    def view(frame: Frame, array: Array) -> Array:
        selected = array[index(array.shape, values(frame))]
        return selected.squeeze(dropped) if dropped else selected

    return view


def is_whole(op: SliceOp, part: Attribute, whole: Attribute) -> bool:
    """Whether a slice is known to be all of its array, as one along an untiled loop is."""
    box, shape = Slice.of(op), shape_of(whole)
    is_dense = {*box.offsets} <= {0} and {*box.strides} <= {1}
    return is_dense and tuple(box.sizes) == shape == shape_of(part)


def _checked_slice(offset: int, size: int, stride: int, extent: int) -> slice:
    if size == 0:
        return slice(0)
    if size < 0 or not (0 <= offset < extent and 0 <= offset + (size - 1) * stride < extent):
        raise Fault(
            f"slice with offset {offset}, size {size} and stride {stride} "
            f"is out of bounds for a dimension of size {extent}"
        )
    if size > 1 and not stride:
        raise Unsupported("has a stride of 0, which cannot be executed")
    return progression(offset, size, stride or 1)
