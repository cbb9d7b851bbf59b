"""Transpositions of buffers as copies between views, which leave the order of the elements free."""

from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, StridedLayoutAttr
from xdsl.ir import Operation
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.utils.hints import isa

from xdsl_ext.analysis.indices import extents
from xdsl_ext.analysis.layouts import strided_layout
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.dialects.linalg import TransposeOp
from xdsl_ext.dialects.memref.views import TransposeOp as TransposedViewOp
from xdsl_ext.rewrites.indices import IndexBuilder


def transpositions_to_copies(root: Operation, rewriter: PatternRewriter) -> None:
    """One stays if the order could show, or if its sizes have yet to be checked."""
    memory = MemoryAnalysis(root)
    ops = [op for op in root.walk() if isinstance(op, TransposeOp) and not op.results]
    for op in [op for op in ops if _is_plain(op, memory)]:
        type, order = op.input.type, op.permutation.get_values()
        if isa(type, MemRefType) and (layout := strided_layout(type)):
            shape = [type.get_shape()[axis] for axis in order]
            strides = [layout.get_strides()[axis] for axis in order]
            layout = StridedLayoutAttr(strides, layout.get_offset())
            map = AffineMap(len(order), 0, tuple(AffineDimExpr(axis) for axis in order))
            view = TransposedViewOp(
                op.input, map, MemRefType(type.element_type, shape, layout, type.memory_space)
            )
            builder = IndexBuilder.before(op, rewriter)
            builder.insert(memref.CopyOp(builder.insert(view).result, op.init))
            rewriter.erase(op)


def _is_plain(op: TransposeOp, memory: MemoryAnalysis) -> bool:
    sizes = extents(op.input)
    return (
        tuple(sizes[axis] for axis in op.permutation.get_values()) == extents(op.init)
        and not memory.may_alias(op.input, op.init)
        and not memory.may_overlap_itself(op.init)
    )
