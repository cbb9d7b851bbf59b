"""The strides of a memref, however its layout is written."""

from itertools import accumulate
from operator import mul

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
)
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineExpr, AffineMap

from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.rewrites.tiling.linear import as_linear


def strided_layout(type: MemRefType) -> StridedLayoutAttr | None:
    """None if an element's address is not linear in its indices."""
    layout, shape = type.layout, type.get_shape()
    if isinstance(layout, NoneAttr) or layout == AffineMapAttr(AffineMap.identity(len(shape))):
        # As in MLIR, a size of 0 leaves the outer strides unknown, like a dynamic one.
        products = accumulate((max(size, 0) for size in reversed(shape)), mul, initial=1)
        return StridedLayoutAttr([stride or None for stride in products][-2::-1], 0)
    if isinstance(layout, AffineMapAttr) and len(layout.data.results) == 1:
        return _of_address(layout.data)
    return layout if isinstance(layout, StridedLayoutAttr) else None


def _of_address(map: AffineMap) -> StridedLayoutAttr | None:
    """A stride is dynamic if it changes with the symbols."""
    dims = [AffineExpr.dimension(axis) for axis in range(map.num_dims)]
    trials = ([AffineConstantExpr(scale << s) for s in range(map.num_symbols)] for scale in (1, 3))
    a, b = (as_linear(map.results[0].replace_dims_and_symbols(dims, trial)) for trial in trials)
    if a is None or b is None:
        return None
    pairs = [(a.factors.get(axis, 0), b.factors.get(axis, 0)) for axis in range(map.num_dims)]
    *strides, offset = (x if x == y else None for x, y in [*pairs, (a.constant, b.constant)])
    return StridedLayoutAttr(strides, offset)


def subview(buffer: SSAValue, at: Slice) -> memref.SubviewOp:
    """A subview of a buffer that has strides, with the very type that MLIR infers."""
    type = SSAValue.get(buffer, type=MemRefType).type
    layout = strided_layout(type)
    assert layout is not None
    whole = MemRefType(type.element_type, type.shape, layout, type.memory_space)
    moves = [0 if by == 0 else offset for offset, by in zip(at.offsets, layout.get_strides())]
    part = memref.SubviewOp.infer_result_type(whole, moves, at.sizes, at.strides)
    return memref.SubviewOp.get(buffer, at.offsets, at.sizes, at.strides, part)


def overlaps_itself(buffer: SSAValue) -> bool:
    """Whether the static strides of a buffer may give two of its elements one address."""
    type = buffer.type
    if not isinstance(type, MemRefType) or (layout := strided_layout(type)) is None:
        return False
    sizes = (2 if size == DYNAMIC_INDEX else size for size in type.get_shape())
    axes = zip(layout.get_strides(), sizes, strict=True)
    last = 0
    for stride, size in sorted((abs(by), size) for by, size in axes if by is not None and size > 1):
        if stride <= last:
            return True
        last += (size - 1) * stride
    return False
