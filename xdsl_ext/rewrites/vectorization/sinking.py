"""Moving arithmetic and loads to where they have fewer lanes, or the lanes of a better op."""

from typing import cast

from xdsl.dialects import arith, memref, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import read
from xdsl_ext.dialects.folding import constant_like, number_of
from xdsl_ext.dialects.interfaces import Elementwise, lookup
from xdsl_ext.dialects.shapes import shape_of, with_element_type
from xdsl_ext.dialects.vector import OuterProductOp, TransposeOp
from xdsl_ext.dialects.vector.elements import position_of
from xdsl_ext.rewrites.canonicalization.vector import VectorPatterns
from xdsl_ext.rewrites.vectorization.contraction import before_rearranging
from xdsl_ext.rewrites.vectors import Lanes, VectorBuilder, element_of

SINK = VectorPatterns()
SINK_MEMORY = VectorPatterns()
FORM_OUTER_PRODUCTS = VectorPatterns()


def _is_on_vectors(op: object) -> bool:
    return bool(lookup(op, Elementwise)) and all(
        isinstance(type, VectorType) for type in cast(Operation, op).operand_types
    )


@SINK.on(Operation)
def before_moving(op: Operation, rewriter: PatternRewriter) -> None:
    """Operands that are all broadcast alike, or all transposed alike, are combined first."""
    if not _is_on_vectors(op):
        return
    moves = [each.owner for each in op.operands if number_of(each) is None]
    if not moves or not isinstance(first := moves[0], vector.BroadcastOp | TransposeOp):
        return

    def type_before(value: SSAValue) -> Attribute:
        return with_element_type(first.operands[0].type, element_of(value))

    splats = {
        v: constant_like(type_before(v), [number_of(v)])
        for v in op.operands
        if v.owner not in moves
    }
    if None in splats.values() or not all(
        isinstance(move, type(first))
        and move.properties == first.properties
        and move.operands[0].type == type_before(move.results[0])
        for move in moves
    ):
        return
    builder = VectorBuilder.before(op, rewriter)
    operands = [
        builder.constant(splats[each])
        if each in splats
        else cast(Operation, each.owner).operands[0]
        for each in op.operands
    ]
    early = type(op).create(
        operands=operands,
        result_types=[*map(type_before, op.results)],
        properties=dict(op.properties),
    )
    late = (
        type(first).create(
            operands=[new], result_types=[old.type], properties=dict(first.properties)
        )
        for new, old in zip(builder.insert(early).results, op.results)
    )
    rewriter.replace(op, (), [*map(builder.build, late)])


@SINK.on(vector.ExtractOp)
def extract_of_arithmetic(op: vector.ExtractOp, rewriter: PatternRewriter) -> None:
    producer, position = op.vector.owner, position_of(op)
    if not (isinstance(producer, Operation) and position and _is_on_vectors(producer)):
        return
    if len(producer.results) == 1 and op.vector.has_one_use():
        builder = VectorBuilder.before(op, rewriter)
        (result,) = builder.like(
            producer, [builder.extract(v, position) for v in producer.operands]
        )
        builder.replace(op, builder.as_type(result, op.result.type))


@SINK_MEMORY.on(vector.ExtractOp)
def extract_of_load(op: vector.ExtractOp, rewriter: PatternRewriter) -> None:
    """The smaller load takes the place of the larger, so it sees the same memory."""
    load, position = op.vector.owner, position_of(op)
    if not (isinstance(load, vector.LoadOp) and position and op.vector.has_one_use()):
        return
    first = len(load.indices) - len(shape_of(op.vector))
    if first < 0 or element_of(load.base) != element_of(op.vector):
        return
    builder, steps = VectorBuilder.before(load, rewriter), dict(enumerate(position, first))
    indices = [builder.value(read(i) + steps.get(dim, 0)) for dim, i in enumerate(load.indices)]
    kind = vector.LoadOp if isinstance(op.result.type, VectorType) else memref.LoadOp
    new = kind.create(operands=[load.base, *indices], result_types=op.result_types)
    builder.replace(op, builder.build(new))


@SINK_MEMORY.on(vector.StoreOp)
def store_of_one_lane(op: vector.StoreOp, rewriter: PatternRewriter) -> None:
    splat = op.vector.owner
    is_single = isinstance(splat, vector.BroadcastOp) and set(shape_of(op.vector)) <= {1}
    if is_single and (scalar := cast(Operation, splat).operands[0]).type == element_of(op.base):
        rewriter.replace(op, memref.StoreOp.get(scalar, op.base, op.indices))


@FORM_OUTER_PRODUCTS.on(arith.MulfOp, arith.MuliOp)
def column_times_row(op: arith.MulfOp | arith.MuliOp, rewriter: PatternRewriter) -> None:
    if isinstance(op.result.type, VectorType) and len(shape_of(op.result)) == 2:
        sources = (before_rearranging(Lanes(factor, (0, 1))) for factor in op.operands)
        by_loop = {source.loops: source.value for source in sources}
        if by_loop.keys() == {(0,), (1,)}:
            rewriter.replace(op, OuterProductOp(by_loop[0,], by_loop[1,]))
