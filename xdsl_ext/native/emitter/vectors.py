"""The ops that make, rearrange and reduce vectors."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects import vector
from xdsl.dialects.builtin import AnyFloat, VectorType
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.dialects.mixed import join
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.vector import products
from xdsl_ext.native.builder import Value
from xdsl_ext.native.emitter.arithmetic import round_to, widen
from xdsl_ext.native.emitter.bounds import require_position
from xdsl_ext.native.emitter.core import Emitter, rule
from xdsl_ext.native.emitter.lanes import as_vector, broadcast, rearrange, reshaped, transposed
from xdsl_ext.native.emitter.scalars import combiner, lanewise
from xdsl_ext.native.emitter.values import Native, Vector, leaf_types, number_type, row_length


def _shape(op: Operation) -> tuple[int, ...]:
    return shape_of(op.results[0])


def _as(type: Attribute, value: Vector) -> Native:
    return value if isinstance(type, VectorType) else value.rows[0].lane(0)


def _corner(offsets: Any, sizes: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(at.value.data, at.value.data + size) for at, size in zip(offsets, sizes))


def _replaced(whole: Any, where: Any, part: Any) -> Any:
    whole[where] = part
    return whole


_MOVES: dict[str, Callable[..., Any]] = {
    "extract_strided_slice": lambda op, v: v[_corner(op.offsets, _shape(op))],
    "from_elements": lambda op, *elements: np.reshape(elements, _shape(op)),
    "insert_strided_slice": lambda op, part, v: _replaced(
        v, _corner(op.offsets, (1,) * (v.ndim - part.ndim) + part.shape), part
    ),
    "shape_cast": lambda op, v: v.reshape(_shape(op)),
    "shuffle": lambda op, *halves: np.concatenate(np.atleast_1d(*halves))[[*op.mask.get_values()]],
}
"""What the ops that only move lanes do, from the op and its operands as arrays."""


@rule(*(f"vector.{name}" for name in _MOVES))
def move(op: Operation, e: Emitter) -> Vector:
    pick = partial(_MOVES[op.name.removeprefix("vector.")], op)
    return rearrange(pick, *(e[operand] for operand in op.operands))


@rule("vector.transpose")
def transpose(op: Any, e: Emitter) -> Vector:
    return transposed(e.vector(op.operands[0]), op.permutation.get_values())


@rule("vector.broadcast")
def broadcast_op(op: Operation, e: Emitter) -> Vector:
    return broadcast(e[op.operands[0]], _shape(op))


@rule("vector.to_elements")
def to_elements(op: Operation, e: Emitter) -> list[Value]:
    return [row.lane(n) for row in e.vector(op.operands[0]).rows for n in range(row.lanes)]


@rule("vector.bitcast")
def bitcast(op: Operation, e: Emitter) -> Vector:
    type, rows = leaf_types(op.result_types[0])[0], e.vector(op.operands[0]).rows
    return Vector(_shape(op), [e.b.wrap(e.b.ir.bitcast(row.ll, type)) for row in rows])


@rule("vector.step")
def step(op: Operation, e: Emitter) -> Vector:
    return Vector(_shape(op), [e.b.integers(range(*_shape(op)))])


def _position(
    op: vector.ExtractOp | vector.InsertOp, whole: Vector, e: Emitter
) -> tuple[Value, Value | None]:
    """The number of the part among those of its size, in whole rows; and the lane, if any."""
    position, shape = (
        e.scalars(join(op.static_position, op.dynamic_position)),
        e.scalars(whole.shape),
    )
    inside = e.b.all(at.compare("ult", size) for at, size in zip(position, shape))
    require_position(e, inside, position, shape)
    lane = position.pop() if position and len(position) == len(shape) else None
    part = e.b.index(0)
    for at, size in zip(position, shape):
        part = part * size + at
    return part, lane


def _rows_in(value: SSAValue) -> int:
    return prod(shape_of(value)[:-1])


@rule("vector.extract")
def extract(op: vector.ExtractOp, e: Emitter) -> Native:
    source, count = e.vector(op.vector), _rows_in(op.result)
    part, lane = _position(op, source, e)
    rows = source.rows[:count]
    for n in range(1, len(source.rows) // count):
        rows = [*map(part.eq(n).select, source.rows[n * count :], rows)]
    if lane is None:
        return _as(op.result.type, Vector(_shape(op), rows))
    element = rows[0].lane(lane)
    return as_vector(element) if isinstance(op.result.type, VectorType) else element


@rule("vector.insert")
def insert(op: vector.InsertOp, e: Emitter) -> Vector:
    dest, new, count = e.vector(op.dest), e[op.source], _rows_in(op.source)
    part, lane = _position(op, dest, e)
    rows = list(dest.rows)
    for n, row in enumerate(rows):
        if (chosen := part.eq(n // count)).constant == 0:
            continue
        if lane is None:
            rows[n] = chosen.select(as_vector(new).rows[n % count], row)
        else:
            element = new if isinstance(new, Value) else as_vector(new).rows[0].lane(0)
            rows[n] = chosen.select(row.with_lane(lane, element), row)
    return Vector(dest.shape, rows)


def _is_reorderable(kind: str, type: Attribute) -> bool:
    """Sums of `f32` and `f64` may be reordered. Other sums and products of floats may not."""
    element = get_element_type_or_self(type)
    if not isinstance(element, AnyFloat) or kind not in ("add", "mul"):
        return True
    return kind == "add" and element.bitwidth >= 32


def _across(combine: Callable[..., Value], row: Value) -> Value:
    """Combine the lanes of a row as a tree."""
    if row.lanes == 1:
        return row.lane(0)
    half = row.lanes // 2
    total = _across(combine, combine(row.shuffle(range(half)), row.shuffle(range(half, 2 * half))))
    return combine(total, row.lane(row.lanes - 1)) if row.lanes % 2 else total


def _reduce(
    e: Emitter, kind: str, type: Attribute, terms: Vector, axes: Sequence[int], start: Native
) -> Native:
    """Combine `start` with the terms along some axes, in row-major order where that matters."""
    combine, initial = combiner(e, kind, type), as_vector(start)
    kept = [axis for axis in range(len(terms.shape)) if axis not in axes]
    if len(terms.shape) - 1 in axes and _is_reorderable(kind, type):
        rows, count = transposed(terms, [*kept, *axes]).rows, prod(initial.shape)
        groups = (rows[n * len(rows) // count : (n + 1) * len(rows) // count] for n in range(count))
        totals = [_across(combine, reduce(combine, group)) for group in groups]
        terms = rearrange(lambda *numbers: np.reshape(numbers, initial.shape), *totals)
    else:
        terms = reshaped(
            transposed(terms, [*axes, *kept]),
            (prod(terms.shape) // prod(initial.shape), *(initial.shape or (1,))),
        )
    count = len(initial.rows)
    rows = [reduce(combine, terms.rows[n::count], row) for n, row in enumerate(initial.rows)]
    return _as(type, Vector(initial.shape, rows))


@rule("vector.reduction")
def reduction(op: vector.ReductionOp, e: Emitter) -> Value:
    kind, type, (row,) = op.kind.data.value, op.results[0].type, e.vector(op.vector).rows
    combine = combiner(e, kind, type)
    is_ordered = kind in ("add", "mul") and isinstance(type, AnyFloat)
    if is_ordered and FastMathFlag.REASSOC not in op.fastmath.data:
        terms = [row.lane(n) for n in range(row.lanes)]
    else:
        terms = [_across(combine, row)]
    return reduce(combine, [*e.scalars(op.operands[1:]), *terms])


@rule("vector.multi_reduction")
def multi_reduction(op: products.MultiReductionOp, e: Emitter) -> Native:
    axes = sorted(op.reduction_dims.get_values())
    return _reduce(e, op.kind.data.value, op.dest.type, e.vector(op.source), axes, e[op.acc])


@rule("vector.outerproduct")
def outer_product(op: products.OuterProductOp, e: Emitter) -> Native:
    kind, type, shape = op.kind.data.value, op.result.type, _shape(op)
    column = reshaped(e.vector(op.lhs), (shape[0], 1)) if len(shape) == 2 else e[op.lhs]
    left, right = broadcast(column, shape), broadcast(e[op.rhs], shape)
    multiply, combine = combiner(e, "mul", type), combiner(e, kind, type)
    if op.acc is None:
        return lanewise(lambda a, b: [multiply(a, b)], left, right)[0]
    if kind == "add" and isinstance(type.element_type, AnyFloat):
        fma = combiner(e, "fma", type)
        return lanewise(lambda *rows: [fma(*rows)], left, right, e[op.acc])[0]
    return lanewise(lambda a, b, total: [combine(total, multiply(a, b))], left, right, e[op.acc])[0]


@rule("vector.contract")
def contract(op: products.ContractionOp, e: Emitter) -> Native:
    """The lanes run along the last axis of the result, unless that has just one."""
    type, count = op.result.type, len(op.iterator_types)
    *used, kept = (map.data.eval(range(count), ()) for map in op.indexing_maps)
    reduced = [loop for loop in range(count) if loop not in kept]
    loops = [*reduced, *kept] if row_length(_shape(op)) > 1 else [*kept, *reduced]
    extents = {
        loop: size
        for value, own in zip(op.operands, (*used, kept))
        for loop, size in zip(own, shape_of(value))
    }
    shape = [extents.get(loop, 1) for loop in loops]

    def aligned(operand: SSAValue, own: Sequence[int]) -> Vector:
        def pick(lanes: Any) -> Any:
            padded = lanes[(..., *[None] * (count - len(own)))]
            moved = np.moveaxis(padded, range(len(own)), [*map(loops.index, own)])
            return np.broadcast_to(moved, shape)

        (extended,) = lanewise(lambda row: [_extended(row, operand.type, type)], e[operand])
        return rearrange(pick, extended)

    multiply = combiner(e, "mul", type)
    (terms,) = lanewise(lambda a, b: [multiply(a, b)], *map(aligned, op.operands, used))
    axes = [*map(loops.index, reduced)]
    return _reduce(e, op.kind.data.value, type, as_vector(terms), axes, e[op.acc])


def _extended(row: Value, type: Attribute, to: Attribute) -> Value:
    row = widen(row, type)
    return round_to(row, to) if row.is_float else row.resize(number_type(to))
