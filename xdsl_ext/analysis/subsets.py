"""The part of an array that a slice or a vector transfer takes out or puts in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, singledispatch

from xdsl.dialects import tensor, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.utils.hints import isa

from xdsl_ext.analysis.effects import has_fixed_body
from xdsl_ext.analysis.indices import Index, at_most, extents, read
from xdsl_ext.analysis.masks import mask_sizes
from xdsl_ext.analysis.slices import ZERO, Box, Span, box_of
from xdsl_ext.dialects.mixed import dropped_dims
from xdsl_ext.dialects.shapes import shape_of

TransferOp = vector.TransferReadOp | vector.TransferWriteOp


@dataclass(frozen=True)
class Subset:
    """An insertion has the part as its first operand and the array as its second."""

    op: Operation
    is_insertion: bool
    spans: Box
    dims: tuple[int | None, ...]
    """For each dimension of the part, that of the array; None where the part only repeats."""
    clipped: tuple[int, ...] = ()
    """The dimensions of the array along which lanes past the end are left out."""
    mask: SSAValue | None = None

    @property
    def array(self) -> SSAValue:
        return self.op.operands[self.is_insertion]

    @property
    def part(self) -> SSAValue:
        return self.op.operands[0] if self.is_insertion else self.op.results[0]

    @property
    def is_exact(self) -> bool:
        """Whether the op moves every element in its spans."""
        return not self.clipped and self.mask is None

    @cached_property
    def unmasked(self) -> Box | None:
        """The spans less the lanes that are masked off. None if the rest may be no box."""
        if self.mask is None:
            return self.spans
        if (sizes := mask_sizes(self.mask)) is None:
            return None
        active = dict(zip(sorted(dim for dim in self.dims if dim is not None), sizes))
        return tuple(Span(s.offset, active.get(dim, s.size)) for dim, s in enumerate(self.spans))

    @property
    def key(self) -> object:
        """Equal for subsets of one array whose parts hold the same elements in the same places."""
        return self.spans, self.dims, self.part.type, self.clipped, self.unmasked or self.mask

    @property
    def whole(self) -> list[Span]:
        return [Span(ZERO, extent) for extent in extents(self.array)]

    @property
    def is_whole(self) -> bool:
        return not self.clipped and self.unmasked == tuple(self.whole)

    def is_within(self, array: SSAValue) -> bool:
        """Whether the op is shown to be valid on this array, wherever its operands are defined."""
        pairs = zip((Span(ZERO, size) for size in extents(array)), self.unmasked or self.spans)
        return all(whole.contains(span) and at_most(0, span.size) for whole, span in pairs)

    def is_disjoint(self, other: Subset) -> bool:
        """Whether they are known to share no index."""
        return any(a.precedes(b) or b.precedes(a) for a, b in zip(self.spans, other.spans))

    def covers(self, other: Subset) -> bool:
        """Whether this op is known to move each element that the other moves."""
        pairs = zip(self.spans, other.spans)
        return self.key == other.key or (self.is_exact and all(a.contains(b) for a, b in pairs))


@singledispatch
def subset_of(op: object) -> Subset | None:
    """What an op extracts or inserts, if that is a box of known shape."""
    return None


@subset_of.register
def _slice(op: tensor.ExtractSliceOp | tensor.InsertSliceOp) -> Subset | None:
    spans, is_insertion = box_of(op), isinstance(op, tensor.InsertSliceOp)
    part = op.source if is_insertion else op.result
    dropped: Sequence[int] = dropped_dims(op.static_sizes.get_values(), shape_of(part)) or ()
    return Subset(op, is_insertion, spans, tuple(d for d in range(len(spans)) if d not in dropped))


@subset_of.register
def _transfer(op: TransferOp) -> Subset | None:
    is_insertion = isinstance(op, vector.TransferWriteOp)
    moved = op.vector if isinstance(op, vector.TransferWriteOp) else op.result
    assert isa(moved.type, VectorType)
    is_plain = moved.type.element_type == op.source.type.element_type  # pyright: ignore[reportAttributeAccessIssue]
    if not is_plain or moved.type.get_num_scalable_dims() or has_fixed_body(op.parent_op()):
        return None
    if op.mask and not op.permutation_map.data.used_dims():
        return None  # The one lane of its mask runs along no dimension.
    dims = transfer_dims(op)
    sizes = dict(zip(dims, shape_of(moved)))
    spans = (Span(read(start), Index(sizes.get(dim, 1))) for dim, start in enumerate(op.indices))
    clipped = (dim for dim, within in zip(dims, op.in_bounds) if dim is not None and not within)
    return Subset(op, is_insertion, tuple(spans), dims, tuple(clipped), op.mask)


def transfer_dims(op: TransferOp) -> tuple[int | None, ...]:
    """What `Subset.dims` is for a transfer."""
    results = op.permutation_map.data.results
    return tuple(expr.position if isinstance(expr, AffineDimExpr) else None for expr in results)


def transfer_of(op: object) -> Subset | None:
    return subset_of(op) if isinstance(op, TransferOp) else None
