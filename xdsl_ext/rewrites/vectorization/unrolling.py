"""Unrolling the ops that make and move lanes: masks, gathers, shape casts and bit casts."""

from collections.abc import Sequence
from functools import cache
from math import gcd, prod

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import IntegerAttr, VectorType, i64
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index, read
from xdsl_ext.analysis.masks import gated, mask_sizes
from xdsl_ext.dialects import vector as ops
from xdsl_ext.dialects.folding import constant_like
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.vector.elements import row_number
from xdsl_ext.rewrites.canonicalization.vector import VectorPatterns
from xdsl_ext.rewrites.loops.counted import to_index
from xdsl_ext.rewrites.vectorization.large.nests import NestBuilder
from xdsl_ext.rewrites.vectorization.lowering import MAX_ROWS
from xdsl_ext.rewrites.vectors import VectorBuilder, element_of, positions

LOWER_BITCAST = VectorPatterns()
LOWER_CREATE_MASK = VectorPatterns()
LOWER_GATHER = VectorPatterns()
LOWER_MASKS = VectorPatterns()
LOWER_SHAPE_CAST = VectorPatterns()
MATERIALIZE_MASKS = VectorPatterns()
UNROLL_FROM_ELEMENTS = VectorPatterns()


def _rows(op: Operation) -> Sequence[int]:
    """The leading dimensions of an op's result. None are given if it has too many rows."""
    leading = shape_of(op.results[0])[:-1]
    return leading if prod(leading) <= MAX_ROWS else ()


def _row_type(op: Operation) -> VectorType:
    return VectorType(element_of(op.results[0]), shape_of(op.results[0])[-1:])


@LOWER_CREATE_MASK.on(vector.CreateMaskOp)
@LOWER_MASKS.on(vector.CreateMaskOp)
def mask_by_rows(op: vector.CreateMaskOp, rewriter: PatternRewriter) -> None:
    if not (rows := _rows(op)) or not (sizes := mask_sizes(op.mask_vector)):
        return
    builder, lanes = VectorBuilder.before(op, rewriter), shape_of(op.mask_vector)[-1]

    def row(position: Sequence[int]) -> SSAValue:
        left = [size - i for size, i in zip(sizes, position)]
        return builder.box(gated(sizes[-1:], Index(lanes), left), [lanes])

    builder.replace(op, builder.assemble(rows, row))


@LOWER_MASKS.on(ops.ConstantMaskOp)
def dense_mask(op: ops.ConstantMaskOp, rewriter: PatternRewriter) -> None:
    sizes, shape = op.mask_dim_sizes.get_values(), shape_of(op.result) or (1,)
    if prod(shape) <= MAX_ROWS:
        bits = [all(i < size for i, size in zip(at, sizes)) for at in positions(shape)]
        builder = VectorBuilder.before(op, rewriter)
        builder.replace(op, builder.constant(constant_like(op.result.type, bits)))


@MATERIALIZE_MASKS.on(vector.CreateMaskOp)
def compare_lanes(op: vector.CreateMaskOp, rewriter: PatternRewriter) -> None:
    if len(shape := shape_of(op.mask_vector)) == 1:
        builder = VectorBuilder.before(op, rewriter)
        lanes, size = builder.build(ops.StepOp(*shape)), builder.broadcast(op.operands[0], shape)
        less = arith.CmpiOp.create(
            operands=[lanes, size],
            result_types=op.result_types,
            properties={
                "predicate": IntegerAttr(arith.CMPI_COMPARISON_OPERATIONS.index("slt"), i64)
            },
        )
        builder.replace(op, builder.build(less))


@LOWER_GATHER.on(ops.GatherOp)
def gather_by_rows(op: ops.GatherOp, rewriter: PatternRewriter) -> None:
    builder = VectorBuilder.before(op, rewriter)

    def row(position: Sequence[int]) -> SSAValue:
        parts = (builder.extract(each, position) for each in (op.indices, op.mask, op.pass_thru))
        return builder.build(ops.GatherOp(op.base, op.offsets, *parts))

    if rows := _rows(op):
        builder.replace(op, builder.assemble(rows, row))


@LOWER_GATHER.on(ops.GatherOp)
def gather_by_lanes(op: ops.GatherOp, rewriter: PatternRewriter) -> None:
    """Only from an array of rank 1: in any other, an index may reach into other rows."""
    builder, shape = NestBuilder.before(op, rewriter), shape_of(op.result)

    def lane(position: Sequence[int]) -> SSAValue:
        index, is_on, other = (
            builder.extract(each, position) for each in (op.indices, op.mask, op.pass_thru)
        )
        point = [read(op.offsets[0]) + to_index(builder, index)]
        return builder.choose([is_on], lambda inner: inner.load(op.base, point), other)

    if len(shape) == len(op.offsets) == 1 and shape[0] <= MAX_ROWS:
        builder.replace(op, builder.assemble(shape, lane))


@LOWER_SHAPE_CAST.on(ops.ShapeCastOp)
def shape_cast_by_runs(op: ops.ShapeCastOp, rewriter: PatternRewriter) -> None:
    """Each run of lanes that lies in one row of both shapes moves as a whole."""
    old, new = shape_of(op.source), shape_of(op.result)
    if not (old and new) or prod(old) // (length := gcd(old[-1], new[-1])) > MAX_ROWS:
        return
    builder, sources = VectorBuilder.before(op, rewriter), positions(old[:-1])
    source_row = cache(lambda number: builder.extract(op.source, sources[number]))

    def run(start: int) -> SSAValue:
        row = source_row(start // old[-1])
        if length == old[-1]:
            return row
        return builder.build(ops.ExtractStridedSliceOp(row, [start % old[-1]], [length]))

    def row(position: tuple[int, ...]) -> SSAValue:
        start = row_number(position, new) * new[-1]
        if length == new[-1]:
            return run(start)
        value = builder.poison(_row_type(op))
        for lane in range(0, new[-1], length):
            value = builder.build(ops.InsertStridedSliceOp(run(start + lane), value, [lane]))
        return value

    builder.replace(op, builder.assemble(new[:-1], row))


@LOWER_BITCAST.on(vector.BitcastOp)
def bitcast_by_rows(op: vector.BitcastOp, rewriter: PatternRewriter) -> None:
    builder = VectorBuilder.before(op, rewriter)

    def row(position: Sequence[int]) -> SSAValue:
        source = builder.extract(op.operands[0], position)
        return builder.build(type(op).create(operands=[source], result_types=[_row_type(op)]))

    if rows := _rows(op):
        builder.replace(op, builder.assemble(rows, row))


@UNROLL_FROM_ELEMENTS.on(ops.FromElementsOp)
def elements_by_rows(op: ops.FromElementsOp, rewriter: PatternRewriter) -> None:
    builder, shape = VectorBuilder.before(op, rewriter), shape_of(op.result)

    def row(position: tuple[int, ...]) -> SSAValue:
        start = row_number(position, shape) * shape[-1]
        elements = op.elements[start : start + shape[-1]]
        return builder.build(ops.FromElementsOp(elements, _row_type(op)))

    if rows := _rows(op):
        builder.replace(op, builder.assemble(rows, row))
