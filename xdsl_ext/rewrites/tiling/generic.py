"""Spelling a structured op as `linalg.generic`, and permuting its loops."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, IntegerAttr, TensorType, i64
from xdsl.dialects.linalg.attrs import IteratorType, IteratorTypeAttr
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.structured import LoopNest
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling import ordering


def build_generic(
    inputs: Sequence[SSAValue], outputs: Sequence[SSAValue], nest: LoopNest, body: Region
) -> GenericOp:
    return GenericOp(
        inputs,
        outputs,
        body,
        [AffineMapAttr(map) for map in nest.maps],
        [IteratorTypeAttr(iterator) for iterator in nest.iterators],
        [output.type for output in outputs if isinstance(output.type, TensorType)],
    )


def as_generic(
    model: Structured,
    operands: Sequence[SSAValue],
    maps: Sequence[AffineMap],
    iterators: Sequence[IteratorType] | None = None,
) -> GenericOp:
    """A new generic op with the body of `model`, and by default its loops."""
    count = len(operands) - len(model.outputs)
    region = model.body.parent
    assert isinstance(region, Region)
    nest = LoopNest(tuple(maps), model.iterators if iterators is None else tuple(iterators))
    op = build_generic(operands[:count], operands[count:], nest, region.clone())
    op.attributes |= model.op.attributes
    op.attributes.pop("linalg.memoized_indexing_maps", None)
    op.location = model.op.location
    return op


def generalize(op: Operation, rewriter: PatternRewriter) -> GenericOp:
    """Replace a structured op by the generic op that it stands for."""
    if isinstance(op, GenericOp):
        return op
    model = Structured.of(op)
    assert model is not None
    generic = as_generic(model, model.operands, model.maps)
    rewriter.replace(op, generic)
    return generic


@dataclass(frozen=True)
class Interchange:
    op: GenericOp
    order: Sequence[int]
    """The old position of each new loop."""
    noalias: Collection[SSAValue]

    def apply(self, rewriter: PatternRewriter) -> GenericOp:
        op, order = self.op, self.order
        model = Structured.of(op)
        assert model is not None
        mark_noalias(self.noalias, rewriter)
        dims = [AffineDimExpr(order.index(loop)) for loop in range(len(order))]
        maps = (map.replace_dims_and_symbols(dims, (), len(dims), 0) for map in model.maps)
        op.indexing_maps = ArrayAttr(AffineMapAttr(map) for map in maps)
        op.iterator_types = ArrayAttr(op.iterator_types.data[loop] for loop in order)
        for index in model.index_ops:
            index.dim = IntegerAttr(order.index(index.dim.value.data), i64)
            rewriter.notify_op_modified(index)
        rewriter.notify_op_modified(op)
        return op


def plan_interchange(op: Operation, order: Sequence[int]) -> Interchange:
    """Plan to nest the loops of a generic op in `order`, which is a permutation."""
    model = Structured.of(op)
    assert model is not None and isinstance(op, GenericOp)
    if len(order) != model.num_loops:
        reason = (
            f'"iterator_interchange" has length ({len(order)}) different from the number of '
            f"loops in the target operation ({model.num_loops})"
        )
        raise Refusal(op, reason)
    memory = MemoryAnalysis(op)
    ordering.check(model, [loop for loop in order if model.static_extents[loop] != 1], memory)
    return Interchange(op, order, memory.assumed)
