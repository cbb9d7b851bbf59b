"""The parts of arrays that ops name: slices, transfers, loads and stores."""

from __future__ import annotations

from dataclasses import dataclass
from functools import singledispatch

from xdsl.dialects import affine, memref, tensor, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.indices import Index, read
from xdsl_ext.analysis.indices.reading import results_of
from xdsl_ext.analysis.slices import Box, Span, box_of
from xdsl_ext.analysis.subsets import TransferOp, transfer_dims
from xdsl_ext.dialects.mixed import dropped_dims
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.tensor import ParallelInsertSliceOp


@dataclass(frozen=True)
class Place:
    """A box in an array."""

    array: SSAValue
    spans: Box
    dims: tuple[int | None, ...]
    """For each dimension of the part, that of the array; None where the part only repeats."""

    def within(self, outer: Place) -> Place:
        """The same elements, if `array` is the part `outer`."""
        spans = list(outer.spans)
        for span, dim in zip(self.spans, outer.dims, strict=True):
            assert dim is not None
            start, by = spans[dim].offset, spans[dim].stride
            spans[dim] = Span(start + span.offset * by, span.size, span.stride * by)
        dims = tuple(None if dim is None else outer.dims[dim] for dim in self.dims)
        return Place(outer.array, tuple(spans), dims)


_Slice = tensor.ExtractSliceOp | memref.SubviewOp
_InsertSlice = tensor.InsertSliceOp | ParallelInsertSliceOp
_AffineLoad = affine.LoadOp | affine.VectorLoadOp
_AffineStore = affine.StoreOp | affine.VectorStoreOp
_Load = tensor.ExtractOp | memref.LoadOp | vector.LoadOp
_Store = tensor.InsertOp | memref.StoreOp | vector.StoreOp


def is_slice(op: object) -> bool:
    """Whether the op's result is itself an array, and a part of its first operand."""
    return isinstance(op, _Slice)


def is_store(op: Operation) -> bool:
    """Whether the op puts its first operand into its second."""
    return isinstance(op, _InsertSlice | _AffineStore | _Store | vector.TransferWriteOp)


def _ends(op: Operation) -> tuple[SSAValue, SSAValue]:
    """The array and the part."""
    return (op.operands[1], op.operands[0]) if is_store(op) else (op.operands[0], op.results[0])


@singledispatch
def place_of(op: object) -> Place | None:
    """What an op takes from an array or puts into it."""
    return None


@place_of.register
def _slice(op: _Slice | _InsertSlice) -> Place:
    spans, (array, part) = box_of(op), _ends(op)
    dropped = dropped_dims(op.static_sizes.get_values(), shape_of(part)) or ()
    return Place(array, spans, tuple(dim for dim in range(len(spans)) if dim not in dropped))


@place_of.register
def _transfer(op: TransferOp) -> Place:
    return _at(op, [*map(read, op.indices)], transfer_dims(op))


@place_of.register
def _access(op: _Load | _Store) -> Place:
    return _at(op, [*map(read, op.indices)])


@place_of.register
def _affine_access(op: _AffineLoad | _AffineStore) -> Place:
    return _at(op, results_of(op.map.data, op.indices))


def _at(op: Operation, starts: list[Index], dims: tuple[int | None, ...] | None = None) -> Place:
    """By default, a vector lies along the last dimensions."""
    array, part = _ends(op)
    is_vector = isinstance(part.type, VectorType) and op.dialect_name() != "memref"
    shape = shape_of(part) if is_vector else ()
    dims = tuple(range(len(starts)))[len(starts) - len(shape) :] if dims is None else dims
    sizes = dict(zip(dims, shape))
    spans = (Span(start, Index(sizes.get(dim, 1))) for dim, start in enumerate(starts))
    return Place(array, tuple(spans), dims)
