"""Changing the operands and the types of an op, with casts where its users expect the old ones."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from xdsl.dialects import memref, tensor
from xdsl.dialects.builtin import DenseArrayBase, TensorType, UnrankedTensorType, i32
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.dialects.casts import refines

OpT = TypeVar("OpT", bound=Operation)

SEGMENT_SIZES = "operandSegmentSizes"


def segment_sizes(*groups: Sequence[object]) -> dict[str, Attribute]:
    """The property that divides the operands of an op into these groups."""
    return {SEGMENT_SIZES: DenseArrayBase.from_list(i32, [len(group) for group in groups])}


def update(
    op: Operation,
    rewriter: PatternRewriter,
    operands: Sequence[SSAValue],
    properties: Mapping[str, Attribute] = {},
) -> None:
    """Give `op` other operands, and other values for some of its properties."""
    op.operands = list(operands)
    op.properties.update(properties)
    rewriter.notify_op_modified(op)


def rebuild(
    op: OpT,
    rewriter: PatternRewriter,
    operands: Sequence[SSAValue],
    result_types: Sequence[Attribute],
    properties: Mapping[str, Attribute] = {},
) -> OpT:
    """Insert before `op` an op like it, which takes over its regions."""
    new = type(op).create(
        operands=operands,
        result_types=result_types,
        properties={**op.properties, **properties},
        attributes=op.attributes,
        location=op.location,
        regions=[rewriter.move_region_contents_to_new_regions(region) for region in op.regions],
    )
    return rewriter.insert(new, InsertPoint.before(op))


def retype(
    op: OpT,
    rewriter: PatternRewriter,
    operands: Sequence[SSAValue],
    result_types: Sequence[Attribute],
    properties: Mapping[str, Attribute] = {},
) -> OpT:
    """As `update`, with other result types too. Returns the op that now stands for `op`."""
    if tuple(result_types) == op.result_types:
        update(op, rewriter, operands, properties)
        return op
    new = rebuild(op, rewriter, operands, result_types, properties)
    for old, result in zip(op.results, new.results, strict=True):
        result.name_hint = old.name_hint
    replace(op, rewriter, new.results)
    return new


def replace(op: Operation, rewriter: PatternRewriter, values: Sequence[SSAValue]) -> None:
    """Replace `op` by these values, cast to the types of its results."""
    pairs = zip(values, op.result_types, strict=True)
    rewriter.replace(op, (), [cast(value, type, op, rewriter) for value, type in pairs])


def cast(
    value: SSAValue, type: Attribute, before: Operation, rewriter: PatternRewriter
) -> SSAValue:
    """A tensor or a memref as one of a compatible type."""
    if value.type == type:
        return value
    kind = tensor.CastOp if isinstance(type, TensorType | UnrankedTensorType) else memref.CastOp
    op = kind.create(operands=[value], result_types=[type], location=before.location)
    op.dest.name_hint = "cast"
    return rewriter.insert(op, InsertPoint.before(before)).dest


def uncast(value: SSAValue) -> SSAValue:
    """The source of a cast that only forgets sizes or strides. Any other value is returned."""
    op = value.owner
    if isinstance(op, tensor.CastOp | memref.CastOp) and refines(op.source.type, value.type):
        return op.source
    return value
