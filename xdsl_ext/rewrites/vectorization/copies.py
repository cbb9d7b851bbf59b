"""Vectorising the ops that only move elements: pads, inserted slices, packs and unpacks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, singledispatch
from math import prod

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.effects import is_pure, is_speculatable
from xdsl_ext.analysis.indices import Index, extents, read
from xdsl_ext.analysis.masks import lane_count
from xdsl_ext.analysis.slices import ONE, ZERO
from xdsl_ext.analysis.subsets import subset_of
from xdsl_ext.dialects.linalg import PackOp, UnpackOp
from xdsl_ext.dialects.mixed import join
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.vector import ExtractStridedSliceOp
from xdsl_ext.dialects.vector.elements import Scalable
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import empty_like, is_dense
from xdsl_ext.rewrites.vectorization.body import is_element
from xdsl_ext.rewrites.vectorization.domain import Domain, in_strips, replace_by
from xdsl_ext.rewrites.vectors import Shape, TransferAccess, VectorBuilder, element_of

CopyOp = tensor.PadOp | tensor.InsertSliceOp | PackOp | UnpackOp

_Step = Callable[[VectorBuilder, Domain, SSAValue], SSAValue]
"""Moves the elements of a domain into a tensor, and returns the new tensor."""


@dataclass(frozen=True)
class CopyVectorization:
    op: Operation
    build: Callable[[VectorBuilder], SSAValue]

    def apply(self, rewriter: PatternRewriter) -> None:
        replace_by(self.op, rewriter, lambda builder: [self.build(builder)])


def plan_copy_vectorization(op: CopyOp, sizes: Shape = ()) -> CopyVectorization:
    for value in (op.source, op.result):
        if not is_dense(value) or not is_element(element_of(value)):
            raise Refusal(op, f"no transfer can move a '{value.type}'")
    return CopyVectorization(op, _plan(op, sizes))


def _static(value: SSAValue) -> list[int | None]:
    return [None if size == DYNAMIC_INDEX else size for size in shape_of(value)]


def _run(builder: VectorBuilder, domain: Domain, dest: SSAValue, step: _Step) -> SSAValue:
    strips = domain.overflowing
    return in_strips(builder, domain, strips, [dest], lambda b, d, to: [step(b, d, to[0])])[0]


def _box(
    builder: VectorBuilder,
    array: SSAValue,
    start: Sequence[Index],
    limits: Sequence[Index],
    shape: Shape,
) -> TransferAccess:
    """The lanes from `start` that lie below the limits."""
    mask = builder.mask([limit - first for limit, first in zip(limits, start)], shape)
    return TransferAccess(array, [*map(builder.value, start)], range(len(start)), mask=mask)


def _copy(
    source: SSAValue,
    corner: Sequence[Index],
    dims: Sequence[int | None],
    builder: VectorBuilder,
    domain: Domain,
    dest: SSAValue,
) -> SSAValue:
    """Put `source` at a corner of `dest`, along some of its dimensions."""
    loops = range(len(dims))
    mask, origin = domain.mask(builder, loops), dict(zip(dims, domain.origin))
    first = TransferAccess(source, [*map(builder.value, domain.origin)], loops, mask=mask)
    start = [builder.value(at + origin.get(dim, 0)) for dim, at in enumerate(corner)]
    values = builder.read(first, domain.extents)
    return builder.write(values, TransferAccess(dest, start, dims, mask=mask))


@singledispatch
def _plan(op: Operation, sizes: Shape) -> Callable[[VectorBuilder], SSAValue]:
    raise NotImplementedError(op.name)


@_plan.register
def _insert_slice(op: tensor.InsertSliceOp, sizes: Shape) -> Callable[[VectorBuilder], SSAValue]:
    """Without sizes, a dynamic dimension gets the lanes of its destination."""
    slice = subset_of(op)
    assert slice is not None
    spans = [slice.spans[dim] for dim in slice.dims if dim is not None]
    if any(ONE not in (span.size, span.stride) for span in spans):
        raise Refusal(op, "its slice has strides")
    limits = (shape_of(op.dest)[dim] for dim in slice.dims if dim is not None)
    lanes = [limit if span.size.terms else span.size.constant for span, limit in zip(spans, limits)]
    sizes = sizes or (lanes if all(size > 0 for size in lanes) else ())
    domain = Domain.of(op, [span.size for span in spans], sizes, _static(op.source))
    step = partial(_copy, op.source, [span.offset for span in slice.spans], slice.dims)
    return lambda builder: _run(builder, domain, op.dest, step)


@_plan.register
def _pad(op: tensor.PadOp, sizes: Shape) -> Callable[[VectorBuilder], SSAValue]:
    """A read pads at the high end. For padding at the low end, the source is written over it."""
    *ops, end = op.region.block.ops
    if any(index.first_use for index in op.region.block.args):
        raise Refusal(op, "its padding value depends on the position")
    if not all(is_pure(each) and is_speculatable(each) for each in ops):
        raise Refusal(op, "its padding value may not be computed where there is no padding")
    low = [*map(read, join(op.static_low, op.low))]
    result, source = extents(op.result), extents(op.source)
    domain = Domain.of(op, result, sizes, _static(op.result))
    is_in_corner = all(amount == ZERO for amount in low)

    def fill(padding: SSAValue, builder: VectorBuilder, at: Domain, dest: SSAValue) -> SSAValue:
        if is_in_corner:
            place = _box(builder, op.source, at.origin, source, at.extents)
            values = builder.read(place, at.extents, padding)
        else:
            values = builder.broadcast(padding, at.extents)
        return builder.write(values, _box(builder, dest, at.origin, result, at.extents))

    def build(builder: VectorBuilder) -> SSAValue:
        values: dict[SSAValue, SSAValue] = {}
        for each in ops:
            builder.insert(each.clone(values))
        padding = values.get(end.operands[0], end.operands[0])
        dest = _run(builder, domain, empty_like(builder, op.result), partial(fill, padding))
        if is_in_corner:
            return dest
        lanes = [static or size for static, size in zip(_static(op.source), domain.extents)]
        inner = Domain(lanes, source, domain.origin)
        return _run(builder, inner, dest, partial(_copy, op.source, low, range(len(low))))

    return build


def _tile_lanes(op: Operation, tile: Index, size: int | None) -> int:
    if tile.static is not None and tile.constant > 0:
        return tile.constant
    if size is None or lane_count(size, tile) != tile:
        raise Refusal(op, "an inner tile is dynamic, and is not shown to equal its vector size")
    return size


@_plan.register
def _relayout(op: PackOp | UnpackOp, sizes: Shape) -> Callable[[VectorBuilder], SSAValue]:
    """The sizes are those of the packed tensor. The loops are its outer axes."""
    layout, packed, unpacked = op.layout, extents(op.packed), extents(op.unpacked)
    rank = layout.rank
    Domain.of(op, packed, sizes, _static(op.packed))
    domain = Domain.of(op, packed[:rank], sizes[:rank], _static(op.packed)[:rank])
    tiles = [*map(read, layout.tiles)]
    inner = [*map(partial(_tile_lanes, op), tiles, sizes[rank:] or [None] * rank)]
    shape, scale = [*domain.extents, *inner], dict(zip(layout.inner, tiles))
    groups = [[n for n, own in zip(shape, layout.axes) if own == axis] for axis in range(rank)]
    if any(len(group) > 1 and isinstance(group[0], Scalable) for group in groups):
        raise Refusal(op, "the number of tiles along an axis cannot be scalable")
    flat = [type(group[-1])(prod(group)) for group in groups]

    def places(
        builder: VectorBuilder, at: Domain, arrays: Sequence[SSAValue], lanes: Shape
    ) -> tuple[TransferAccess, TransferAccess]:
        first = dict(zip(layout.outer, at.origin))
        start = [first[axis] * scale.get(axis, ONE) for axis in range(rank)]
        corner = [*at.origin, *[ZERO] * len(inner)]
        return (
            _box(builder, arrays[0], start, unpacked, lanes),
            _box(builder, arrays[1], corner, [*packed[:rank], *tiles], shape),
        )

    def pack(builder: VectorBuilder, at: Domain, dest: SSAValue) -> SSAValue:
        assert isinstance(op, PackOp)
        source, target = places(builder, at, (op.source, dest), flat)
        values = builder.read(source, flat, op.padding_value)
        split = builder.reshape(values, [shape[axis] for axis in layout.split_order])
        order = [*map(layout.split_order.index, range(len(shape)))]
        return builder.write(builder.transpose(split, order), target)

    def unpack(builder: VectorBuilder, at: Domain, dest: SSAValue) -> SSAValue:
        """A static result is cut to its own shape, so that what reads it can take the vector."""
        is_exact = not sizes and all((size.static or 0) > 0 for size in unpacked)
        lanes = [size.constant for size in unpacked] if is_exact else flat
        target, source = places(builder, at, (dest, op.source), lanes)
        split = builder.transpose(builder.read(source, shape), layout.split_order)
        values = builder.reshape(split, flat)
        if lanes != flat:
            values = builder.build(ExtractStridedSliceOp(values, [0] * rank, lanes))
        return builder.write(values, target)

    if not rank:
        return lambda _: op.source
    return lambda builder: _run(
        builder, domain, op.dest, pack if isinstance(op, PackOp) else unpack
    )
