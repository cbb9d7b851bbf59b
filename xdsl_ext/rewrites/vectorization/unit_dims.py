"""Dropping dimensions of size 1 from vector ops. Shape casts add them again, and cancel out."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from xdsl.dialects import vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.slices import ZERO
from xdsl_ext.analysis.subsets import Subset, TransferOp, transfer_of
from xdsl_ext.dialects.interfaces import Elementwise, lookup
from xdsl_ext.dialects.linalg.structured import projection
from xdsl_ext.dialects.mixed import dropped_dims
from xdsl_ext.dialects.shapes import is_strided, shape_of
from xdsl_ext.dialects.vector import ContractionOp, TransposeOp
from xdsl_ext.rewrites.canonicalization.vector import VectorPatterns
from xdsl_ext.rewrites.unit_dims import squeeze
from xdsl_ext.rewrites.vectorization.contraction import Contraction
from xdsl_ext.rewrites.vectors import Shape, TransferAccess, VectorBuilder

LEADING = VectorPatterns()
ANYWHERE = VectorPatterns()
INNERMOST_OF_MEMREFS = VectorPatterns()
ALL_OF_MEMREFS = VectorPatterns()

_Units = Callable[[Shape], Sequence[int]]
"""Chooses some of the dimensions of size 1, and leaves at least one dimension."""


def _leading(shape: Shape) -> Sequence[int]:
    return range(next((dim for dim, size in enumerate(shape) if size != 1), len(shape) - 1))


def _trailing(shape: Shape) -> Sequence[int]:
    return [len(shape) - 1 - dim for dim in _leading(shape[::-1])]


def _all(shape: Shape) -> Sequence[int]:
    units = [dim for dim, size in enumerate(shape) if size == 1]
    return units[:-1] if len(units) == len(shape) else units


def _without(shape: Shape, dropped: Collection[int]) -> list[int]:
    return [size for dim, size in enumerate(shape) if dim not in dropped]


def _elementwise(units: _Units, op: Operation, rewriter: PatternRewriter) -> None:
    if not (lookup(op, Elementwise) or isinstance(op, vector.FMAOp)):
        return
    shape = shape_of(op.results[0])
    if not isinstance(op.results[0].type, VectorType) or not (dropped := units(shape)):
        return
    builder, narrow = VectorBuilder.before(op, rewriter), _without(shape, dropped)
    operands = [builder.reshape(each, narrow) if shape_of(each) else each for each in op.operands]
    rewriter.replace(op, (), [builder.reshape(each, shape) for each in builder.like(op, operands)])


LEADING.on(Operation)(partial(_elementwise, _leading))
ANYWHERE.on(Operation)(partial(_elementwise, _all))


@ANYWHERE.on(TransposeOp)
def transpose(op: TransposeOp, rewriter: PatternRewriter) -> None:
    shape = shape_of(op.vector)
    if dropped := _all(shape):
        builder, kept = VectorBuilder.before(op, rewriter), _without(range(len(shape)), dropped)
        order = [kept.index(dim) for dim in op.permutation.get_values() if dim in kept]
        moved = builder.transpose(builder.reshape(op.vector, _without(shape, dropped)), order)
        builder.replace(op, builder.reshape(moved, shape_of(op.result)))


@LEADING.on(ContractionOp)
def contraction(op: ContractionOp, rewriter: PatternRewriter) -> None:
    whole = Contraction.of(op)
    dropped = {whole.acc.loops[dim] for dim in _leading(shape_of(op.acc))}
    if not dropped or any(dropped.issuperset(each.loops) for each in whole):
        return
    builder, loops = (
        VectorBuilder.before(op, rewriter),
        [n for n in whole.extents if n not in dropped],
    )
    kept = [{n: size for n, size in each.extents.items() if n in loops} for each in whole]
    lhs, rhs, acc = map(builder.arrange, whole, kept)
    new = ContractionOp(
        lhs, rhs, acc, [projection(len(loops), [*map(loops.index, k)]) for k in kept]
    )
    new.kind = op.kind
    builder.replace(op, builder.reshape(builder.build(new), shape_of(op.result)))


def _narrow(
    op: TransferOp,
    transfer: Subset,
    axes: Collection[int],
    kept: Sequence[int],
    rewriter: PatternRewriter,
) -> None:
    """Move the vector without these axes, in the array with only the `kept` dimensions."""
    shape, builder = shape_of(transfer.part), VectorBuilder.before(op, rewriter)
    dims = [dim for axis, dim in enumerate(transfer.dims) if axis not in axes]
    moving = sorted(dim for dim in dims if dim is not None)
    if not axes or not dims or (op.mask and not moving):
        return
    place = TransferAccess(
        squeeze(builder, op.source, kept),
        [op.indices[dim] for dim in kept],
        [None if dim is None else kept.index(dim) for dim in dims],
        [kept.index(dim) for dim in moving if dim in transfer.clipped],
        op.mask and builder.reshape(op.mask, [transfer.spans[d].size.constant for d in moving]),
    )
    if isinstance(op, vector.TransferReadOp):
        moved: SSAValue = builder.read(place, _without(shape, axes), op.padding)
        builder.replace(op, builder.reshape(moved, shape))
    else:
        builder.replace(op, builder.write(builder.reshape(op.vector, _without(shape, axes)), place))


@LEADING.on(vector.TransferReadOp, vector.TransferWriteOp)
def leading_of_transfer(op: TransferOp, rewriter: PatternRewriter) -> None:
    if transfer := transfer_of(op):
        axes = _leading(shape_of(transfer.part))
        if not any(transfer.dims[axis] in transfer.clipped for axis in axes):
            _narrow(op, transfer, axes, range(len(op.indices)), rewriter)


def _of_memref(units: _Units, op: TransferOp, rewriter: PatternRewriter) -> None:
    if is_strided(op.source.type) and (transfer := transfer_of(op)):
        at_start = (dim for dim in units(shape_of(op.source)) if transfer.spans[dim].offset == ZERO)
        dropped = {dim for dim in at_start if transfer.spans[dim].size.constant == 1}
        axes = [axis for axis, dim in enumerate(transfer.dims) if dim in dropped]
        kept, shape = _without(range(len(op.indices)), dropped), shape_of(op.source)
        # A subview's sizes must tell which dimensions it drops.
        if dropped_dims(shape, _without(shape, dropped)) == sorted(dropped):
            _narrow(op, transfer, axes, kept, rewriter)


for _patterns, _units in (INNERMOST_OF_MEMREFS, _trailing), (ALL_OF_MEMREFS, _all):
    _patterns.on(vector.TransferReadOp, vector.TransferWriteOp)(partial(_of_memref, _units))
