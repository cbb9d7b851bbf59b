"""The patterns of `linalg.pack` and `linalg.unpack`."""

from dataclasses import replace as changed

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import extents, read
from xdsl_ext.analysis.slices import ONE, ZERO, box_of
from xdsl_ext.dialects.folding import constant_of
from xdsl_ext.dialects.interfaces import tied_init
from xdsl_ext.dialects.linalg import NAMED_OPS, PackOp, UnpackOp
from xdsl_ext.dialects.linalg.operands import element_type_of, shape_of
from xdsl_ext.dialects.mixed import Slice, as_shape
from xdsl_ext.dialects.shapes import compatible, merged_shape
from xdsl_ext.dialects.tensor import extract_slice
from xdsl_ext.rewrites.canonicalization.editing import (
    made_static,
    replace,
    uncast,
    update,
    with_groups,
)
from xdsl_ext.rewrites.canonicalization.patterns import canonical
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reshapes import cast


def fills_its_tiles(op: PackOp | UnpackOp) -> bool:
    """Whether the packed tensor is known to have no element that the other lacks."""
    layout, sizes = op.layout, extents(op.unpacked)
    return all(
        count * read(layout.tile_of.get(axis, 1)) == sizes[axis]
        for axis, count in zip(layout.outer, extents(op.packed))
        if axis in layout.inner
    )


def is_same_value(a: SSAValue, b: SSAValue) -> bool:
    return a is b or (constant_of(a) is not None and constant_of(a) == constant_of(b))


@canonical(PackOp, UnpackOp)
def round_trip(op: PackOp | UnpackOp, rewriter: PatternRewriter) -> None:
    """An unpack undoes a pack. A pack undoes an unpack that has dropped nothing."""
    first = op.source.owner
    if not isinstance(first, PackOp | UnpackOp) or type(first) is type(op):
        return
    is_same_shape = compatible(first.source.type, op.dest.type) and (
        extents(first.source) == extents(op.dest)
    )
    is_lossless = isinstance(op, UnpackOp) or op.padding_value is None or fills_its_tiles(op)
    if first.layout == op.layout and is_same_shape and is_lossless:
        replace(op, rewriter, [first.source])


@canonical(PackOp)
def unused_padding(op: PackOp, rewriter: PatternRewriter) -> None:
    if op.padding_value is not None and fills_its_tiles(op):
        update(op, rewriter, *with_groups(op, padding_value=[]))


@canonical(PackOp)
def pack_of_fill(op: PackOp, rewriter: PatternRewriter) -> None:
    if not isinstance(fill := op.source.owner, NAMED_OPS["fill"]):
        return
    value = fill.operands[0]
    if value.type == element_type_of(op.dest) and is_same_value(op.padding_value or value, value):
        filled = IndexBuilder.before(op, rewriter).insert(NAMED_OPS["fill"]([value], [op.dest]))
        rewriter.replace(op, (), filled.results)


@canonical(PackOp, UnpackOp)
def overwritten_dest(op: PackOp | UnpackOp, rewriter: PatternRewriter) -> None:
    """The destination gives only its shape, which it has from the init of the op that made it."""
    if (init := tied_init(op.dest)) is not None and init.type == op.dest.type:
        update(op, rewriter, *with_groups(op, dest=[init]))


@canonical(PackOp, UnpackOp)
def static_sizes(op: PackOp | UnpackOp, rewriter: PatternRewriter) -> None:
    """Move constant tiles into the op, look behind casts, and share the sizes of uncut axes."""
    values = [uncast(op.unpacked), uncast(op.packed)]
    flat, packed = (list(shape_of(value)) for value in values)
    old = op.layout
    inner = merged_shape(packed[old.rank :], as_shape(made_static(old.tiles, 1)))
    tiles = tuple(tile if size == DYNAMIC_INDEX else size for tile, size in zip(old.tiles, inner))
    packed[old.rank :] = inner
    for position, axis in enumerate(old.outer):
        if axis not in old.inner:
            flat[axis], packed[position] = merged_shape(
                [flat[axis], packed[position]], [packed[position], flat[axis]]
            )
    layout = changed(old, tiles=tiles)
    is_new = (tuple(flat), tuple(packed)) != (shape_of(op.unpacked), shape_of(op.packed))
    if is_new and layout.fits(flat, packed, op.may_be_ragged):
        builder = IndexBuilder.before(op, rewriter)
        new = op.on(cast(builder, values[0], flat), cast(builder, values[1], packed), layout)
        replace(op, rewriter, builder.insert(new, op.result.name_hint).results)


@canonical(tensor.ExtractSliceOp)
def corner_of_unpack(op: tensor.ExtractSliceOp, rewriter: PatternRewriter) -> None:
    """Have an unpack drop what the slice would, if that leaves a part of every tile."""
    unpack, box, shape = op.source.owner, box_of(op), shape_of(op.result)
    if not (isinstance(unpack, UnpackOp) and op.source.has_one_use() and len(shape) == len(box)):
        return
    is_corner = all((span.offset, span.stride) == (ZERO, ONE) for span in box)
    is_static = DYNAMIC_INDEX not in (*shape, *shape_of(unpack.source))
    if is_corner and is_static and unpack.layout.fits(shape, shape_of(unpack.source)):
        builder = IndexBuilder.before(op, rewriter)
        dest = builder.insert(extract_slice(unpack.dest, Slice.of(op))).result
        rewriter.replace(op, (), builder.insert(unpack.on(dest, unpack.source)).results)
