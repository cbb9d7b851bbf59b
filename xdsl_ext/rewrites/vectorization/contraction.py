"""Forming `vector.contract`, and folding into it the ops that prepare its operands."""

from collections.abc import Mapping
from typing import NamedTuple

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.dialects.linalg.structured import maps_attr, projection
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.vector import ContractionOp, MultiReductionOp, TransposeOp
from xdsl_ext.dialects.vector.kinds import Kind, kind_of
from xdsl_ext.rewrites.canonicalization.editing import update
from xdsl_ext.rewrites.canonicalization.vector import VectorPatterns
from xdsl_ext.rewrites.vectors import Lanes, VectorBuilder, element_of

REDUCTION_TO_CONTRACT = VectorPatterns()
FOLD_EXTENSIONS = VectorPatterns()


class Contraction(NamedTuple):
    """The operands of a `vector.contract`, by the loops that index them."""

    lhs: Lanes
    rhs: Lanes
    acc: Lanes

    @staticmethod
    def of(op: ContractionOp) -> "Contraction":
        loops = (
            tuple(dim.position for dim in map.data.results if isinstance(dim, AffineDimExpr))
            for map in op.indexing_maps
        )
        return Contraction(*map(Lanes, op.operands, loops))

    @property
    def extents(self) -> dict[int, int]:
        return dict(sorted((self.lhs.extents | self.rhs.extents | self.acc.extents).items()))

    @property
    def reduced(self) -> dict[int, int]:
        return {loop: n for loop, n in self.extents.items() if loop not in self.acc.loops}


def contract(
    builder: VectorBuilder, lhs: Lanes, rhs: Lanes, acc: Lanes, reduced: Mapping[int, int]
) -> SSAValue | None:
    """`acc` plus the products, summed over the `reduced` loops in the order of their numbers.

    Builds nothing unless both factors follow each of those loops that repeats.
    """
    shared = [loop for loop in reduced if loop in lhs.loops and loop in rhs.loops]
    if any(extent != 1 and loop not in shared for loop, extent in reduced.items()):
        return None
    summed = shared or [loop for loop in reduced if loop in lhs.loops + rhs.loops][:1]
    if not summed:
        return None
    extents = {**reduced, **acc.extents}
    loops = sorted([*summed, *acc.loops])

    def completed(factor: Lanes, required: list[int]) -> Lanes:
        missing = [loop for loop in required if loop not in factor.loops]
        own = (*missing, *(loop for loop in factor.loops if loop in loops))
        return Lanes(builder.arrange(factor, {loop: extents[loop] for loop in own}), own)

    # Each loop must index a factor.
    lhs = completed(lhs, [*summed, *(loop for loop in acc.loops if loop not in rhs.loops)])
    operands = lhs, completed(rhs, summed), acc
    maps = [projection(len(loops), list(map(loops.index, each.loops))) for each in operands]
    return builder.build(ContractionOp(lhs.value, operands[1].value, acc.value, maps))


def before_rearranging(lanes: Lanes) -> Lanes:
    """The vector that this one was made from by transposing, or by adding leading dimensions."""
    match op := lanes.value.owner:
        case TransposeOp():
            order = op.permutation.get_values()
            return before_rearranging(
                Lanes(op.vector, tuple(loop for _, loop in sorted(zip(order, lanes.loops))))
            )
        case vector.BroadcastOp() if isinstance(op.source.type, VectorType):
            shape = shape_of(op.source)
            if shape and shape_of(lanes.value)[-len(shape) :] == shape:
                return before_rearranging(Lanes(op.source, lanes.loops[-len(shape) :]))
            return lanes
        case _:
            return lanes


@REDUCTION_TO_CONTRACT.on(MultiReductionOp)
def sum_of_products(op: MultiReductionOp, rewriter: PatternRewriter) -> None:
    product = op.source.owner
    if op.kind.data is not Kind.ADD or kind_of(product) is not Kind.MUL:
        return
    assert isinstance(product, arith.MulfOp | arith.MuliOp)
    shape, dims = shape_of(op.source), op.reduction_dims.get_values()
    loops = tuple(range(len(shape)))
    acc = Lanes(op.acc, tuple(loop for loop in loops if loop not in dims))
    builder, reduced = VectorBuilder.before(op, rewriter), {dim: shape[dim] for dim in sorted(dims)}
    factors = Lanes(product.lhs, loops), Lanes(product.rhs, loops)
    if (result := contract(builder, *factors, acc, reduced)) is not None:
        builder.replace(op, result)


@REDUCTION_TO_CONTRACT.on(ContractionOp)
def rearranged_operands(op: ContractionOp, rewriter: PatternRewriter) -> None:
    """The indexing maps take over the transposes and broadcasts of the factors."""
    old = Contraction.of(op)
    lhs, rhs = before_rearranging(old.lhs), before_rearranging(old.rhs)
    is_complete = set(old.extents) == {*lhs.loops, *rhs.loops}
    is_shared = all(loop in lhs.loops and loop in rhs.loops for loop in old.reduced)
    if (lhs, rhs) != old[:2] and is_complete and is_shared:
        maps = [projection(len(op.iterator_types), each.loops) for each in (lhs, rhs, old.acc)]
        update(op, rewriter, [lhs.value, rhs.value, op.acc], {"indexing_maps": maps_attr(maps)})


@FOLD_EXTENSIONS.on(ContractionOp)
def extended_factors(op: ContractionOp, rewriter: PatternRewriter) -> None:
    """A contraction extends its factors to the type of its result, with their signs."""
    lhs, rhs = op.lhs.owner, op.rhs.owner
    extensions = arith.ExtFOp, arith.ExtSIOp
    if not (isinstance(lhs, extensions) and isinstance(rhs, extensions)):
        return
    if element_of(lhs.input) == element_of(rhs.input):
        update(op, rewriter, [lhs.input, rhs.input, op.acc])
