"""What a program may do with a buffer. The engines judge the rewrites, so they ask no analysis."""

from collections.abc import Iterator

from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue, Use
from xdsl.traits import IsTerminator, SymbolTable, is_side_effect_free

from xdsl_ext.calling.dtypes import MEMREFS
from xdsl_ext.dialects.linalg.model import Structured

_SEEING_LAYOUT = frozenset(
    {
        "memref.collapse_shape",
        "memref.extract_strided_metadata",
        "memref.reinterpret_cast",
        "memref.reshape",
        "memref.view",
    }
)

_KEEPING_FIRST = _SEEING_LAYOUT | {
    "affine.load",
    "affine.prefetch",
    "affine.vector_load",
    "bufferization.clone",
    "bufferization.to_tensor",
    "linalg.softmax",
    "memref.assume_alignment",
    "memref.copy",
    "memref.dealloc",
    "memref.load",
    "memref.prefetch",
    "vector.expandload",
    "vector.gather",
    "vector.load",
    "vector.maskedload",
    "vector.transfer_read",
}
"""The ops that do not write their first operand, though they may have effects."""


def may_be_written(buffer: SSAValue) -> bool:
    return any(map(_may_write, _uses(buffer)))


def is_layout_seen(buffer: SSAValue) -> bool:
    """Whether the program can tell one placement of the elements from another."""
    return any(use.operation.name in _SEEING_LAYOUT for use in _uses(buffer))


def _may_write(use: Use) -> bool:
    op = use.operation
    if structured := Structured.of(op):
        return use.index >= len(structured.inputs)
    if op.name in _KEEPING_FIRST and use.index == 0:
        return "writable" in op.properties  # such a tensor may be updated in place
    passes_on = op.has_trait(IsTerminator, value_if_unregistered=False) or _callee(op) is not None
    is_control_flow = op.regions and op.dialect_name() in ("affine", "scf")
    return not (passes_on or is_control_flow or is_side_effect_free(op))


def _uses(buffer: SSAValue) -> Iterator[Use]:
    """Those of a buffer and of every value that may be a view of it."""
    pending, seen = [buffer], {buffer}
    while pending:
        for use in pending.pop().uses:
            yield use
            views = {value for value in _receivers(use) if isinstance(value.type, MEMREFS)}
            pending += views - seen
            seen |= views


def _receivers(use: Use) -> Iterator[SSAValue]:
    """The values that an op may pass this operand on to."""
    op = use.operation
    if op.name == "memref.distinct_objects":
        yield op.results[use.index]
        return
    if callee := _callee(op):
        yield callee.args[use.index]
    if op.successors:
        yield from (argument for block in op.successors for argument in block.args)
    elif op.has_trait(IsTerminator) and not isinstance(op, ReturnOp):
        op = op.parent_op() or op
    yield from op.results
    yield from (arg for region in op.regions for block in region.blocks for arg in block.args)


def _callee(op: Operation) -> FuncOp | None:
    callee = SymbolTable.lookup_symbol(op, op.callee) if isinstance(op, CallOp) else None
    return callee if isinstance(callee, FuncOp) and not callee.is_declaration else None
