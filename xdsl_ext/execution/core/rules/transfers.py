"""Moving vectors to and from memrefs and tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import vector
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from xdsl_ext.calling.arrays import Array
from xdsl_ext.dialects.vector import GatherOp
from xdsl_ext.execution.core.accesses import Access
from xdsl_ext.execution.core.arrays import check_indices
from xdsl_ext.execution.core.liveness import is_tensor
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.rules.masks import active_lanes
from xdsl_ext.execution.core.scalars.encoding import as_signed
from xdsl_ext.execution.core.shapes import shape_of
from xdsl_ext.execution.core.staging import Stager, rule, tupled
from xdsl_ext.execution.core.steps import Staged


class _Box:
    """The elements that a vector covers: `sizes[dim]` of them along some dimensions of an array.

    Those that are masked off, or past the end of a `clipped` dimension, are left out.
    """

    def __init__(self, sizes: dict[int, int], clipped: Sequence[int] = ()):
        dims = sorted(sizes)
        self.shape = tuple(sizes[dim] for dim in dims)
        self._offsets = dict(zip(dims, np.indices(self.shape, sparse=True)))
        self._clipped = clipped

    def _select(self, array: Array, start: Sequence[Any], mask: Any) -> tuple[Array, Any]:
        indices = [first + self._offsets.get(dim, 0) for dim, first in enumerate(start)]
        for dim in self._clipped:
            mask = mask & (indices[dim] < array.shape[dim])
        active = np.broadcast_to(mask, self.shape or (1,)).reshape(self.shape)
        positions = tuple(np.broadcast_to(index, self.shape)[active] for index in indices)
        check_indices(array, positions)
        return active, positions

    def stage_read(self, op: Operation, stager: Stager) -> Callable[..., Array]:
        races, tensor = stager.machine.races, is_tensor(op.operands[0])

        def read(array: Array, start: Sequence[Any], mask: Any, padding: Any) -> Array:
            active, positions = self._select(array, start, mask)
            if races:
                races.read(op, array, positions, tensor=tensor)
            result = np.full(self.shape, padding, array.dtype)
            result[active] = array[positions]
            return result

        return read

    def stage_write(self, op: Operation, stager: Stager) -> Callable[..., None]:
        races = None if op.results else stager.machine.races

        def write(array: Array, start: Sequence[Any], mask: Any, values: Array) -> None:
            active, positions = self._select(array, start, mask)
            if races:
                races.write(op, array, positions)
            if positions or active:
                array[positions] = values[active] if positions else values

        return write


def _trailing(array: SSAValue, vector: SSAValue) -> _Box:
    rank, shape = len(shape_of(array.type)), shape_of(vector.type)
    return _Box(dict(enumerate(shape, rank - len(shape))))


@rule("affine.vector_load", "vector.load")
def load(op: Operation, stager: Stager) -> Staged:
    access = Access.of(op)
    array, start = stager.read(access.array), tupled([s.stage(stager) for s in access.subscripts])
    read = _trailing(access.array, op.results[0]).stage_read(op, stager)
    return lambda frame: read(array(frame), start(frame), True, 0)


@rule("affine.vector_store", "vector.store")
def store(op: Operation, stager: Stager) -> Staged:
    access, values = Access.of(op), stager.read(op.operands[0])
    array, start = stager.read(access.array), tupled([s.stage(stager) for s in access.subscripts])
    write = _trailing(access.array, op.operands[0]).stage_write(op, stager)
    return lambda frame: write(array(frame), start(frame), True, values(frame))


@rule("vector.maskedload")
def masked_load(op: vector.MaskedLoadOp, stager: Stager) -> Staged:
    read = _trailing(op.base, op.result).stage_read(op, stager)
    return stager.apply(lambda array, *rest: read(array, rest[:-2], *rest[-2:]), *op.operands)


@rule("vector.maskedstore")
def masked_store(op: vector.MaskedStoreOp, stager: Stager) -> Staged:
    write = _trailing(op.base, op.value_to_store).stage_write(op, stager)
    return stager.apply(lambda array, *rest: write(array, rest[:-2], *rest[-2:]), *op.operands)


@rule("vector.gather")
def gather(op: GatherOp, stager: Stager) -> Staged:
    races, tensor, signed = stager.machine.races, is_tensor(op.base), as_signed(op.indices.type)

    def run(mask: Array, array: Array, *operands: Any) -> Array:
        *start, distances, _, others = operands
        positions = [*start[:-1], start[-1] + signed(distances[mask]).astype(np.int64)]
        for dim in range(array.ndim - 1, 0, -1):  # A distance may reach into other rows.
            carry, positions[dim] = np.divmod(positions[dim], max(array.shape[dim], 1))
            positions[dim - 1] = positions[dim - 1] + carry
        check_indices(array, positions)
        if races:
            races.read(op, array, tuple(positions), tensor=tensor)
        result = others.copy()
        result[mask] = array[tuple(positions)]
        return result

    mask, operands = active_lanes(op, stager, op.mask), stager.read_all(op.operands)
    return lambda frame: run(mask(frame), *operands(frame))


def _transfer(
    op: vector.TransferReadOp | vector.TransferWriteOp, shape: Sequence[int], stager: Stager
) -> tuple[_Box, Staged, list[int]]:
    """The box, the mask, and the axis of the vector for each axis of the box."""
    results = enumerate(op.permutation_map.data.results)
    axes = {expr.position: axis for axis, expr in results if isinstance(expr, AffineDimExpr)}
    clipped = [dim for dim, axis in axes.items() if not op.in_bounds.data[axis]]
    box = _Box({dim: shape[axis] for dim, axis in axes.items()}, clipped)
    return box, active_lanes(op, stager, op.mask), [axes[dim] for dim in sorted(axes)]


@rule("vector.transfer_read")
def transfer_read(op: vector.TransferReadOp, stager: Stager) -> Staged:
    shape = shape_of(op.result.type)
    box, mask, axes = _transfer(op, shape, stager)
    array, padding = stager.read(op.source), stager.read(op.padding)
    start, order = stager.read_all(op.indices), np.argsort(axes).tolist()
    read = box.stage_read(op, stager)
    unbroadcast = [size if axis in axes else 1 for axis, size in enumerate(shape)]

    def run(frame: Frame) -> Array:
        values = read(array(frame), start(frame), mask(frame), padding(frame))
        return np.broadcast_to(values.transpose(order).reshape(unbroadcast), shape)

    return run


@rule("vector.transfer_write")
def transfer_write(op: vector.TransferWriteOp, stager: Stager) -> Staged:
    box, mask, axes = _transfer(op, shape_of(op.vector.type), stager)
    values, dest = stager.read(op.vector), stager.copy_if_live(op, op.source)
    start, write = stager.read_all(op.indices), box.stage_write(op, stager)

    def run(frame: Frame) -> Array | None:
        write(array := dest(frame), start(frame), mask(frame), values(frame).transpose(axes))
        return array if op.results else None

    return run
