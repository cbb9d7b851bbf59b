"""Lowering vector transfers: to those of a lower rank, to those in bounds, and to plain loads."""

from collections.abc import Callable
from functools import partial, reduce

from xdsl.dialects import arith, scf, vector
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.subsets import Subset, TransferOp, transfer_of
from xdsl_ext.dialects.shapes import is_strided, shape_of
from xdsl_ext.dialects.vector.kinds import Kind
from xdsl_ext.rewrites.canonicalization.transfers import known_in_bounds
from xdsl_ext.rewrites.canonicalization.vector import VectorPatterns
from xdsl_ext.rewrites.vectorization.lowering import MAX_ROWS
from xdsl_ext.rewrites.vectors import Lanes, TransferAccess, VectorBuilder

SPLIT_TRANSFERS = VectorPatterns()
SPLIT_TRANSFERS.on(vector.TransferReadOp, vector.TransferWriteOp)(known_in_bounds)


def _up_to_rank(
    pattern: Callable[[int, TransferOp, PatternRewriter], None],
) -> Callable[[int], VectorPatterns]:
    def patterns(rank: int) -> VectorPatterns:
        own = VectorPatterns()
        own.on(vector.TransferReadOp, vector.TransferWriteOp)(partial(pattern, rank))
        return own

    return patterns


def _in_bounds_mask(builder: VectorBuilder, transfer: Subset) -> SSAValue | None:
    """The mask under which the transfer needs no clipping."""
    dims = sorted(dim for dim in transfer.dims if dim is not None)
    left = [whole.size - span.offset for whole, span in zip(transfer.whole, transfer.spans)]
    counts = [left[dim] if dim in transfer.clipped else None for dim in dims]
    inside = builder.mask(counts, [transfer.spans[dim].size.constant for dim in dims])
    if inside and transfer.mask:
        return builder.combine(Kind.AND, inside, transfer.mask)
    return inside or transfer.mask


def _move(builder: VectorBuilder, op: TransferOp, place: TransferAccess) -> SSAValue:
    """Do what `op` does, at another place."""
    if isinstance(op, vector.TransferReadOp):
        return builder.read(place, shape_of(op.result), op.padding)
    return builder.write(op.vector, place)


@_up_to_rank
def unroll_transfers(rank: int, op: TransferOp, rewriter: PatternRewriter) -> None:
    """One transfer for each position along the first dimension of the vector."""
    if (transfer := transfer_of(op)) is None or len(transfer.dims) <= max(rank, 1):
        return
    (first, *dims), (count, *shape) = transfer.dims, shape_of(transfer.part)
    moving = sorted(dim for dim in dims if dim is not None)
    if count > MAX_ROWS or not (moving or transfer.is_exact):
        return
    builder, clipped = VectorBuilder.before(op, rewriter), transfer.clipped
    mask = transfer.mask
    if first in clipped:
        mask, clipped = _in_bounds_mask(builder, transfer), ()
    if mask and first is not None:
        lanes = Lanes(mask, tuple(sorted([first, *moving])))
        mask = builder.arrange(lanes, {dim: lanes.extents[dim] for dim in (first, *moving)})

    def place(array: SSAValue, i: int) -> TransferAccess:
        start = [span.offset + i * (dim == first) for dim, span in enumerate(transfer.spans)]
        own = builder.extract(mask, [i]) if mask and first is not None else mask
        return TransferAccess(array, [*map(builder.value, start)], dims, clipped, own)

    if isinstance(op, vector.TransferReadOp):
        rows = builder.assemble(
            [count], lambda at: builder.read(place(op.source, *at), shape, op.padding)
        )
        builder.replace(op, rows)
        return
    array = op.source
    for i in range(count):
        array = builder.write(builder.extract(op.vector, [i]), place(array, i))
    builder.replace(op, array)


@_up_to_rank
def to_loads_and_stores(rank: int, op: TransferOp, rewriter: PatternRewriter) -> None:
    """For a box of the last dimensions of a memref whose rows are contiguous."""
    type, transfer = op.source.type, transfer_of(op)
    if not (transfer and isinstance(type, MemRefType) and is_strided(type)) or transfer.clipped:
        return
    shape, is_dense = shape_of(transfer.part), [*(type.get_strides() or ())][-1:] == [1]
    if not (is_dense and op.permutation_map.data.is_minor_identity()):
        return
    if not 0 < len(shape) <= (min(rank, 1) if op.mask else rank):
        return
    builder, at = VectorBuilder.before(op, rewriter), [op.source, *op.indices]
    match op, op.mask:
        case vector.TransferReadOp(), None:
            kind, operands = vector.LoadOp, at
        case vector.TransferReadOp(), mask:
            kind, operands = vector.MaskedLoadOp, [*at, mask, builder.broadcast(op.padding, shape)]
        case _, None:
            kind, operands = vector.StoreOp, [transfer.part, *at]
        case _, mask:
            kind, operands = vector.MaskedStoreOp, [*at, mask, transfer.part]
    rewriter.replace(op, kind.create(operands=operands, result_types=op.result_types))


@SPLIT_TRANSFERS.on(vector.TransferReadOp, vector.TransferWriteOp)
def full_or_partial(op: TransferOp, rewriter: PatternRewriter) -> None:
    """A vector that turns out to fit is moved whole, and any other under a mask."""
    if (transfer := transfer_of(op)) is None or not transfer.clipped:
        return
    builder, whole, spans = VectorBuilder.before(op, rewriter), transfer.whole, transfer.spans
    ends = ((spans[dim].offset, whole[dim].size - spans[dim].size) for dim in transfer.clipped)
    tests = [
        builder.build(arith.CmpiOp(builder.value(a), builder.value(b), "sle")) for a, b in ends
    ]
    blocks = Block(), Block()
    fits = reduce(partial(builder.combine, Kind.AND), tests)
    branch = builder.insert(scf.IfOp(fits, op.result_types, Region(blocks[0]), Region(blocks[1])))
    for block in blocks:
        inner = builder.at(InsertPoint.at_end(block))
        mask = op.mask if block is blocks[0] else _in_bounds_mask(inner, transfer)
        moved = _move(inner, op, TransferAccess(op.source, op.indices, transfer.dims, mask=mask))
        inner.insert(scf.YieldOp(*[moved][: len(op.results)]))
    rewriter.replace(op, (), branch.results)
