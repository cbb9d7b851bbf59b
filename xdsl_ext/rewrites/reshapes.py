"""Reading and building the ops that change a tensor's shape and keep its elements in order."""

from collections.abc import Hashable, Sequence
from math import prod
from typing import NamedTuple

from xdsl.dialects import tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    IndexType,
    IntegerAttr,
    NoneAttr,
    TensorType,
    UnitAttr,
    i64,
)
from xdsl.ir import Block, Region, SSAValue

from xdsl_ext.analysis.indices import Index, extent
from xdsl_ext.dialects.linalg.model import shape_of
from xdsl_ext.dialects.mixed import Mixed, Slice, split
from xdsl_ext.dialects.shapes import grouped
from xdsl_ext.dialects.tensor import extract_slice
from xdsl_ext.rewrites.indices import IndexBuilder

Reshape = tensor.ExpandShapeOp | tensor.CollapseShapeOp


_LONGEST_CHAIN = 8
"""Through how many reshapes and casts a tensor is followed."""


class Axis(NamedTuple):
    declared: int
    """The size as the type has it, which may be dynamic where `size` is a constant."""
    size: Index

    @staticmethod
    def of(size: Index) -> "Axis":
        return Axis(DYNAMIC_INDEX if size.terms else size.constant, size)

    def mixed(self, builder: IndexBuilder) -> Mixed:
        return builder.value(self.size) if self.declared == DYNAMIC_INDEX else self.declared


def axes_of(value: SSAValue) -> list[Axis]:
    return [Axis(declared, extent(value, axis)) for axis, declared in enumerate(shape_of(value))]


def widths_of(op: Reshape) -> list[int]:
    """How many expanded dimensions each collapsed one stands for."""
    return [len(group) for group in op.reassociation]


def is_dense(value: SSAValue) -> bool:
    """Whether a value is a ranked tensor with no encoding."""
    return isinstance(value.type, TensorType) and isinstance(value.type.encoding, NoneAttr)


def views_of(value: SSAValue) -> list[SSAValue]:
    """The value, what it is a reshape or a cast of, and so on."""
    views = [value]
    while len(views) < _LONGEST_CHAIN and isinstance(
        op := views[-1].owner, Reshape | tensor.CastOp
    ):
        views.append(op.operands[0])
    return views


def contents_of(value: SSAValue) -> Hashable:
    """A key that two reshapes of one tensor to one shape share."""
    source = views_of(value)[-1]
    return value if source is value else (source, *axes_of(value))


def empty_like(builder: IndexBuilder, value: SSAValue) -> SSAValue:
    return empty(builder, axes_of(value), value)


def empty(builder: IndexBuilder, axes: Sequence[Axis], like: SSAValue) -> SSAValue:
    """An empty tensor with these axes, and the elements of `like`."""
    sizes = [builder.value(size) for declared, size in axes if declared == DYNAMIC_INDEX]
    type = _retyped(like, [axis.declared for axis in axes])
    return builder.insert(tensor.EmptyOp(sizes, type)).tensor


def pad(
    builder: IndexBuilder,
    value: SSAValue,
    axes: Sequence[Axis],
    element: SSAValue,
    nofold: bool = False,
) -> tensor.PadOp:
    """Lengthen each axis at its end."""
    pairs = list(zip(axes, axes_of(value), strict=True))
    amounts = [builder.mixed(new.size - old.size) for new, old in pairs]
    shape = [
        old.declared + amount
        if old.declared != DYNAMIC_INDEX and isinstance(amount, int)
        else new.declared
        for (new, old), amount in zip(pairs, amounts)
    ]
    body = Block([tensor.YieldOp(element)], arg_types=[IndexType()] * len(axes))
    (static, high), low = split(amounts), [0] * len(axes)
    type, flag = _retyped(value, shape), UnitAttr() if nofold else None
    op = tensor.PadOp(value, [], high, Region(body), low, static, type, flag)
    return builder.insert(op, "padded")


def corner(builder: IndexBuilder, value: SSAValue, like: SSAValue) -> SSAValue:
    """The start of each axis, with the shape of `like`."""
    sizes = [axis.mixed(builder) for axis in axes_of(like)]
    return builder.insert(
        extract_slice(value, Slice([0] * len(sizes), sizes, [1] * len(sizes)))
    ).result


def cast(builder: IndexBuilder, value: SSAValue, shape: Sequence[int]) -> SSAValue:
    if shape_of(value) == tuple(shape):
        return value
    return builder.insert(tensor.CastOp(value, _retyped(value, shape)), "cast").dest


def expand(
    builder: IndexBuilder, value: SSAValue, axes: Sequence[Axis], widths: Sequence[int]
) -> SSAValue:
    """Split the dimensions into groups of axes of these widths."""
    if len(widths) == len(axes):
        return value
    shape = [axis.declared for axis in axes]
    value = cast(builder, value, _collapsed(shape, widths))
    static, dynamic = split([axis.mixed(builder) for axis in axes])
    op = tensor.ExpandShapeOp(value, dynamic, reassociation(widths), static, _retyped(value, shape))
    return builder.insert(op, "expanded").result


def collapse(builder: IndexBuilder, value: SSAValue, widths: Sequence[int]) -> SSAValue:
    """Merge the dimensions in groups of these widths."""
    if len(widths) == len(shape_of(value)):
        return value
    op = tensor.CollapseShapeOp.build(
        operands=[value],
        result_types=[_retyped(value, _collapsed(shape_of(value), widths))],
        properties={"reassociation": reassociation(widths)},
    )
    return builder.insert(op, "collapsed").result


def _collapsed(shape: Sequence[int], widths: Sequence[int]) -> list[int]:
    return [DYNAMIC_INDEX if DYNAMIC_INDEX in g else prod(g) for g in grouped(shape, widths)]


def _retyped(value: SSAValue, shape: Sequence[int]) -> TensorType:
    type = SSAValue.get(value, type=TensorType).type
    return TensorType(type.element_type, shape, type.encoding)


def reassociation(widths: Sequence[int]) -> ArrayAttr[ArrayAttr[IntegerAttr]]:
    groups = grouped(range(sum(widths)), widths)
    return ArrayAttr(ArrayAttr(IntegerAttr(axis, i64) for axis in group) for group in groups)
