"""Shrinks a temporary to the elements that are live at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects import affine, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index, evaluate
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.polyhedral.indexing import Indexing
from xdsl_ext.analysis.polyhedral.lifetimes import Fold, folds
from xdsl_ext.analysis.polyhedral.sets import Unsupported
from xdsl_ext.rewrites.affine.maps import can_rewrite, set_subscripts, subscripts
from xdsl_ext.rewrites.indices import IndexBuilder


@dataclass(frozen=True)
class Shrinking:
    allocation: memref.AllocOp | memref.AllocaOp
    accesses: Sequence[affine.LoadOp | affine.StoreOp]
    folds: Mapping[int, Fold]
    symbols: Sequence[SSAValue]


def plan_shrinking(
    allocation: memref.AllocOp | memref.AllocaOp,
    memory: MemoryAnalysis,
    order: Mapping[Operation, int],
) -> Shrinking | None:
    """`order` numbers the ops as they are written. None if the buffer must stay as it is."""
    buffer = allocation.memref
    users = [
        use.operation for use in buffer.uses if not isinstance(use.operation, memref.DeallocOp)
    ]
    accesses = [op for op in users if isinstance(op, affine.LoadOp | affine.StoreOp)]
    if len(accesses) < len(users) or len({op.name for op in accesses}) < 2:
        return None
    if not isinstance(buffer.type.layout, NoneAttr) or allocation.parent is None:
        return None
    indexing = Indexing(allocation.parent)
    if not all(indexing.top.is_ancestor(op) and can_rewrite(op) for op in accesses):
        return None
    try:
        found = folds(accesses, buffer.type.get_shape(), indexing, memory, order)
    except Unsupported:
        return None
    return Shrinking(allocation, accesses, found, indexing.values) if found else None


def shrink(plan: Shrinking, rewriter: PatternRewriter) -> None:
    allocation, symbols = plan.allocation, [*map(Index.of, plan.symbols)]
    for position, access in enumerate(plan.accesses):
        indices = subscripts(access)
        for axis, fold in plan.folds.items():
            indices[axis] = evaluate(fold.subscripts[position], (), symbols)
        set_subscripts(access, indices, IndexBuilder.before(access, rewriter))
    old = allocation.memref.type
    shape = list(old.get_shape())
    dynamic = (axis for axis, extent in enumerate(old.get_shape()) if extent == DYNAMIC_INDEX)
    sizes = [
        size for axis, size in zip(dynamic, allocation.dynamic_sizes) if axis not in plan.folds
    ]
    for axis, fold in plan.folds.items():
        shape[axis] = fold.extent
    smaller = type(allocation).build(
        operands=[sizes, []],
        result_types=[MemRefType(old.element_type, shape, memory_space=old.memory_space)],
        properties={"alignment": allocation.alignment},
        attributes=allocation.attributes,
    )
    smaller.location = allocation.location
    rewriter.replace(allocation, smaller)
