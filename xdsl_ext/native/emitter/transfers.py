"""Loads and stores of numbers and of vectors."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import VectorType, f32, f64
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineMap

from xdsl_ext.analysis.indices import at_most, extent, read
from xdsl_ext.calling.errors import Unsupported
from xdsl_ext.dialects.arith import AtomicKind
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.vector import GatherOp
from xdsl_ext.native.analysis.accesses import LOADS, STORES, TRANSFERS, Access
from xdsl_ext.native.builder import I32, I64, VOID, Value
from xdsl_ext.native.emitter.arithmetic import floor_divide
from xdsl_ext.native.emitter.bounds import Number, require_element, require_position, within
from xdsl_ext.native.emitter.core import Emitter, rule
from xdsl_ext.native.emitter.indices import apply_map
from xdsl_ext.native.emitter.lanes import broadcast, reshaped, transposed
from xdsl_ext.native.emitter.masks import active_sizes, first_lanes
from xdsl_ext.native.emitter.memory import usable
from xdsl_ext.native.emitter.scalars import combiner
from xdsl_ext.native.emitter.values import (
    Memref,
    Native,
    Vector,
    filled,
    from_memory,
    row_length,
    stored_type,
    to_memory,
)
from xdsl_ext.rewrites.vectors import is_poison

_SHORT_ROW = 16


def _tagged(e: Emitter, view: Memref, access: Value) -> Value:
    access.ll.set_metadata("tbaa", e.program.tag(view.alias_class))
    return access


def _load(e: Emitter, view: Memref, address: Value, lanes: int = 0) -> Value:
    type = ir.VectorType(stored_type(view.element), lanes) if lanes else stored_type(view.element)
    return from_memory(_tagged(e, view, address.load(type, view.itemsize)), view.element)


def _store(e: Emitter, view: Memref, address: Value, value: Value) -> None:
    _tagged(e, view, address.store(to_memory(value, view.element), view.itemsize))


def _masked(
    e: Emitter, view: Memref, address: Value, mask: Value, data: Value, *, writes: bool
) -> Value:
    """Store the lanes of `data` that are on, or load over them. Each may have its own address."""
    data = to_memory(data, view.element)
    if writes:
        name = "scatter" if address.lanes else "store"
        return _tagged(e, view, e.b.call(f"llvm.masked.{name}", VOID, data, address, mask))
    name = "gather" if address.lanes else "load"
    loaded = _tagged(e, view, e.b.call(f"llvm.masked.{name}", data.type, address, mask, data))
    return from_memory(loaded, view.element)


class _Row(NamedTuple):
    address: Value
    mask: Value
    stride: Value
    is_on: Value
    """Whether the row is moved at all. If not, a load that is not masked repeats another row."""
    active: Value | None = None
    """How many lanes are on, if those are the first."""
    may_repeat: bool = False
    """Whether a lane is known to be on, which the others may load again."""

    def lane(self, view: Memref, lane: int | Value) -> Value:
        return self.address.offset(self.stride * lane, stored_type(view.element), inbounds=True)

    def addresses(self, view: Memref) -> Value:
        """One if the lanes are adjacent, and otherwise one for each."""
        if self.stride.constant == 1 or self.mask.lanes == 1:
            return self.address
        lanes = self.address.builder.integers(range(self.mask.lanes))
        return self.address.offset(lanes * self.stride, stored_type(view.element))


def _rows(e: Emitter, access: Access, view: Memref, start: Sequence[Number]) -> list[_Row]:
    """The rows of the box in the order of memory, once the lanes that are on have been checked."""
    b, dims, sizes = e.b, list(access.axes), access.sizes
    shape = [sizes[dim] for dim in dims]
    ends = {
        dim: (access.offsets[dim] + sizes[dim], extent(access.buffer, dim))
        for dim in access.clipped
    }
    clipped = [dim for dim, (end, limit) in ends.items() if not at_most(end, limit)]

    active = dict(zip(dims, (access.mask and active_sizes(e, access.mask)) or ()))

    def is_inside(dim: int, first: Number) -> Value:
        if dim not in clipped:
            return within(e, access.buffer, dim, first, active.get(dim, sizes[dim]))
        return b.all(()) if at_most(0, first.form) else first.value >= 0

    inside = b.all(is_inside(dim, first) for dim, first in enumerate(start))
    length = row_length(shape)
    count = active[dims[-1]].value if active else b.index(length)
    is_box = bool(active) or not access.mask
    masks = [first_lanes(count, length)] * prod(shape[:-1])
    if access.mask and not is_box:
        masks = e.vector(access.mask).rows
    is_prefix = is_box and not clipped
    may_repeat = (
        is_prefix and not access.writes and all(at_most(1, n.form) for n in active.values())
    )
    lanes, rows = b.integers(range(length)), list[_Row]()
    strays: list[tuple[Value, list[Value]]] = []
    for row, mask in zip(np.ndindex(*shape[:-1]), masks):
        steps = {dim: b.index(step) for dim, step in zip(dims, row)}
        is_on = b.all(step < active[dim].value for dim, step in steps.items() if active)
        if active and may_repeat:
            steps = {dim: step.min(active[dim].value - 1) for dim, step in steps.items()}
        elif not access.writes:
            mask &= is_on
        position = [first.value + steps.get(dim, 0) for dim, first in enumerate(start)]
        for dim in clipped:
            moved = lanes if dim == dims[-1] else steps[dim]
            mask &= moved < view.sizes[dim] - start[dim].value.max(-(1 << 62))
        if not inside.constant:
            strays.append((mask & is_on, position))
        address = view.address(
            position, inbounds=may_repeat or bool(mask.constant and is_on.constant)
        )
        stride = view.strides[dims[-1]] if dims else b.index(1)
        rows.append(_Row(address, mask, stride, is_on, count if is_prefix else None, may_repeat))
    if not inside.constant:
        with b.when(~inside, rare=True):
            holds = ~b.any(_strays(view, mask, at, dims[-1:], lanes) for mask, at in strays)
            require_position(e, holds, [first.value for first in start], view.sizes)
    return rows


def _strays(
    view: Memref, mask: Value, position: Sequence[Value], along: Sequence[int], lanes: Value
) -> Value:
    """Whether a lane that is on lies outside the buffer."""
    indices = (lanes + at if dim in along else at for dim, at in enumerate(position))
    inside = mask.builder.all(map(lambda i, size: i.compare("ult", size), indices, view.sizes))
    return (mask & ~inside).any()


def _load_row(e: Emitter, view: Memref, row: _Row, data: Value) -> Value:
    """LLVM loads a row of 6 as 4 and 2, and then spends registers on taking those apart."""
    if data.lanes > _SHORT_ROW or data.lanes.bit_count() == 1:
        return _load(e, view, row.address, data.lanes)
    for n in range(data.lanes):
        data = data.with_lane(n, _load(e, view, row.lane(view, n)))
    return data


def _read_row(e: Emitter, view: Memref, row: _Row, padding: Value, is_padded: bool) -> Value:
    """Unless the row `is_padded`, the lanes that are off may hold anything."""
    addresses, data, kept = row.addresses(view), padding, row.is_on
    if addresses.lanes and (row.mask.constant or row.may_repeat):
        for n in range(padding.lanes):
            lane = n if row.active is None else (row.active - 1).min(n)
            data = data.with_lane(n, _load(e, view, row.lane(view, lane)))
        kept &= row.mask
    elif row.mask.constant:
        data = _load_row(e, view, row, padding)
    else:
        data = _masked(e, view, addresses, row.mask, padding, writes=False)
    return kept.select(data, padding) if is_padded else data


def _write_row(e: Emitter, view: Memref, row: _Row, data: Value) -> None:
    """A masked store is slow on some processors, and most rows of a ragged loop are whole."""
    addresses, known = row.addresses(view), row.active and row.active.constant
    if known == 0 or row.is_on.constant == 0:
        return
    if known:
        data, is_partial = data.shuffle(range(known)), ~e.b.all(())
    else:
        is_partial = (~row.mask).any() if row.active is None else row.active < data.lanes
    if is_partial.constant != 0:
        with e.b.when(row.is_on & is_partial):
            _masked(e, view, addresses, row.mask, data, writes=True)
    with e.b.when(row.is_on & ~is_partial):
        if not addresses.lanes:
            _store(e, view, addresses, data)
        for n in range(data.lanes if addresses.lanes else 0):
            _store(e, view, row.lane(view, n), data.lane(n))


@rule(*(op.name for op in LOADS + STORES + TRANSFERS))
def load_or_store(op: Operation, e: Emitter) -> Native | None:
    access = Access.of(op)
    assert access is not None
    view = usable(e, access.buffer, writes=access.writes)
    forms = e.program.proofs.reader.results_of(access.map, access.operands)
    start = [*map(Number, apply_map(e, access.map, access.operands), forms)]
    if not isinstance(access.moved.type, VectorType):
        require_element(e, access.buffer, start)
        address = view.address([index.value for index in start])
        if access.writes:
            return _store(e, view, address, e.scalar(access.moved))
        return _load(e, view, address)
    if min(access.axes, default=0) < 0:
        raise Unsupported("moves a vector of a higher rank than its memref")
    rows = _rows(e, access, view, start)
    axes, shape = list(access.axes.values()), shape_of(access.moved)
    if access.writes:
        for row, data in zip(rows, transposed(e.vector(access.moved), axes).rows):
            # LLVM would make a choice between an old and a new value a masked store, which is slow.
            is_choice = isinstance(access.moved.owner, arith.SelectOp) and view.element in (
                f32,
                f64,
            )
            _write_row(e, view, row, data.intrinsic("arithmetic.fence") if is_choice else data)
        return None
    box = tuple(shape[axis] for axis in axes)
    padding = getattr(op, "padding", None) or getattr(op, "pass_thru", None)
    fill = broadcast(e[padding] if padding else filled(e.b, view.element), box)
    is_padded = padding is not None and not is_poison(padding)
    loaded = Vector(box, [_read_row(e, view, *pair, is_padded) for pair in zip(rows, fill.rows)])
    narrow = [size if axis in axes else 1 for axis, size in enumerate(shape)]
    return broadcast(reshaped(transposed(loaded, np.argsort(axes).tolist()), narrow), shape)


@rule("vector.gather")
def gather(op: GatherOp, e: Emitter) -> Vector:
    """Each index counts along the last dimension, and past its ends into other rows."""
    b, view, start = e.b, usable(e, op.base), e.scalars(op.offsets)
    first, rows = view.address(start, inbounds=False), list[Value]()
    operands = (e.vector(each).rows for each in (op.indices, op.mask, op.pass_thru))
    for indices, mask, others in zip(*operands):
        lanes = indices.resize(I64)
        distances = b.variable(lanes * view.strides[-1])
        with b.when(_strays(view, mask, start, [len(start) - 1], lanes), rare=True):
            position = _carried([*start[:-1], lanes + start[-1]], view.sizes)
            holds = ~_strays(view, mask, position, (), lanes)
            e.require(holds, "has an index that is out of bounds for the shape {}", view.sizes)
            steps = zip(position, start, view.strides)
            distances.set(sum(((at - origin) * by for at, origin, by in steps), lanes.like(0)))
        addresses = first.offset(distances.get(), stored_type(view.element))
        rows.append(_masked(e, view, addresses, mask, others, writes=False))
    return Vector(shape_of(op.result), rows)


def _carried(position: list[Value], sizes: Sequence[Value]) -> list[Value]:
    """The same place in row-major order, with each index but the first in its bounds."""
    for dim in reversed(range(1, len(position))):
        size = position[dim].like(sizes[dim].max(1))
        carry = floor_divide(position[dim], size)
        position[dim - 1 : dim + 1] = carry + position[dim - 1], position[dim] - carry * size
    return position


@rule("memref.atomic_rmw", "memref.generic_atomic_rmw")
def update(op: Any, e: Emitter) -> Value:
    """A loop that holds one runs in order, so it needs no atomic instruction."""
    view = usable(e, op.memref, writes=True)
    require_element(e, op.memref, [Number(e.scalar(index), read(index)) for index in op.indices])
    old = _load(e, view, address := view.address(e.scalars(op.indices)))
    if isinstance(op, memref.AtomicRMWOp):
        new = combiner(e, AtomicKind(op.kind.value.data).name, view.element)(
            old, e.scalar(op.value)
        )
    else:
        (new,) = e.block(op.body.block, [old])
        assert isinstance(new, Value)
    _store(e, view, address, new)
    return old


def prefetch(
    e: Emitter, buffer: SSAValue, position: Sequence[Value], writes: bool = False, locality: int = 2
) -> None:
    """It never fails, so the position may lie outside the buffer."""
    hints = (e.b.constant(hint, I32) for hint in (writes, locality, 1))
    e.b.call("llvm.prefetch", VOID, e.memref(buffer).address(position, inbounds=False), *hints)


@rule("affine.prefetch", "memref.prefetch")
def prefetch_op(op: Any, e: Emitter) -> None:
    map = op.map.data if "map" in op.properties else AffineMap.identity(len(op.indices))
    position = apply_map(e, map, op.indices)
    prefetch(e, op.memref, position, bool(op.isWrite), op.localityHint.value.data)
