"""The strides of a memref, however its layout is written, and whether they keep elements apart."""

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

from xdsl_ext.analysis.indices import as_linear
from xdsl_ext.analysis.slices import box_of
from xdsl_ext.dialects.interfaces import view_source


def strided_layout(type: MemRefType) -> StridedLayoutAttr | None:
    """None if an element's address is not linear in its indices."""
    layout, shape = type.layout, type.get_shape()
    if _is_identity(type):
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


def is_injective(buffer: SSAValue) -> bool | None:
    """Whether each element of a buffer has its own address. None if only a run can tell."""
    return _has_injective_type(layout_source(buffer))


def layout_source(buffer: SSAValue) -> SSAValue:
    """The buffer behind the views that keep elements apart, where their types leave that open."""
    while _has_injective_type(buffer) is None and (source := view_source(buffer)):
        match view := buffer.owner:
            case memref.ReinterpretCastOp():
                break
            case memref.SubviewOp() if not all(span.ascends for span in box_of(view)):
                break
            case _:
                buffer = source
    return buffer


def _has_injective_type(buffer: SSAValue) -> bool | None:
    type = buffer.type
    if not isinstance(type, MemRefType):
        return None
    if _is_identity(type):
        return True
    if (layout := strided_layout(type)) is None:
        return False
    axes = [(by, size) for by, size in zip(layout.get_strides(), type.get_shape()) if size != 1]
    known = sorted((abs(by), size) for by, size in axes if by is not None)
    last = 0
    for stride, size in known:
        if stride <= last:
            return False
        last += (max(size, 2) - 1) * stride
    is_open = len(known) < len(axes) or any(size == DYNAMIC_INDEX for _, size in known[:-1])
    return None if is_open else True


def _is_identity(type: MemRefType) -> bool:
    identity = AffineMapAttr(AffineMap.identity(type.get_num_dims()))
    return isinstance(type.layout, NoneAttr) or type.layout == identity
