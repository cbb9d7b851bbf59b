"""Making a load or a store address the buffer behind a view, and an insert that behind a slice."""

from collections.abc import Sequence

from xdsl.dialects import memref, tensor, vector
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import read
from xdsl_ext.analysis.slices import ONE, box_of, point_in_source
from xdsl_ext.analysis.subsets import TransferOp, subset_of, transfer_of
from xdsl_ext.dialects.memref import PrefetchOp
from xdsl_ext.dialects.mixed import Slice, as_shape, dropped_dims
from xdsl_ext.dialects.result_shapes import kept_axes
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.tensor import ParallelInsertSliceOp
from xdsl_ext.rewrites.canonicalization.editing import update, with_groups
from xdsl_ext.rewrites.canonicalization.patterns import PatternSet
from xdsl_ext.rewrites.canonicalization.slices import slice_of_slice
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.vectors import TransferAccess

FOLD_VIEWS = PatternSet()
MERGE_SLICES = PatternSet()

FOLD_VIEWS.on(memref.SubviewOp)(slice_of_slice)
MERGE_SLICES.on(tensor.ExtractSliceOp)(slice_of_slice)

_VectorAccess = vector.LoadOp | vector.StoreOp | vector.MaskedLoadOp | vector.MaskedStoreOp


@FOLD_VIEWS.on(memref.LoadOp, memref.StoreOp, PrefetchOp)
def element_of_view(
    op: memref.LoadOp | memref.StoreOp | PrefetchOp, rewriter: PatternRewriter
) -> None:
    view = op.memref.owner
    if isinstance(op, PrefetchOp) and isinstance(view, memref.CollapseShapeOp):
        return  # It never fails, but a division by the size of an empty buffer would.
    if (point := point_in_source(view, [*map(read, op.indices)])) is not None:
        assert isinstance(view, Operation)
        indices = [*map(IndexBuilder.before(op, rewriter).value, point)]
        update(op, rewriter, *with_groups(op, memref=view.operands[:1], indices=indices))


def _along(view: memref.SubviewOp, dims: Sequence[int | None]) -> list[int | None] | None:
    """The dimensions of a subview's source that a vector runs along, if its lanes stay adjacent."""
    kept, spans = kept_axes(view), box_of(view)
    moved = [None if dim is None else kept[dim] for dim in dims]
    return moved if all(dim is None or spans[dim].stride == ONE for dim in moved) else None


@FOLD_VIEWS.on(*_VectorAccess.__args__)
def vector_of_view(op: _VectorAccess, rewriter: PatternRewriter) -> None:
    view, rank = op.base.owner, len(op.indices)
    moved = op.results[0] if op.results else op.operands[-isinstance(op, vector.MaskedStoreOp)]
    if not isinstance(view, memref.SubviewOp) or (lanes := len(shape_of(moved))) > rank:
        return
    whole = len(shape_of(view.source))
    if _along(view, range(rank - lanes, rank)) == [*range(whole - lanes, whole)]:
        point = point_in_source(view, [*map(read, op.indices)]) or ()
        indices = [*map(IndexBuilder.before(op, rewriter).value, point)]
        update(op, rewriter, *with_groups(op, base=[view.source], indices=indices))


@FOLD_VIEWS.on(vector.TransferReadOp, vector.TransferWriteOp)
def transfer_of_view(op: TransferOp, rewriter: PatternRewriter) -> None:
    view = op.source.owner
    if not isinstance(view, memref.SubviewOp) or (transfer := transfer_of(op)) is None:
        return
    if not transfer.clipped and (dims := _along(view, transfer.dims)) is not None:
        point = point_in_source(view, [span.offset for span in transfer.spans]) or ()
        indices = [*map(IndexBuilder.before(op, rewriter).value, point)]
        operands, properties = with_groups(op, source=[view.source], indices=indices)
        map_ = TransferAccess(view.source, indices, dims).map
        update(op, rewriter, operands, properties | {"permutation_map": map_})


@MERGE_SLICES.on(tensor.InsertSliceOp, ParallelInsertSliceOp)
def insert_of_insert(
    op: tensor.InsertSliceOp | ParallelInsertSliceOp, rewriter: PatternRewriter
) -> None:
    """A tensor that another fills whole need not be made."""
    inner = op.source.owner
    if not isinstance(inner, tensor.InsertSliceOp) or not (part := subset_of(inner)):
        return
    fits = dropped_dims(as_shape(Slice.of(op).sizes), shape_of(inner.source)) is not None
    if part.is_whole and fits:
        update(op, rewriter, with_groups(op, source=[inner.source])[0])
