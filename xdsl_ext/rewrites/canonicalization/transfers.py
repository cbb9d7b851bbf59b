"""The patterns of `vector.transfer_read` and `vector.transfer_write`."""

from collections.abc import Iterator

from xdsl.dialects import vector
from xdsl.dialects.builtin import i1
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.masks import is_full
from xdsl_ext.analysis.subsets import Subset, TransferOp, transfer_of
from xdsl_ext.dialects.folding import constant_like, number_of
from xdsl_ext.dialects.shapes import shape_of, with_element_type
from xdsl_ext.rewrites.canonicalization.editing import retype, uncast, update, with_groups
from xdsl_ext.rewrites.canonicalization.patterns import canonical
from xdsl_ext.rewrites.canonicalization.vector import VectorPatterns
from xdsl_ext.rewrites.vectors import Lanes, VectorBuilder, flags, is_poison

MAX_WRITES = 64
"""How far back a chain of writes is searched, so that a long one costs linear time."""

TRANSFERS = VectorPatterns()
canonical(vector.TransferReadOp, vector.TransferWriteOp)(TRANSFERS.match_and_rewrite)


def loops_of(transfer: Subset) -> tuple[int, ...]:
    """Numbers the dimensions of the vector by those of the array, and a broadcast below 0."""
    return tuple(~axis if dim is None else dim for axis, dim in enumerate(transfer.dims))


def padded(builder: VectorBuilder, write: Subset, padding: SSAValue) -> SSAValue:
    """A written vector as it would be read back, with the padding in the lanes left out."""
    value, dims = write.part, loops_of(write)
    if write.mask and not is_poison(padding):
        mask = builder.arrange(Lanes(write.mask, tuple(sorted(dims))), Lanes(value, dims).extents)
        value = builder.select(
            builder.as_type(mask, with_element_type(value.type, i1)), value, padding
        )
    if write.clipped and not is_poison(padding):
        left = [whole.size - span.offset for whole, span in zip(write.whole, write.spans)]
        counts = [left[dim] if dim in write.clipped else None for dim in dims]
        value = builder.select(builder.mask(counts, shape_of(value)), value, padding)
    return value


def _writes_before(tensor: SSAValue) -> Iterator[Subset]:
    """The writes that led to this tensor, from the last."""
    for _ in range(MAX_WRITES):
        if (write := transfer_of(tensor.owner)) is None:
            return
        yield write
        tensor = write.array


@TRANSFERS.on(vector.TransferReadOp, vector.TransferWriteOp)
def transfer_of_cast(op: TransferOp, rewriter: PatternRewriter) -> None:
    if (array := uncast(op.source)) is not op.source:
        is_write = isinstance(op, vector.TransferWriteOp)
        operands = [*op.operands[:is_write], array, *op.operands[is_write + 1 :]]
        retype(op, rewriter, operands, [array.type] if is_write and op.results else op.result_types)


@TRANSFERS.on(vector.TransferReadOp, vector.TransferWriteOp)
def known_in_bounds(op: TransferOp, rewriter: PatternRewriter) -> None:
    if all(op.in_bounds) or (transfer := transfer_of(op)) is None:
        return
    whole = transfer.whole
    clipped = [dim for dim in transfer.clipped if not whole[dim].contains(transfer.spans[dim])]
    if (in_bounds := flags([dim not in clipped for dim in transfer.dims])) != op.in_bounds:
        update(op, rewriter, op.operands, {"in_bounds": in_bounds})


@TRANSFERS.on(vector.TransferReadOp, vector.TransferWriteOp)
def full_mask(op: TransferOp, rewriter: PatternRewriter) -> None:
    if op.mask and is_full(op.mask):
        update(op, rewriter, *with_groups(op, mask=()))


@TRANSFERS.on(vector.TransferReadOp)
def read_of_write(op: vector.TransferReadOp, rewriter: PatternRewriter) -> None:
    """The vector that was written to a tensor need not be read back."""
    if not isinstance(op.source.owner, vector.TransferWriteOp):
        return
    if (read := transfer_of(op)) is None:
        return
    write = next((each for each in _writes_before(op.source) if not each.is_disjoint(read)), None)
    if write is None or write.clipped or not write.covers(read):
        return
    builder, written = VectorBuilder.before(op, rewriter), write.part.owner
    if write.key == read.key:
        builder.replace(op, padded(builder, write, op.padding))
        return
    if op.mask and not is_poison(op.padding):
        return
    if write.spans == read.spans:
        lanes = Lanes(write.part, loops_of(write))
    elif (splat := constant_like(op.result.type, [number_of(write.part)])) is not None:
        lanes = Lanes(builder.constant(splat), loops_of(read))
    elif isinstance(written, vector.BroadcastOp) and not shape_of(written.source):
        lanes = Lanes(written.source)
    else:
        return
    value = builder.arrange(lanes, Lanes(op.result, loops_of(read)).extents)
    builder.replace(op, builder.as_type(value, op.result.type))


@TRANSFERS.on(vector.TransferWriteOp)
def write_of_read(op: vector.TransferWriteOp, rewriter: PatternRewriter) -> None:
    """Putting back what was read from a tensor gives that tensor."""
    if op.result is None or (read := transfer_of(op.vector.owner)) is None:
        return
    write = transfer_of(op)
    if write is None or write.key != read.key or read.array.type != op.result.type:
        return
    if read.array is write.array or (read.is_whole and write.is_whole):
        rewriter.replace(op, (), [read.array])


@TRANSFERS.on(vector.TransferWriteOp)
def write_after_write(op: vector.TransferWriteOp, rewriter: PatternRewriter) -> None:
    """A write to a tensor is idle if all that it wrote is written again before any read."""
    if not isinstance(op.source.owner, vector.TransferWriteOp) or not (write := transfer_of(op)):
        return
    for earlier in _writes_before(op.source):
        if not earlier.op.results[0].has_one_use():
            return
        if write.covers(earlier):
            rewriter.replace(earlier.op, (), [earlier.array])
            return
