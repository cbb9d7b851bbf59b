"""Groups of patterns that change what a vector transfer reads or writes, or how."""

from xdsl.dialects import tensor, vector
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index, read
from xdsl_ext.analysis.subsets import Subset, TransferOp, subset_of, transfer_of
from xdsl_ext.dialects.mixed import join
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.canonicalization.transfers import loops_of
from xdsl_ext.rewrites.canonicalization.vector import VectorPatterns
from xdsl_ext.rewrites.vectors import Lanes, TransferAccess, VectorBuilder

FOLD_SLICES = VectorPatterns()
FOLD_PADDING = VectorPatterns()
MINOR_IDENTITY = VectorPatterns()


def _through(builder: VectorBuilder, transfer: Subset, slice: Subset) -> TransferAccess | None:
    """The place in a whole tensor of a transfer on a slice of it."""
    kept = [dim for dim in slice.dims if dim is not None]
    starts = [span.offset for span in slice.spans]
    for dim, span in zip(kept, transfer.spans):
        if span.size != Index(1) and slice.spans[dim].stride != Index(1):
            return None
        starts[dim] += span.offset * slice.spans[dim].stride
    dims = [None if dim is None else kept[dim] for dim in transfer.dims]
    return TransferAccess(slice.array, list(map(builder.value, starts)), dims, mask=transfer.mask)


@FOLD_SLICES.on(vector.TransferReadOp)
def read_of_slice(op: vector.TransferReadOp, rewriter: PatternRewriter) -> None:
    if not isinstance(op.source.owner, tensor.ExtractSliceOp):
        return
    transfer, slice = transfer_of(op), subset_of(op.source.owner)
    builder = VectorBuilder.before(op, rewriter)
    if (
        transfer
        and slice
        and not transfer.clipped
        and (place := _through(builder, transfer, slice))
    ):
        builder.replace(op, builder.read(place, shape_of(op.result), op.padding))


@FOLD_SLICES.on(tensor.InsertSliceOp)
def insert_of_write(op: tensor.InsertSliceOp, rewriter: PatternRewriter) -> None:
    transfer, builder = transfer_of(op.source.owner), VectorBuilder.before(op, rewriter)
    if transfer is None or not transfer.is_whole or (slice := subset_of(op)) is None:
        return
    if place := _through(builder, transfer, slice):
        builder.replace(op, builder.write(transfer.part, place))


@FOLD_PADDING.on(vector.TransferReadOp)
def read_of_pad(op: vector.TransferReadOp, rewriter: PatternRewriter) -> None:
    """A transfer pads at the high end by itself, along the dimensions of its vector."""
    pad = op.source.owner
    if not isinstance(pad, tensor.PadOp) or not (transfer := transfer_of(op)):
        return
    body = pad.region.block
    low, high = join(pad.static_low, pad.low), join(pad.static_high, pad.high)
    padded = [dim for dim, size in enumerate(high) if read(size).static != 0]
    assert body.last_op is not None
    (value,) = body.last_op.operands
    if (
        transfer.is_exact
        and all(read(size).static == 0 for size in low)
        and set(padded) <= set(transfer.dims)
        and not pad.is_ancestor(value.owner)
    ):
        builder, place = (
            VectorBuilder.before(op, rewriter),
            TransferAccess(pad.source, op.indices, transfer.dims, padded),
        )
        builder.replace(op, builder.read(place, shape_of(op.result), value))


@MINOR_IDENTITY.on(vector.TransferReadOp, vector.TransferWriteOp)
def minor_identity(op: TransferOp, rewriter: PatternRewriter) -> None:
    """The transfer moves a box of the last dimensions; other ops transpose and broadcast it."""
    if op.permutation_map.data.is_minor_identity() or (transfer := transfer_of(op)) is None:
        return
    rank, used = len(transfer.spans), [dim for dim in transfer.dims if dim is not None]
    dims = tuple(range(min(used, default=rank), rank))
    box = {dim: transfer.spans[dim].size.constant for dim in dims}
    builder, shape = VectorBuilder.before(op, rewriter), list(box.values())
    place = TransferAccess(
        op.source, op.indices, dims, transfer.clipped, op.mask and builder.reshape(op.mask, shape)
    )
    lanes = Lanes(transfer.part, loops_of(transfer))
    if isinstance(op, vector.TransferReadOp):
        moved = Lanes(builder.read(place, shape, op.padding), dims)
        builder.replace(op, builder.arrange(moved, lanes.extents))
    else:
        builder.replace(op, builder.write(builder.arrange(lanes, box), place))
