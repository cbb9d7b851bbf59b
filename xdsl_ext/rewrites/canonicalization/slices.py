"""The patterns of `tensor.extract_slice` and `memref.subview`, and what inserts share with them."""

from collections.abc import Sequence
from dataclasses import replace as changed
from typing import TypeAlias

from xdsl.dialects import memref, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, StridedLayoutAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.analysis.indices import Index, extent, read
from xdsl_ext.dialects.folding import integer_of
from xdsl_ext.dialects.mixed import Mixed, Slice, as_shape, verify_bounds
from xdsl_ext.dialects.result_shapes import kept_axes
from xdsl_ext.dialects.shapes import Ranked, compatible, is_strided, refines, shape_of, with_shape
from xdsl_ext.rewrites.canonicalization.editing import (
    made_static,
    replace,
    retype,
    uncast,
    with_groups,
)
from xdsl_ext.rewrites.canonicalization.patterns import canonical
from xdsl_ext.rewrites.indices import IndexBuilder

View: TypeAlias = tensor.ExtractSliceOp | memref.SubviewOp


def static_slice(box: Slice) -> Slice:
    return Slice(made_static(box.offsets), made_static(box.sizes), made_static(box.strides, 1))


def with_sizes(box: Slice, axes: Sequence[int], shape: Sequence[int]) -> Slice:
    """The slice with the static sizes of `shape`, whose dimensions stand for these axes."""
    known = {axis: size for axis, size in zip(axes, shape, strict=True) if size != DYNAMIC_INDEX}
    sizes = (
        size if isinstance(size, int) else known.get(axis, size)
        for axis, size in enumerate(box.sizes)
    )
    return changed(box, sizes=tuple(sizes))


def with_slice(
    op: Operation, box: Slice, **groups: Sequence[SSAValue]
) -> tuple[list[SSAValue], dict[str, Attribute]]:
    """The operands and properties of `op` on another slice, and with the named groups changed."""
    offsets, sizes, strides = box.operands
    operands, properties = with_groups(op, offsets=offsets, sizes=sizes, strides=strides, **groups)
    return operands, properties | box.properties


def is_whole(box: Slice, whole: SSAValue, part: SSAValue) -> bool:
    """Whether a slice is known to be all of `whole`, with no dimension dropped."""
    return (
        compatible(whole.type, part.type)
        and all(integer_of(offset) == 0 for offset in box.offsets)
        and all(integer_of(stride) == 1 for stride in box.strides)
        and all(read(size) == extent(whole, axis) for axis, size in enumerate(box.sizes))
    )


@canonical(tensor.ExtractSliceOp, memref.SubviewOp)
def whole_slice(op: View, rewriter: PatternRewriter) -> None:
    if is_whole(Slice.of(op), op.source, op.result):
        replace(op, rewriter, [op.source])


@canonical(tensor.ExtractSliceOp, memref.SubviewOp)
def static_view(op: View, rewriter: PatternRewriter) -> None:
    """Move constants into the op, and take the slice from before a cast."""
    source, box = uncast(op.source), Slice.of(op)
    if (source, static := static_slice(box)) != (op.source, box):
        reslice(op, rewriter, source, static, kept_axes(op))


@canonical(tensor.ExtractSliceOp, memref.SubviewOp)
def slice_of_slice(op: View, rewriter: PatternRewriter) -> None:
    """Take the slice from the first source, unless the tensor between them has other kinds of use.

    An insert into that tensor, for one, can be in place only while it matches its extract.
    """
    if not isinstance(inner := op.source.owner, type(op)):
        return
    users = (use.operation for use in op.source.uses)
    if isinstance(op, tensor.ExtractSliceOp) and not all(isinstance(u, type(op)) for u in users):
        return
    first, second, axes = Slice.of(inner), Slice.of(op), kept_axes(inner)
    offsets, strides = [*map(read, first.offsets)], [*map(read, first.strides)]
    sizes = list(first.sizes)
    for axis, offset, size, stride in zip(axes, second.offsets, second.sizes, second.strides):
        offsets[axis] += read(offset) * strides[axis]
        strides[axis] *= read(stride)
        sizes[axis] = size

    def planned(indices: Sequence[Index]) -> list[Mixed]:
        """Any value will do for one that is not yet built."""
        return [op.result if index.static is None else index.static for index in indices]

    kept = [axes[axis] for axis in kept_axes(op)]
    if _view_type(op, inner.source, Slice(planned(offsets), sizes, planned(strides)), kept):
        builder = IndexBuilder.before(op, rewriter)
        box = Slice([*map(builder.mixed, offsets)], sizes, [*map(builder.mixed, strides)])
        reslice(op, rewriter, inner.source, box, kept)


def reslice(
    op: View, rewriter: PatternRewriter, source: SSAValue, box: Slice, kept: Sequence[int]
) -> None:
    """Make `op` take the same elements as a slice of `source`, of which it keeps these axes."""
    if type := _view_type(op, source, box, kept):
        operands, properties = with_slice(op, box, source=[source])
        retype(op, rewriter, operands, [type], properties)


def _view_type(op: View, source: SSAValue, box: Slice, kept: Sequence[int]) -> Ranked | None:
    """The type of such a slice. None if it is invalid, or cannot be cast to the type of `op`."""
    old, sizes = op.result.type, as_shape(box.sizes)
    if not is_in_bounds(box, shape_of(source)):
        return None
    new = with_shape(old, [sizes[axis] for axis in kept])
    if isinstance(new, MemRefType):
        if not (
            isinstance(source.type, MemRefType) and is_strided(source.type) and is_strided(old)
        ):
            return None
        new = _subview_type(source.type, box, new)
        if new is not None and refines(old, new) and refines(new, old):
            return old
    return new if new is not None and compatible(new, old) else None


def _subview_type(source: MemRefType, box: Slice, like: MemRefType) -> MemRefType | None:
    """`like`, with the layout of the slice. Its strides tell which sizes of 1 are dropped."""
    full = memref.SubviewOp.infer_result_type(source, box.offsets, box.sizes, box.strides)
    wanted = list(zip(like.get_shape(), like.get_strides() or ()))
    strides: list[int | None] = []
    for size, stride in zip(full.get_shape(), full.get_strides() or ()):
        if (
            wanted
            and size == wanted[0][0]
            and (stride == wanted[0][1] or None in (stride, wanted[0][1]))
        ):
            strides.append(stride)
            del wanted[0]
        elif size != 1:
            return None
    layout = StridedLayoutAttr(strides, full.get_offset())
    return None if wanted else MemRefType(like.element_type, like.shape, layout, like.memory_space)


def is_in_bounds(box: Slice, shape: Sequence[int]) -> bool:
    """Whether the verifier would take this slice of that shape."""
    try:
        verify_bounds(box, shape)
    except VerifyException:
        return False
    return True
