"""What each vector op computes, element by element.

Most ops define each element of their result on its own, and a loop that needs the element may
compute it on the spot. The others update an array in a nest of their own.
"""

from collections.abc import Callable, Sequence
from functools import reduce, singledispatch
from math import prod
from typing import Any, cast

from xdsl.dialects import arith, math, tensor, ub, vector
from xdsl.dialects.builtin import (
    AnyFloat,
    DenseIntOrFPElementsAttr,
    IndexType,
    ShapedType,
    TensorType,
)
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.utils.hints import isa

from xdsl_ext.analysis.indices import Index, extent, extents, maximum, minimum, read
from xdsl_ext.analysis.subsets import TransferOp, transfer_dims
from xdsl_ext.dialects import vector as ops
from xdsl_ext.dialects.folding import constant_like, number_of
from xdsl_ext.dialects.interfaces import Elementwise, is_buffer, lookup
from xdsl_ext.dialects.mixed import join
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.vector.kinds import Kind
from xdsl_ext.rewrites.loops.counted import to_index
from xdsl_ext.rewrites.vectorization.contraction import Contraction
from xdsl_ext.rewrites.vectorization.large.nests import Element, NestBuilder, Point
from xdsl_ext.rewrites.vectors import Shape, element_of

MAX_DEPTH = 48
"""Through how many ops an element is computed on the spot."""

_Source = Callable[[SSAValue], Element]
"""Gives the elements of an operand."""
_Move = Callable[[Point], Point]
"""From a point of an op's result to the point of its first operand that holds that element."""


def has_rule(op: Operation) -> bool:
    if isinstance(op, TransferOp):
        moved = op.vector if isinstance(op, vector.TransferWriteOp) else op.result
        return element_of(moved) == element_of(op.source)
    tables = _movement, _definition, compute
    is_listed = any(table.dispatch(type(op)) is not table.dispatch(object) for table in tables)
    return is_listed or lookup(op, Elementwise) is not None


def _elements(
    value: SSAValue, b: NestBuilder, *, once: bool = False, reads: bool = True, depth: int = 0
) -> Element:
    """How loops built at `b` get the elements of a value.

    With `once`, they need each one only once, so arithmetic is not stored first. Without `reads`,
    they write an array, so what comes from another must be stored first.
    """
    if not isinstance(value.type, ShapedType):
        return lambda *_: value
    if isinstance(value, OpResult) and isinstance(value.type, TensorType) and depth < MAX_DEPTH:
        op = value.op
        is_near = op.parent is b.point.block
        if isinstance(op, arith.ConstantOp):
            if number := constant_like(element_of(value), [number_of(value)]):
                scalar = b.constant(number)
                return lambda *_: scalar
        elif (move := _movement(op)) is not None:
            single = once and value.has_one_use() and not isinstance(op, vector.BroadcastOp)
            source = _elements(op.operands[0], b, once=single, reads=reads, depth=depth + 1)
            return lambda inner, at: source(inner, move(at))
        elif isinstance(op, vector.TransferReadOp):
            if reads and is_near and not is_buffer(op.source):
                return _defined(value, b, depth + 1)
        elif once and is_near and value.has_one_use() and lookup(op, Elementwise):
            return _defined(value, b, depth + 1)
    array = b.to_tensor(value)
    return lambda inner, at: inner.load(array, at)


def _defined(value: OpResult, b: NestBuilder, depth: int = 0) -> Element:
    """The elements of a result, from those of its op's operands."""
    op = value.op

    def source(operand: SSAValue) -> Element:
        once = shape_of(operand) == shape_of(value)
        return _elements(operand, b, once=once, depth=depth)

    if (move := _movement(op)) is not None:
        moved = source(op.operands[0])
        return lambda inner, at: moved(inner, move(at))
    if lookup(op, Elementwise):
        operands = list(map(source, op.operands))
        return lambda inner, at: inner.like(op, [each(inner, at) for each in operands])[value.index]
    return _definition(op, source)


@singledispatch
def _movement(op: Operation) -> _Move | None:
    """For an op that only rearranges elements."""
    return None


@_movement.register
def _broadcast(op: vector.BroadcastOp) -> _Move:
    shape = shape_of(op.source)
    return lambda at: [i if n > 1 else Index(0) for i, n in zip(at[len(at) - len(shape) :], shape)]


@_movement.register
def _transpose(op: ops.TransposeOp) -> _Move:
    order = list(op.permutation.get_values())
    return lambda at: [at[order.index(dim)] for dim in range(len(order))]


@_movement.register
def _shape_cast(op: ops.ShapeCastOp) -> _Move:
    old, new = shape_of(op.source), shape_of(op.result)

    def move(at: Point) -> Point:
        if [n for n in old if n > 1] == [n for n in new if n > 1]:
            varying = (i for i, n in zip(at, new) if n > 1)
            return [next(varying) if n > 1 else Index(0) for n in old]
        number = sum((i * prod(new[dim + 1 :]) for dim, i in enumerate(at)), Index(0))
        return [number // prod(old[dim + 1 :]) % n for dim, n in enumerate(old)]

    return move


@_movement.register
def _extract(op: vector.ExtractOp) -> _Move:
    return lambda at: [*map(read, join(op.static_position, op.dynamic_position)), *at]


@_movement.register
def _extract_slice(op: ops.ExtractStridedSliceOp) -> _Move:
    offsets = [offset.value.data for offset in op.offsets]
    return lambda at: [i + offset for i, offset in zip(at, offsets + [0] * len(at))]


@singledispatch
def _definition(op: Operation, source: _Source) -> Element:
    """For an op that defines each element of its result on its own."""
    raise NotImplementedError(op.name)


@_definition.register
def _step(op: ops.StepOp, source: _Source) -> Element:
    return lambda b, at: b.value(at[0])


def _less(b: NestBuilder, lhs: Index, rhs: Index) -> SSAValue:
    return b.build(arith.CmpiOp(b.value(lhs), b.value(rhs), "slt"))


@_definition.register
def _mask(op: ops.ConstantMaskOp | vector.CreateMaskOp, source: _Source) -> Element:
    sizes = op.operands or op.mask_dim_sizes.get_values()  # pyright: ignore[reportAttributeAccessIssue]

    def element(b: NestBuilder, at: Point) -> SSAValue:
        within = [_less(b, i, read(size)) for i, size in zip(at, sizes)]
        return reduce(lambda x, y: b.combine(Kind.AND, x, y), within)

    return element


@_definition.register
def _fma(op: vector.FMAOp, source: _Source) -> Element:
    lhs, rhs, acc = map(source, op.operands)
    return lambda b, at: b.build(math.FmaOp(lhs(b, at), rhs(b, at), acc(b, at)))


@_definition.register
def _outer_product(op: ops.OuterProductOp, source: _Source) -> Element:
    lhs, rhs, acc = source(op.lhs), source(op.rhs), op.acc and source(op.acc)

    def element(b: NestBuilder, at: Point) -> SSAValue:
        factors = lhs(b, at[:1]), rhs(b, at[1:])
        if acc and op.kind.data is Kind.ADD and isinstance(element_of(op.result), AnyFloat):
            return b.build(math.FmaOp(*factors, acc(b, at)))
        product = b.combine(Kind.MUL, *factors)
        return b.combine(op.kind.data, acc(b, at), product) if acc else product

    return element


@_definition.register
def _shuffle(op: vector.ShuffleOp, source: _Source) -> Element:
    first, second, split = source(op.v1), source(op.v2), Index(shape_of(op.v1)[0])
    type = TensorType(IndexType(), [len(op.mask)])
    rows = DenseIntOrFPElementsAttr.from_list(type, [max(row, 0) for row in op.mask.get_values()])

    def element(b: NestBuilder, at: Point) -> SSAValue:
        row = Index.of(b.load(b.constant(rows), at[:1]))
        low, high = minimum(row, split - 1), maximum(row - split, Index(0))
        values = first(b, [low, *at[1:]]), second(b, [high, *at[1:]])
        return b.build(arith.SelectOp(_less(b, row, split), *values))

    return element


@_definition.register
def _gather(op: ops.GatherOp, source: _Source) -> Element:
    distances, mask, others = source(op.indices), source(op.mask), source(op.pass_thru)

    def element(b: NestBuilder, at: Point) -> SSAValue:
        def load(b: NestBuilder) -> SSAValue:
            point = list(map(read, op.offsets))
            point[-1] += to_index(b, distances(b, at))
            for dim, size in reversed(list(enumerate(extents(op.base)))[1:]):
                point[dim - 1 : dim + 1] = point[dim - 1] + point[dim] // size, point[dim] % size
            return b.load(op.base, point)

        return b.choose([mask(b, at)], load, others(b, at))

    return element


def _lane(
    op: TransferOp, source: _Source
) -> Callable[[NestBuilder, Point], tuple[Point, list[SSAValue]]]:
    """From a point of the vector to that of the array, and the conditions for moving that lane."""
    dims, mask = transfer_dims(op), op.mask and source(op.mask)
    clipped = [dim for dim, within in zip(dims, op.in_bounds) if dim is not None and not within]

    single = [Index(0)] * len(shape_of(op.mask)) if op.mask else []

    def lane(b: NestBuilder, at: Point) -> tuple[Point, list[SSAValue]]:
        along = {dim: i for dim, i in zip(dims, at) if dim is not None}
        point = [read(start) + along.get(dim, 0) for dim, start in enumerate(op.indices)]
        conditions = [_less(b, point[dim], extent(op.source, dim)) for dim in clipped]
        if mask:
            conditions.append(mask(b, [along[dim] for dim in sorted(along)] or single))
        return point, conditions

    return lane


@_definition.register
def _transfer_read(op: vector.TransferReadOp, source: _Source) -> Element:
    lane = _lane(op, source)

    def element(b: NestBuilder, at: Point) -> SSAValue:
        point, conditions = lane(b, at)
        return b.choose(conditions, lambda b: b.load(op.source, point), op.padding)

    return element


@singledispatch
def compute(op: Operation, b: NestBuilder) -> Sequence[SSAValue]:
    """The results of an op, each as a tensor."""
    return [b.generate(result, _defined(result, b)) for result in op.results]


@compute.register
def _constant(op: arith.ConstantOp, b: NestBuilder) -> Sequence[SSAValue]:
    """A splat is filled in when the program runs, and not stored with it."""
    if constant_like(element_of(op.result), [number_of(op.result)]):
        return [b.generate(op.result, _elements(op.result, b))]
    assert isa(op.value, DenseIntOrFPElementsAttr)
    return [b.constant(DenseIntOrFPElementsAttr(cast(Any, op.result.type), op.value.data))]


@compute.register
def _poison(op: ub.PoisonOp, b: NestBuilder) -> Sequence[SSAValue]:
    return [b.empty(op.result)]


@compute.register
def _from_elements(op: ops.FromElementsOp, b: NestBuilder) -> Sequence[SSAValue]:
    return [b.build(tensor.FromElementsOp(*op.elements, result_type=op.result.type))]


@compute.register
def _transfer_write(op: vector.TransferWriteOp, b: NestBuilder) -> Sequence[SSAValue]:
    def source(value: SSAValue) -> Element:
        return _elements(value, b, reads=False)

    lane, values = _lane(op, source), source(op.vector)

    def update(b: NestBuilder, at: Point, array: SSAValue) -> SSAValue:
        point, conditions = lane(b, at)
        return b.choose(conditions, lambda b: b.store(values(b, at), array, point), array)

    return [b.nest(shape_of(op.vector), op.source, update)][: len(op.results)]


@compute.register
def _insert(op: vector.InsertOp | ops.InsertStridedSliceOp, b: NestBuilder) -> Sequence[SSAValue]:
    shape, values = shape_of(op.source), _elements(op.source, b, reads=False)
    if isinstance(op, vector.InsertOp):
        corner = [
            *map(read, join(op.static_position, op.dynamic_position)),
            *[Index(0)] * len(shape),
        ]
    else:
        corner = [Index(offset.value.data) for offset in op.offsets]

    def update(b: NestBuilder, at: Point, array: SSAValue) -> SSAValue:
        steps = [Index(0)] * (len(corner) - len(at)) + list(at)
        return b.store(values(b, at), array, [start + i for start, i in zip(corner, steps)])

    return [b.nest(shape, b.to_tensor(op.dest), update)]


def _accumulate(
    b: NestBuilder, kind: Kind, acc: SSAValue, shape: Shape, kept: Sequence[int], term: Element
) -> Sequence[SSAValue]:
    """Combine the terms into `acc`, whose dimensions are the `kept` ones of their shape."""
    reduced = [dim for dim in range(len(shape)) if dim not in kept]
    # The reduced loops keep their order. The last dimension of the terms stays innermost.
    order = [*kept, *reduced]
    if kept and kept[-1] > max(reduced, default=0):
        order = [*kept[:-1], *reduced, kept[-1]]

    def update(b: NestBuilder, ordered: Point, array: SSAValue) -> SSAValue:
        at = [ordered[order.index(dim)] for dim in range(len(shape))]
        place = [at[dim] for dim in kept]
        return b.store(b.combine(kind, b.load(array, place), term(b, at)), array, place)

    return [b.nest([shape[dim] for dim in order], b.to_tensor(acc), update)]


@compute.register
def _multi_reduction(op: ops.MultiReductionOp, b: NestBuilder) -> Sequence[SSAValue]:
    shape, reduced = shape_of(op.source), op.reduction_dims.get_values()
    kept = [dim for dim in range(len(shape)) if dim not in reduced]
    return _accumulate(b, op.kind.data, op.acc, shape, kept, _elements(op.source, b, once=True))


@compute.register
def _reduction(op: vector.ReductionOp, b: NestBuilder) -> Sequence[SSAValue]:
    terms, (count,) = _elements(op.vector, b, once=True), shape_of(op.vector)
    start, skipped = (op.acc, 0) if op.acc else (terms(b, [Index(0)]), 1)
    shape = [count - skipped]
    return _accumulate(b, op.kind.data, start, shape, [], lambda b, at: terms(b, [at[0] + skipped]))


@compute.register
def _contract(op: ops.ContractionOp, b: NestBuilder) -> Sequence[SSAValue]:
    whole, element = Contraction.of(op), element_of(op.acc)
    # The loops are numbered again, so that the last of the result is the innermost.
    kept = whole.acc.loops
    loops = [*kept[:-1], *whole.reduced, *kept[-1:]]
    factors = [(_elements(value, b), list(map(loops.index, own))) for value, own in whole[:2]]

    def product(b: NestBuilder, at: Point) -> SSAValue:
        lhs, rhs = (b.extend(each(b, [at[n] for n in own]), element) for each, own in factors)
        return b.combine(Kind.MUL, lhs, rhs)

    shape = [whole.extents[loop] for loop in loops]
    return _accumulate(b, op.kind.data, op.acc, shape, list(map(loops.index, kept)), product)
