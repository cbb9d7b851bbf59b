"""`linalg.pack` and `linalg.unpack`: a padding or a slice, a reshape and a transposition."""

from collections.abc import Sequence

import numpy as np

from xdsl_ext.calling.arrays import Array, allocate, spell_shape
from xdsl_ext.calling.errors import Fault
from xdsl_ext.dialects.linalg.relayout import Layout, PackOp, UnpackOp
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.shapes import stage_list
from xdsl_ext.execution.core.staging import Stager, rule
from xdsl_ext.execution.core.steps import Staged


def _padded_shape(
    layout: Layout, tiles: Sequence[int], unpacked: Array, packed: Array
) -> tuple[int, ...]:
    """The shape of all the tiles side by side, which must have room for the unpacked array."""
    if min(tiles, default=1) < 1 or packed.shape[layout.rank :] != tuple(tiles):
        shapes = spell_shape(tiles), spell_shape(packed.shape)
        raise Fault("has tiles of {}, which do not fit the packed shape {}".format(*shapes))
    shape = [1] * layout.rank
    for axis, size in zip(layout.axes, packed.shape, strict=True):
        shape[axis] *= size
    for axis, (size, room) in enumerate(zip(unpacked.shape, shape, strict=True)):
        if size > room or (size < room and axis not in layout.inner):
            shapes = spell_shape(unpacked.shape), spell_shape(packed.shape)
            raise Fault("has the shape {}, which does not fit the packed shape {}".format(*shapes))
    return tuple(shape)


def _corner(array: Array) -> tuple[slice, ...]:
    return tuple(map(slice, array.shape))


@rule("linalg.pack")
def pack(op: PackOp, stager: Stager) -> Staged:
    layout, operands = op.layout, stager.read_all([op.source, op.dest])
    tiles, order = stage_list(layout.tiles, stager), layout.split_order
    padding = op.padding_value and stager.read(op.padding_value)

    def run(frame: Frame) -> Array:
        padded, dest = source, dest = operands(frame)
        if (shape := _padded_shape(layout, tiles(frame), source, dest)) != source.shape:
            if padding is None:
                raise Fault(f"needs a padding value to fill the shape {spell_shape(dest.shape)}")
            padded = allocate(shape, source.dtype)
            padded[...] = padding(frame)
            padded[_corner(source)] = source
        result = allocate(dest.shape, source.dtype)
        result.transpose(order)[...] = padded.reshape([dest.shape[axis] for axis in order])
        return result

    return stager.accessing(op, run, [op.source])


@rule("linalg.unpack")
def unpack(op: UnpackOp, stager: Stager) -> Staged:
    layout, operands = op.layout, stager.read_all([op.source, op.dest])
    tiles, order = stage_list(layout.tiles, stager), layout.split_order

    def run(frame: Frame) -> Array:
        source, dest = operands(frame)
        shape = _padded_shape(layout, tiles(frame), dest, source)
        return np.array(source.transpose(order).reshape(shape)[_corner(dest)])

    return stager.accessing(op, run, [op.source])
