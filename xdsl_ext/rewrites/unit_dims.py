"""Dropping the loops of one iteration from generic ops, and the dimensions of size 1 with them."""

from collections.abc import Sequence
from functools import partial

from xdsl.dialects import memref, tensor
from xdsl.dialects.builtin import IntegerAttr, TensorType, i64
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index
from xdsl_ext.dialects.interfaces import is_buffer
from xdsl_ext.dialects.linalg import GenericOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.mixed import Slice, join, split
from xdsl_ext.dialects.shapes import is_strided, shape_of, with_shape
from xdsl_ext.dialects.tensor import ParallelInsertSliceOp, insert_slice
from xdsl_ext.rewrites.bufferization.layouts import sliced
from xdsl_ext.rewrites.canonicalization.editing import update, with_groups
from xdsl_ext.rewrites.canonicalization.patterns import PatternSet
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reshapes import axes_of, collapse, empty_like, expand, is_dense
from xdsl_ext.rewrites.tiling.generic import as_generic

VIA_RESHAPES = PatternSet()
VIA_SLICES = PatternSet()


def _longer(value: SSAValue) -> list[int]:
    """The dimensions whose size is not 1."""
    return [dim for dim, size in enumerate(shape_of(value)) if size != 1]


def _widths(value: SSAValue, kept: Sequence[int]) -> list[int]:
    """The groups in which each dimension that is kept takes in the others before it."""
    ends = [*(dim + 1 for dim in kept[:-1]), len(shape_of(value))] if kept else []
    return [end - start for start, end in zip([0, *ends], ends)]


def _whole(builder: IndexBuilder, value: SSAValue) -> Slice:
    sizes = [axis.mixed(builder) for axis in axes_of(value)]
    return Slice([0] * len(sizes), sizes, [1] * len(sizes))


def squeeze(
    builder: IndexBuilder, value: SSAValue, kept: Sequence[int], by_slice: bool = True
) -> SSAValue:
    """An array with only these dimensions. The others have size 1. A memref gets a subview."""
    shape = [shape_of(value)[dim] for dim in kept]
    if len(shape) == len(shape_of(value)):
        return value
    if not (by_slice or is_buffer(value)):
        return collapse(builder, value, _widths(value, kept))
    box = _whole(builder, value)
    lists = box.offsets, box.sizes, box.strides
    if is_buffer(value):
        type = sliced(value.type, box, shape)
        return builder.insert(memref.SubviewOp.get(value, *lists, type)).result
    return builder.insert(tensor.ExtractSliceOp(value, *lists, _like(value, shape))).result


def _unsqueeze(
    builder: IndexBuilder, value: SSAValue, like: SSAValue, kept: Sequence[int], by_slice: bool
) -> SSAValue:
    if value.type == like.type:
        return value
    if by_slice:
        return builder.insert(insert_slice(value, like, _whole(builder, like))).result
    return expand(builder, value, axes_of(like), _widths(like, kept))


def _like(value: SSAValue, shape: Sequence[int]) -> TensorType:
    return with_shape(SSAValue.get(value, type=TensorType).type, shape)


def _drop_unit_loops(by_slice: bool, op: GenericOp, rewriter: PatternRewriter) -> None:
    model = Structured.of(op)
    assert model is not None
    loops = [loop for loop, extent in enumerate(model.static_extents) if extent != 1]
    kept = [
        _longer(value) if is_dense(value) or is_strided(value.type) else range(len(map.results))
        for value, map in zip(model.operands, model.maps)
    ]
    ranks = (len(map.results) for map in model.maps)
    if len(loops) == model.num_loops and all(len(own) == rank for own, rank in zip(kept, ranks)):
        return
    builder = IndexBuilder.before(op, rewriter)
    indices = [
        AffineExpr.dimension(loops.index(loop)) if loop in loops else AffineExpr.constant(0)
        for loop in range(model.num_loops)
    ]
    renamed = (map.replace_dims_and_symbols(indices, (), len(loops), 0) for map in model.maps)
    maps = [
        AffineMap(len(loops), 0, tuple(m.results[d] for d in own)) for m, own in zip(renamed, kept)
    ]
    operands = [
        squeeze(builder, value, own, by_slice) if len(own) < len(map.results) else value
        for value, map, own in zip(model.operands, model.maps, kept)
    ]
    new = builder.insert(as_generic(model, operands, maps, [model.iterators[n] for n in loops]))
    for index in (Structured.of(new) or model).index_ops:
        if (loop := index.dim.value.data) in loops:
            index.dim = IntegerAttr(loops.index(loop), i64)
        else:
            rewriter.replace(index, (), [IndexBuilder.before(new, rewriter).value(Index(0))])
    outputs = zip(new.results, model.outputs, kept[len(model.inputs) :])
    rewriter.replace(op, (), [_unsqueeze(builder, *output, by_slice) for output in outputs])


def _drop_unpadded_units(by_slice: bool, op: tensor.PadOp, rewriter: PatternRewriter) -> None:
    low, high = join(op.static_low, op.low), join(op.static_high, op.high)
    body = op.region.block
    rows = enumerate(zip(shape_of(op.source), shape_of(op.result), low, high))
    kept = [dim for dim, row in rows if row != (1, 1, 0, 0)]
    if len(kept) == len(low) or not is_dense(op.source) or any(i.first_use for i in body.args):
        return
    builder, region = IndexBuilder.before(op, rewriter), op.region.clone()
    for index in region.block.args[len(kept) :]:
        region.block.erase_arg(index)
    (static_low, low), (static_high, high) = (
        split([each[d] for d in kept]) for each in (low, high)
    )
    source = squeeze(builder, op.source, kept, by_slice)
    type = _like(op.result, [shape_of(op.result)[dim] for dim in kept])
    new = tensor.PadOp(source, low, high, region, static_low, static_high, type, op.nofold)
    padded = builder.insert(new).result
    like = empty_like(builder, op.result) if by_slice else op.result
    rewriter.replace(op, (), [_unsqueeze(builder, padded, like, kept, by_slice)])


for _patterns, _by_slice in (VIA_RESHAPES, False), (VIA_SLICES, True):
    _patterns.on(GenericOp)(partial(_drop_unit_loops, _by_slice))
    _patterns.on(tensor.PadOp)(partial(_drop_unpadded_units, _by_slice))


@VIA_RESHAPES.on(tensor.ExtractSliceOp)
def extract_without_units(op: tensor.ExtractSliceOp, rewriter: PatternRewriter) -> None:
    """A slice drops its sizes of 1 itself, and a reshape adds them for the next one to undo."""
    shape, kept = shape_of(op.result), _longer(op.result)
    if len(kept) < len(shape) and is_dense(op.result):
        builder, box = IndexBuilder.before(op, rewriter), Slice.of(op)
        type = _like(op.result, [shape[dim] for dim in kept])
        part = tensor.ExtractSliceOp(op.source, box.offsets, box.sizes, box.strides, type)
        whole = _unsqueeze(builder, builder.insert(part).result, op.result, kept, by_slice=False)
        rewriter.replace(op, (), [whole])


@VIA_RESHAPES.on(tensor.InsertSliceOp, ParallelInsertSliceOp)
def insert_without_units(
    op: tensor.InsertSliceOp | ParallelInsertSliceOp, rewriter: PatternRewriter
) -> None:
    if len(kept := _longer(op.source)) < len(shape_of(op.source)) and is_dense(op.source):
        before = op.parent_op() if isinstance(op, ParallelInsertSliceOp) else op
        assert isinstance(before, Operation)
        source = squeeze(IndexBuilder.before(before, rewriter), op.source, kept, by_slice=False)
        update(op, rewriter, with_groups(op, source=[source])[0])
