"""Changing the operands and the types of an op, with casts where its users expect the old ones."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from xdsl.dialects import memref, tensor
from xdsl.dialects.builtin import DenseArrayBase, TensorType, UnrankedTensorType, i32
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.diagnostics import DiagnosticError
from xdsl_ext.dialects.folding import integer_of
from xdsl_ext.dialects.interfaces import check_invariants, values_of
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.dialects.shapes import compatible, refines

OpT = TypeVar("OpT", bound=Operation)

_SEGMENT_SIZES = "operandSegmentSizes"


def with_groups(
    op: Operation, **groups: Sequence[SSAValue]
) -> tuple[list[SSAValue], dict[str, Attribute]]:
    """The operands of `op` with the named groups changed, and the property that divides them."""
    assert isinstance(op, IRDLOperation)
    names = (name for name, _ in op.get_irdl_definition().operands)
    parts = [groups[name] if name in groups else values_of(op, name) for name in names]
    operands = [value for part in parts for value in part]
    if _SEGMENT_SIZES not in op.properties:
        return operands, {}
    return operands, {_SEGMENT_SIZES: DenseArrayBase.from_list(i32, list(map(len, parts)))}


def would_verify(
    op: Operation,
    operand_types: Sequence[Attribute],
    result_types: Sequence[Attribute],
    properties: Mapping[str, Attribute] = {},
) -> bool:
    """Whether `op` would be valid with these types, and its results could be cast back.

    A size that turns out to be a constant may show a fault, in code that perhaps never runs.
    """
    if not all(a == b or compatible(a, b) for a, b in zip(result_types, op.result_types)):
        return False
    trial = type(op).create(
        operands=Block(arg_types=operand_types).args,
        result_types=result_types,
        properties={**op.properties, **properties},
        attributes=op.attributes,
        regions=[region.clone() for region in op.regions],
    )
    try:
        trial.verify(verify_nested_ops=False)
        check_invariants(trial)
    except (VerifyException, DiagnosticError):
        return False
    finally:
        trial.drop_all_references()
    return True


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


def retype_if_valid(
    op: Operation,
    rewriter: PatternRewriter,
    operands: Sequence[SSAValue],
    result_types: Sequence[Attribute],
    properties: Mapping[str, Attribute] = {},
) -> None:
    if would_verify(op, [operand.type for operand in operands], result_types, properties):
        retype(op, rewriter, operands, result_types, properties)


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


def made_static(entries: Sequence[Mixed], least: int = 0) -> tuple[Mixed, ...]:
    """The list with an `int` in the place of each constant value of at least `least`."""
    numbers = map(integer_of, entries)
    return tuple(old if new is None or new < least else new for old, new in zip(entries, numbers))


def inline(
    block: Block, point: InsertPoint, rewriter: PatternRewriter, arguments: Sequence[SSAValue] = ()
) -> list[SSAValue]:
    """Move the ops of a block to a point, and return what its terminator gave."""
    terminator = block.last_op
    assert terminator is not None
    for argument, value in zip(block.args, arguments, strict=True):
        rewriter.replace_all_uses_with(argument, value)
    rewriter.inline_block(block, point)
    values = list(terminator.operands)
    rewriter.erase(terminator)
    return values
