"""`linalg.pack` and `linalg.unpack` as a padding or a slice, a reshape and a transposition."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.slices import ONE
from xdsl_ext.dialects.folding import constant_like
from xdsl_ext.dialects.linalg import NAMED_OPS, PackOp, TransposeOp, UnpackOp
from xdsl_ext.dialects.linalg.operands import element_type_of, shape_of
from xdsl_ext.dialects.mixed import Mixed, Slice
from xdsl_ext.dialects.shapes import grouped
from xdsl_ext.dialects.tensor import extract_slice, insert_slice
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.layout.neutral import padding_element
from xdsl_ext.rewrites.reshapes import Axis, axes_of, cast, collapse, empty, expand, pad


class LoweredPack(NamedTuple):
    pad: Operation
    expansion: Operation | None = None
    transposition: Operation | None = None


class LoweredUnpack(NamedTuple):
    empty: Operation | None
    transposition: Operation | None
    collapse: Operation | None
    slice: Operation


def _is_one_tile(op: PackOp | UnpackOp) -> bool:
    """Whether the packed tensor is the padded one with axes of size 1 in front."""
    layout = op.layout
    is_in_order = layout.inner == tuple(range(layout.rank))
    return is_in_order and all(size == 1 for size in shape_of(op.packed)[: layout.rank])


def _corner(sizes: Sequence[Mixed]) -> Slice:
    return Slice([0] * len(sizes), sizes, [1] * len(sizes))


def _sizes(builder: IndexBuilder, value: SSAValue) -> list[Mixed]:
    return [axis.mixed(builder) for axis in axes_of(value)]


def _maker(value: SSAValue, unless: SSAValue) -> Operation | None:
    return value.owner if value is not unless and isinstance(value.owner, Operation) else None


def _merged(axes: Sequence[Axis]) -> Axis:
    declared, sizes = zip(*axes)
    static = DYNAMIC_INDEX if DYNAMIC_INDEX in declared else prod(declared)
    return Axis(static, prod(sizes, start=ONE))


def lower_pack(op: PackOp, rewriter: PatternRewriter, one_tile_as_slice: bool) -> LoweredPack:
    builder, layout, packed = IndexBuilder.before(op, rewriter), op.layout, axes_of(op.dest)
    split = [packed[axis] for axis in layout.split_order]
    whole = [*map(_merged, grouped(split, layout.widths))]
    zero = constant_like(element_type_of(op.source), [0])
    filler = op.padding_value or padding_element(builder, op.source, zero)
    padded = pad(builder, op.source, whole, filler)
    if one_tile_as_slice and _is_one_tile(op):
        tile = cast(builder, padded.result, shape_of(op.dest)[layout.rank :])
        result = builder.insert(insert_slice(tile, op.dest, _corner(_sizes(builder, op.dest))))
        rewriter.replace(op, (), result.results)
        return LoweredPack(padded)
    expanded = expand(builder, padded.result, split, layout.widths)
    order = [*map(layout.split_order.index, range(len(split)))]
    source = cast(builder, expanded, [axis.declared for axis in split])
    transposed = builder.insert(TransposeOp(source, op.dest, order), "transposed")
    rewriter.replace(op, (), transposed.results)
    return LoweredPack(padded, _maker(expanded, padded.result), transposed)


def lower_unpack(op: UnpackOp, rewriter: PatternRewriter, one_tile_as_slice: bool) -> LoweredUnpack:
    builder, layout = IndexBuilder.before(op, rewriter), op.layout
    sizes = _sizes(builder, op.dest)
    if one_tile_as_slice and _is_one_tile(op):
        box = _corner([*[1] * layout.rank, *sizes])
        type = SSAValue.get(op.dest, type=TensorType).type
        part = builder.insert(
            tensor.ExtractSliceOp(op.source, box.offsets, box.sizes, box.strides, type)
        )
        rewriter.replace(op, (), part.results)
        return LoweredUnpack(None, None, None, part)
    packed = axes_of(op.source)
    init = empty(builder, [packed[axis] for axis in layout.split_order], op.source)
    transposed = builder.insert(TransposeOp(op.source, init, layout.split_order), "transposed")
    whole = collapse(builder, transposed.results[0], layout.widths)
    part = builder.insert(extract_slice(whole, _corner(sizes)))
    rewriter.replace(op, (), builder.insert(NAMED_OPS["copy"]([part.result], [op.dest])).results)
    return LoweredUnpack(
        _maker(init, op.dest), transposed, _maker(whole, transposed.results[0]), part
    )
