"""Unrolling n-D vector ops into ops on rows. A reduction keeps the order of its terms."""

from collections.abc import Sequence
from functools import cache
from math import prod
from operator import mul

from xdsl.dialects import vector
from xdsl.dialects.builtin import AnyFloat, DenseArrayBase, VectorType, i64
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.vector import MultiReductionOp, OuterProductOp, TransposeOp
from xdsl_ext.dialects.vector.kinds import Kind, combiner_of
from xdsl_ext.rewrites.canonicalization.vector import VectorPatterns
from xdsl_ext.rewrites.vectors import Lanes, VectorBuilder, element_of, positions

MAX_ROWS = 16_384
"""An op that would be unrolled into more rows than this is left whole."""

LOWER_BROADCAST = VectorPatterns()
LOWER_OUTER_PRODUCT = VectorPatterns()
REDUCE_ACROSS_ROWS = VectorPatterns()
REDUCE_WITHIN_ROWS = VectorPatterns()
TRANSPOSE_BY_ELEMENTS = VectorPatterns()
TRANSPOSE_BY_SHUFFLE = VectorPatterns()


@LOWER_BROADCAST.on(vector.BroadcastOp)
def lower_broadcast(op: vector.BroadcastOp, rewriter: PatternRewriter) -> None:
    """Leaves only broadcasts of scalars."""
    own, shape = shape_of(op.source), shape_of(op.vector)
    if not isinstance(op.source.type, VectorType) or prod(shape[:-1]) > MAX_ROWS:
        return
    builder = VectorBuilder.before(op, rewriter)

    @cache
    def row(position: tuple[int, ...]) -> SSAValue:
        part = builder.extract(op.source, position)
        return (
            part
            if own[-1:] == shape[-1:]
            else builder.broadcast(builder.reshape(part, ()), shape[-1:])
        )

    def repeated(position: tuple[int, ...]) -> SSAValue:
        trailing = position[len(shape) - len(own) :]
        return row(tuple(i if size > 1 else 0 for i, size in zip(trailing, own)))

    builder.replace(op, builder.assemble(shape[:-1], repeated))


@TRANSPOSE_BY_ELEMENTS.on(TransposeOp)
def transpose_by_elements(op: TransposeOp, rewriter: PatternRewriter) -> None:
    """The last dimensions, if they stay in place, move as a whole."""
    order, builder = op.permutation.get_values(), VectorBuilder.before(op, rewriter)
    depth = max((n + 1 for n, dim in enumerate(order) if dim != n), default=0)

    def part(position: tuple[int, ...]) -> SSAValue:
        return builder.extract(op.vector, [i for _, i in sorted(zip(order, position))])

    if depth and prod(leading := shape_of(op.result)[:depth]) <= MAX_ROWS:
        builder.replace(op, builder.assemble(leading, part))


@TRANSPOSE_BY_SHUFFLE.on(TransposeOp)
def transpose_by_shuffle(op: TransposeOp, rewriter: PatternRewriter) -> None:
    order, old, new = op.permutation.get_values(), shape_of(op.vector), shape_of(op.result)
    if not order or prod(old) > MAX_ROWS:
        return
    builder, strides = VectorBuilder.before(op, rewriter), [prod(old[dim + 1 :]) for dim in order]
    mask = [sum(map(mul, position, strides)) for position in positions(new)]
    flat = builder.reshape(op.vector, [len(mask)])
    shuffle = vector.ShuffleOp(
        flat,
        flat,
        DenseArrayBase.from_list(i64, mask),
        result_type=VectorType(element_of(flat), [len(mask)]),
    )
    builder.replace(op, builder.reshape(builder.build(shuffle), new))


def _loops(op: MultiReductionOp) -> tuple[Lanes, dict[int, int], dict[int, int]]:
    """The terms, and the extents of their loops that are reduced and of those that are kept."""
    terms = Lanes(op.source, tuple(range(len(shape_of(op.source)))))
    dims = op.reduction_dims.get_values()
    reduced = {loop: size for loop, size in terms.extents.items() if loop in dims}
    return terms, reduced, {loop: n for loop, n in terms.extents.items() if loop not in dims}


@REDUCE_ACROSS_ROWS.on(MultiReductionOp)
def reduce_across_rows(op: MultiReductionOp, rewriter: PatternRewriter) -> None:
    terms, reduced, kept = _loops(op)
    if not kept:
        reduce_within_rows(op, rewriter)
    elif combiner_of(op.kind.data, op.acc.type) and prod(reduced.values()) <= MAX_ROWS:
        builder, acc = VectorBuilder.before(op, rewriter), op.acc
        steps = builder.arrange(terms, reduced | kept)
        for position in positions(list(reduced.values())):
            acc = builder.combine(op.kind.data, acc, builder.extract(steps, position))
        builder.replace(op, acc)


@REDUCE_WITHIN_ROWS.on(MultiReductionOp)
def reduce_within_rows(op: MultiReductionOp, rewriter: PatternRewriter) -> None:
    terms, reduced, kept = _loops(op)
    if prod(shape := list(kept.values())) > MAX_ROWS:
        return
    builder = VectorBuilder.before(op, rewriter)
    rows = builder.reshape(builder.arrange(terms, kept | reduced), [*shape, prod(reduced.values())])

    def element(position: tuple[int, ...]) -> SSAValue:
        return builder.reduce(op.kind.data, *(builder.extract(v, position) for v in (rows, op.acc)))

    builder.replace(op, builder.as_type(builder.assemble(shape, element), op.dest.type))


def multiply_add(
    builder: VectorBuilder, kind: Kind, lhs: SSAValue, rhs: SSAValue, acc: SSAValue, fused: bool
) -> SSAValue:
    if fused and kind is Kind.ADD and shape_of(acc):
        return builder.build(vector.FMAOp(lhs, rhs, acc))
    return builder.combine(kind, acc, builder.combine(Kind.MUL, lhs, rhs))


@LOWER_OUTER_PRODUCT.on(OuterProductOp)
def lower_outer_product(op: OuterProductOp, rewriter: PatternRewriter) -> None:
    builder, (*rows, width) = VectorBuilder.before(op, rewriter), shape_of(op.result)
    if not combiner_of(op.kind.data, op.result.type) or prod(rows) > MAX_ROWS:
        return

    def row(position: Sequence[int]) -> SSAValue:
        factors = builder.extract(op.lhs, position), op.rhs
        lhs, rhs = (builder.broadcast(factor, [width]) for factor in factors)
        if op.acc is None:
            return builder.combine(Kind.MUL, lhs, rhs)
        acc, fused = builder.extract(op.acc, position), isinstance(element_of(lhs), AnyFloat)
        return multiply_add(builder, op.kind.data, lhs, rhs, acc, fused)

    builder.replace(op, builder.assemble(rows, row))
