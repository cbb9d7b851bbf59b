"""The patterns of the `memref` dialect."""

from xdsl.dialects import memref
from xdsl.dialects.builtin import ArrayAttr, MemRefType, NoneAttr
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.aliasing import base, uses
from xdsl_ext.analysis.effects import READ, declared_effects
from xdsl_ext.dialects.memref import PrefetchOp
from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.canonicalization.editing import update
from xdsl_ext.rewrites.canonicalization.patterns import canonical
from xdsl_ext.rewrites.canonicalization.shaped import bypass_casts

canonical(memref.LoadOp, memref.StoreOp, memref.AtomicRMWOp, memref.DeallocOp, PrefetchOp)(
    bypass_casts("memref")
)
canonical(memref.CopyOp)(bypass_casts("source", "destination"))
canonical(memref.ReinterpretCastOp, memref.ExtractAlignedPointerAsIndexOp)(bypass_casts("source"))


def is_same_view(first: SSAValue, second: SSAValue) -> bool:
    """Whether two buffers are known to have each element at one address."""
    while True:
        while isinstance(first.owner, memref.CastOp):
            first = first.owner.source
        while isinstance(second.owner, memref.CastOp):
            second = second.owner.source
        a, b = first.owner, second.owner
        if first is second or not (isinstance(a, memref.SubviewOp) and isinstance(b, type(a))):
            return first is second
        if Slice.of(a) != Slice.of(b) or shape_of(first) != shape_of(second):
            return False
        first, second = a.source, b.source


@canonical(memref.CollapseShapeOp, memref.ExpandShapeOp)
def reshape_of_reshape(
    op: memref.CollapseShapeOp | memref.ExpandShapeOp, rewriter: PatternRewriter
) -> None:
    """Merge two collapses, or two expansions, of a buffer without a layout."""
    inner = op.src.owner
    if not isinstance(inner, type(op)) or not all(map(_has_no_layout, (inner.src, op.result))):
        return
    fine, coarse = (inner, op) if isinstance(op, memref.CollapseShapeOp) else (op, inner)
    groups = ArrayAttr(
        ArrayAttr(axis for part in group for axis in fine.reassociation.data[part.value.data])
        for group in coarse.reassociation
    )
    update(op, rewriter, [inner.src, *op.operands[1:]], {"reassociation": groups})


def _has_no_layout(buffer: SSAValue) -> bool:
    return isinstance(buffer.type, MemRefType) and isinstance(buffer.type.layout, NoneAttr)


@canonical(memref.CopyOp)
def idle_copy(op: memref.CopyOp, rewriter: PatternRewriter) -> None:
    """Erase a copy of a buffer onto itself, or of no elements."""
    if is_same_view(op.source, op.destination) or 0 in shape_of(op.source):
        rewriter.erase(op)


@canonical(memref.AllocOp, memref.AllocaOp)
def unread_allocation(op: memref.AllocOp | memref.AllocaOp, rewriter: PatternRewriter) -> None:
    """Erase the stores and copies into a buffer that nothing else uses, and its deallocation."""

    def only_writes(user: Operation) -> bool:
        if user.results or user.regions:
            return False
        changed = [effect.target for effect in declared_effects(user) or () if effect.kind != READ]
        return bool(changed) and all(target and base(target) is op.memref for target in changed)

    if all(only_writes(use.operation) for use in uses(op.memref)):
        for user in dict.fromkeys(use.operation for use in uses(op.memref)):
            rewriter.erase(user)
