"""The patterns of the vector ops that rearrange and reduce. `transfers.py` has those of memory."""

from collections.abc import Callable
from functools import wraps
from math import prod
from typing import Any

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import read
from xdsl_ext.analysis.masks import is_full, mask_sizes
from xdsl_ext.dialects.mixed import join, split
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.vector import (
    ConstantMaskOp,
    FromElementsOp,
    MaskOp,
    MultiReductionOp,
    ShapeCastOp,
    TransposeOp,
)
from xdsl_ext.dialects.vector.elements import Part, earliest, is_scalable, position_of
from xdsl_ext.dialects.vector.kinds import combiner_of
from xdsl_ext.rewrites.canonicalization.editing import inline, update
from xdsl_ext.rewrites.canonicalization.patterns import Pattern, PatternSet, canonical
from xdsl_ext.rewrites.vectors import VectorBuilder


class VectorPatterns(PatternSet):
    """Patterns that leave alone an op on scalable vectors."""

    def on(self, *classes: type) -> Callable[[Any], Any]:
        register = super().on(*classes)

        def guard(pattern: Pattern) -> Pattern:
            @register
            @wraps(pattern)
            def guarded(op: Operation, rewriter: PatternRewriter) -> None:
                if not is_scalable(op):
                    pattern(op, rewriter)

            return pattern

        return guard


SHAPING = VectorPatterns()
canonical(Operation)(SHAPING.match_and_rewrite)


@SHAPING.on(vector.ExtractOp, vector.InsertOp)
def constant_position(op: vector.ExtractOp | vector.InsertOp, rewriter: PatternRewriter) -> None:
    if not op.dynamic_position:
        return
    vectors = op.operands[: -len(op.dynamic_position)]
    entries = list(join(op.static_position, op.dynamic_position))
    for dim, (entry, size) in enumerate(zip(entries, shape_of(vectors[-1]))):
        if (known := read(entry).static) is not None and 0 <= known < size:
            entries[dim] = known
    static, dynamic = split(entries)
    if len(dynamic) < len(op.dynamic_position):
        update(op, rewriter, [*vectors, *dynamic], {"static_position": static})


@SHAPING.on(vector.ExtractOp)
def extract_from_origin(op: vector.ExtractOp, rewriter: PatternRewriter) -> None:
    if (position := position_of(op)) is None:
        return
    source, position = earliest(Part(op.vector, position))
    if source is not op.vector and isinstance(source.type, VectorType):
        update(op, rewriter, [source], {"static_position": split(position)[0]})


@SHAPING.on(vector.ExtractOp)
def extract_of_broadcast(op: vector.ExtractOp, rewriter: PatternRewriter) -> None:
    position, broadcast = position_of(op), op.vector.owner
    if position is None or not isinstance(broadcast, vector.BroadcastOp):
        return
    shape, builder = shape_of(broadcast.source), VectorBuilder.before(op, rewriter)
    own = position[len(shape_of(op.vector)) - len(shape) :]
    row = builder.extract(broadcast.source, [i if n > 1 else 0 for i, n in zip(own, shape)])
    builder.replace(op, builder.broadcast(row, shape_of(op.result)))


@SHAPING.on(vector.InsertOp)
def insert_over_insert(op: vector.InsertOp, rewriter: PatternRewriter) -> None:
    earlier = op.dest.owner
    if isinstance(earlier, vector.InsertOp):
        position, hidden = position_of(op), position_of(earlier)
        if position is not None and hidden is not None and hidden[: len(position)] == position:
            update(op, rewriter, [op.source, earlier.dest])


@SHAPING.on(vector.BroadcastOp)
def broadcast_of_broadcast(op: vector.BroadcastOp, rewriter: PatternRewriter) -> None:
    if isinstance(earlier := op.source.owner, vector.BroadcastOp):
        update(op, rewriter, [earlier.source])


@SHAPING.on(ShapeCastOp, TransposeOp)
def rearranged_splat(op: ShapeCastOp | TransposeOp, rewriter: PatternRewriter) -> None:
    splat = op.operands[0].owner
    if isinstance(splat, vector.BroadcastOp) and not shape_of(splat.source):
        rewriter.replace(op, vector.BroadcastOp(splat.source, op.result.type))


@SHAPING.on(ShapeCastOp)
def reshape_of_reshape(op: ShapeCastOp, rewriter: PatternRewriter) -> None:
    earlier = op.source.owner
    if isinstance(earlier, ShapeCastOp | vector.BroadcastOp | vector.ExtractOp):
        source = earlier.operands[0]
        keeps_count = prod(shape_of(source)) == prod(shape_of(op.source))
        if keeps_count and isinstance(source.type, VectorType) and not is_scalable(earlier):
            update(op, rewriter, [source])


@SHAPING.on(TransposeOp)
def simplify_transpose(op: TransposeOp, rewriter: PatternRewriter) -> None:
    """Two transposes are one, and one that moves only dimensions of size 1 is a shape cast."""
    source, order = op.vector, op.permutation.get_values()
    if isinstance(earlier := source.owner, TransposeOp):
        source, order = earlier.vector, [earlier.permutation.get_values()[dim] for dim in order]
    moved = [dim for dim in order if shape_of(source)[dim] != 1]
    if order and (source is not op.vector or moved == sorted(moved)):
        builder = VectorBuilder.before(op, rewriter)
        builder.replace(op, builder.transpose(source, order))


@SHAPING.on(FromElementsOp)
def equal_elements(op: FromElementsOp, rewriter: PatternRewriter) -> None:
    if len(set(op.elements)) == 1:
        rewriter.replace(op, vector.BroadcastOp(op.elements[0], op.result.type))


@SHAPING.on(vector.CreateMaskOp)
def constant_mask(op: vector.CreateMaskOp, rewriter: PatternRewriter) -> None:
    if (sizes := mask_sizes(op.mask_vector)) and not any(size.terms for size in sizes):
        builder = VectorBuilder.before(op, rewriter)
        builder.replace(op, builder.box(sizes, shape_of(op.mask_vector)))


@SHAPING.on(vector.ExtractOp, ShapeCastOp, TransposeOp)
def rearranged_mask(op: Operation, rewriter: PatternRewriter) -> None:
    is_box = isinstance(op.operands[0].owner, vector.CreateMaskOp | ConstantMaskOp)
    if is_box and (sizes := mask_sizes(op.results[0])):
        builder = VectorBuilder.before(op, rewriter)
        builder.replace(op, builder.box(sizes, shape_of(op.results[0])))


@SHAPING.on(arith.SelectOp)
def select_by_full_mask(op: arith.SelectOp, rewriter: PatternRewriter) -> None:
    if isinstance(op.cond.type, VectorType) and is_full(op.cond):
        rewriter.replace(op, (), [op.lhs])


@SHAPING.on(MaskOp)
def needless_mask(op: MaskOp, rewriter: PatternRewriter) -> None:
    if is_full(op.mask) or (op.masked.next_op is None and not op.passthru):
        rewriter.replace(op, (), inline(op.body.block, InsertPoint.before(op), rewriter))


@SHAPING.on(MultiReductionOp, vector.ReductionOp)
def reduction_of_one(op: MultiReductionOp | vector.ReductionOp, rewriter: PatternRewriter) -> None:
    terms, shape = op.operands[0], shape_of(op.dest)

    if combiner_of(op.kind.data, terms.type) and prod(shape_of(terms)) == prod(shape):
        builder = VectorBuilder.before(op, rewriter)
        term = builder.as_type(terms, op.dest.type)
        builder.replace(op, builder.combine(op.kind.data, op.acc, term) if op.acc else term)
