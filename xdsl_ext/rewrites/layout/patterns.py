"""Patterns that fold packs and unpacks with their neighbours, and that spell them and pads out."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
)
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xdsl_ext.analysis.indices import extents, read
from xdsl_ext.analysis.slices import ONE, ZERO, box_of
from xdsl_ext.calling.constants import literal
from xdsl_ext.calling.errors import Fault
from xdsl_ext.compat.resources import new_resource
from xdsl_ext.dialects.folding import constant_of
from xdsl_ext.dialects.linalg import PackOp, UnpackOp
from xdsl_ext.dialects.linalg.model import Structured, shape_of
from xdsl_ext.dialects.linalg.relayout import Layout
from xdsl_ext.dialects.mixed import join
from xdsl_ext.rewrites.canonicalization.editing import replace
from xdsl_ext.rewrites.canonicalization.patterns import PatternSet
from xdsl_ext.rewrites.canonicalization.relayout import fills_its_tiles, is_same_value
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.layout.destinations import is_total, to_destination_style
from xdsl_ext.rewrites.layout.lowering import lower_pack, lower_unpack
from xdsl_ext.rewrites.reshapes import empty_like, is_dense

FOLD_CONSTANTS, FOLD_NEIGHBOURS = PatternSet(), PatternSet()
DECOMPOSE_PACKS, DECOMPOSE_PADS = PatternSet(), PatternSet()


@FOLD_CONSTANTS.on(PackOp)
def pack_constant(op: PackOp, rewriter: PatternRewriter) -> None:
    """A resource gives a resource. Elided data stays as it is, and so does a splat."""
    layout, shape = op.layout, shape_of(op.dest)
    data: Any = constant_of(op.source)
    filler = constant_of(op.padding_value) if op.padding_value else None
    is_splat = isinstance(data, DenseIntOrFPElementsAttr) and data.is_splat()
    if data is None or is_splat or DYNAMIC_INDEX in shape or (op.padding_value and filler is None):
        return
    split = [shape[axis] for axis in layout.split_order]
    whole = [
        prod(n for n, a in zip(shape, layout.axes) if a == axis) for axis in range(layout.rank)
    ]
    try:
        source = np.asarray(literal(data))
        padded = np.full(whole, 0 if filler is None else literal(filler), source.dtype)
    except Fault:
        return
    padded[tuple(map(slice, source.shape))] = source
    packed = padded.reshape(split).transpose(np.argsort(layout.split_order)).tobytes()
    type: Any = op.dest.type
    if isinstance(data, DenseResourceAttr):
        value = new_resource(f"{data.resource_handle.data}_packed", packed, type)
    else:
        value = DenseIntOrFPElementsAttr(type, BytesAttr(packed))
    constant = arith.ConstantOp.create(result_types=[type], properties={"value": value})
    rewriter.replace(op, (), IndexBuilder.before(op, rewriter).insert(constant, "packed").results)


@dataclass(frozen=True)
class FoldIntoEmpty(RewritePattern):
    """To pack or unpack an empty tensor, with no padding, leaves the destination as good."""

    single_use_only: bool = False

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, UnpackOp) or (isinstance(op, PackOp) and op.padding_value is None):
            is_free = op.source.has_one_use() or not self.single_use_only
            if isinstance(op.source.owner, tensor.EmptyOp) and is_free:
                rewriter.replace(op, (), [op.dest])


def _transposition(op: Any) -> tuple[SSAValue, list[int]] | None:
    """The input of an op that only permutes axes, and its axis for each one of the result."""
    model = Structured.of(op)
    if model is None or (len(model.inputs), len(op.results), len(model.body.ops)) != (1, 1, 1):
        return None
    if not is_dense(model.inputs[0]):
        return None
    loops = sorted(map(AffineDimExpr, range(model.num_loops)), key=str)
    if model.yielded != model.body.args[:1] or any(
        sorted(map.results, key=str) != loops for map in model.maps
    ):
        return None
    source, result = (map.results for map in model.maps)
    return model.inputs[0], [source.index(loop) for loop in result]


def _renamed(layout: Layout, axes: list[int]) -> Layout:
    """The same packed tensor, for an unpacked one that has each axis where `axes` says."""
    outer, inner = (tuple(axes[axis] for axis in part) for part in (layout.outer, layout.inner))
    return Layout(outer, inner, layout.tiles)


def _permuted(layout: Layout, order: list[int]) -> Layout | None:
    """The layout of a transposed packed tensor, unless that mixes outer and inner axes."""
    outer, inner = order[: layout.rank], order[layout.rank :]
    if max(outer, default=-1) >= layout.rank:
        return None
    return layout.transposed(outer, [axis - layout.rank for axis in inner])


def _inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _replace(
    old: Operation,
    like: PackOp | UnpackOp,
    source: SSAValue,
    layout: Layout | None,
    rewriter: PatternRewriter,
) -> None:
    """Replace an op by a pack or an unpack of `source`, if the types allow that."""
    (result,) = old.results
    is_pack = isinstance(like, PackOp)
    unpacked, packed = (source, result) if is_pack else (result, source)
    if layout is not None and layout.fits(shape_of(unpacked), shape_of(packed), like.may_be_ragged):
        builder = IndexBuilder.before(old, rewriter)
        dest = like.dest if old is like else empty_like(builder, result)
        new = like.on(source, dest, layout) if is_pack else like.on(dest, source, layout)
        replace(old, rewriter, builder.insert(new, result.name_hint).results)


@FOLD_NEIGHBOURS.on(PackOp, UnpackOp)
def transposition_before(op: PackOp | UnpackOp, rewriter: PatternRewriter) -> None:
    if found := _transposition(op.source.owner):
        source, order = found
        is_pack = isinstance(op, PackOp)
        layout = _renamed(op.layout, order) if is_pack else _permuted(op.layout, _inverse(order))
        _replace(op, op, source, layout, rewriter)


@FOLD_NEIGHBOURS.on(Operation)
def transposition_after(op: Operation, rewriter: PatternRewriter) -> None:
    first = op.operands[0].owner if op.operands else None
    if isinstance(first, PackOp | UnpackOp) and (found := _transposition(op)):
        order, is_pack = found[1], isinstance(first, PackOp)
        layout = (
            _permuted(first.layout, order) if is_pack else _renamed(first.layout, _inverse(order))
        )
        _replace(op, first, first.source, layout, rewriter)


@FOLD_NEIGHBOURS.on(PackOp)
def pad_before(op: PackOp, rewriter: PatternRewriter) -> None:
    """The pack does the padding, if that is at the ends of cut axes and has the same value."""
    pad, layout = op.source.owner, op.layout
    if not isinstance(pad, tensor.PadOp) or pad.nofold or (filler := uniform_padding(pad)) is None:
        return
    low, high = join(pad.static_low, pad.low), join(pad.static_high, pad.high)
    uncut = (amount for axis, amount in enumerate(high) if axis not in layout.inner)
    if any(read(amount) != ZERO for amount in (*low, *uncut)):
        return
    agrees = is_same_value(op.padding_value or filler, filler) or fills_its_tiles(op)
    if agrees and layout.fits(shape_of(pad.source), shape_of(op.dest)):
        rewriter.replace(op, PackOp(pad.source, op.dest, layout, filler))


def uniform_padding(op: tensor.PadOp) -> SSAValue | None:
    """The value that a pad yields, if its body does nothing else."""
    body = op.region.block
    assert body.last_op is not None
    (value,) = body.last_op.operands
    return value if len(body.ops) == 1 and value.owner is not body else None


@FOLD_NEIGHBOURS.on(tensor.ExtractSliceOp)
def slice_after(op: tensor.ExtractSliceOp, rewriter: PatternRewriter) -> None:
    """The unpack drops the ends of cut axes."""
    unpack, box = op.source.owner, box_of(op)
    if isinstance(unpack, UnpackOp) and len(box) == len(shape_of(op.result)):
        pairs = enumerate(zip(box, extents(op.source)))
        is_end = all(
            span.size == size or axis in unpack.layout.inner for axis, (span, size) in pairs
        )
        if is_end and all((span.offset, span.stride) == (ZERO, ONE) for span in box):
            _replace(op, unpack, unpack.source, unpack.layout, rewriter)


@DECOMPOSE_PACKS.on(PackOp, UnpackOp)
def decompose(op: PackOp | UnpackOp, rewriter: PatternRewriter) -> None:
    """Lower an op that has one tile along each cut axis."""
    layout = op.layout
    if all(n == 1 for axis, n in zip(layout.outer, shape_of(op.packed)) if axis in layout.inner):
        if isinstance(op, PackOp):
            lower_pack(op, rewriter, one_tile_as_slice=True)
        else:
            lower_unpack(op, rewriter, one_tile_as_slice=True)


@DECOMPOSE_PADS.on(tensor.PadOp)
def decompose_pad(op: tensor.PadOp, rewriter: PatternRewriter) -> None:
    if is_total(op):
        to_destination_style(op, rewriter)
