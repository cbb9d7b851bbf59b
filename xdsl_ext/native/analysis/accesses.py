"""The box of elements that a load, a store or a vector transfer reaches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects import affine, memref, vector
from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.indices.reading import results_of
from xdsl_ext.analysis.masks import mask_sizes
from xdsl_ext.dialects.interfaces import is_buffer
from xdsl_ext.dialects.shapes import shape_of

LOADS = (memref.LoadOp, affine.LoadOp, vector.LoadOp, affine.VectorLoadOp, vector.MaskedLoadOp)
STORES = (
    memref.StoreOp,
    affine.StoreOp,
    vector.StoreOp,
    affine.VectorStoreOp,
    vector.MaskedStoreOp,
)
TRANSFERS = (vector.TransferReadOp, vector.TransferWriteOp)


@dataclass(frozen=True)
class Access:
    buffer: SSAValue
    map: AffineMap
    """From `operands` to the first element."""
    operands: Sequence[SSAValue]
    axes: Mapping[int, int]
    """For each dimension of the buffer that the vector runs along, in order, the vector's axis."""
    moved: SSAValue
    """What is loaded or stored."""
    writes: bool
    mask: SSAValue | None
    clipped: Sequence[int]
    """The dimensions past whose end lanes are left out."""

    @staticmethod
    def of(op: Operation) -> "Access | None":
        if not isinstance(op, LOADS + STORES + TRANSFERS):
            return None
        position = next(n for n, operand in enumerate(op.operands) if is_buffer(operand))
        buffer, writes = op.operands[position], not op.results
        moved = op.operands[0 if position else -1] if writes else op.results[0]
        rank, lanes = len(shape_of(buffer)), len(shape_of(moved))
        written = op.properties.get("map")
        map = written.data if isinstance(written, AffineMapAttr) else AffineMap.identity(rank)
        operands = op.operands[position + 1 :][: map.num_dims + map.num_symbols]
        axes, clipped = dict(enumerate(range(lanes), rank - lanes)), ()
        if isinstance(op, TRANSFERS):
            results = enumerate(op.permutation_map.data.results)
            axes = dict(sorted((r.position, n) for n, r in results if isinstance(r, AffineDimExpr)))
            clipped = [dim for dim, axis in axes.items() if not op.in_bounds.data[axis]]
        return Access(
            buffer, map, operands, axes, moved, writes, getattr(op, "mask", None), clipped
        )

    @cached_property
    def offsets(self) -> list[Index]:
        return results_of(self.map, self.operands)

    @cached_property
    def active(self) -> list[Index] | None:
        """The sizes less the lanes that are masked off. None if the rest may be no box."""
        sizes = mask_sizes(self.mask) if self.mask else ()
        if sizes is None or len(sizes) > len(self.axes):
            return None
        known = dict(zip(self.axes, sizes))
        return [known.get(dim, Index(size)) for dim, size in enumerate(self.sizes)]

    @cached_property
    def sizes(self) -> list[int]:
        shape, dims = shape_of(self.moved), range(len(self.map.results))
        return [shape[self.axes[dim]] if dim in self.axes else 1 for dim in dims]
