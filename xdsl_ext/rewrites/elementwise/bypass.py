"""Taking `tensor.dim` and `tensor.cast` out of the way between a producer and its consumer."""

from xdsl.dialects import tensor
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import extent, read
from xdsl_ext.analysis.indices.algebra import Dim
from xdsl_ext.dialects.linalg import GenericOp
from xdsl_ext.dialects.linalg.model import Structured, shape_of
from xdsl_ext.rewrites.elementwise.access import Access, is_consistent
from xdsl_ext.rewrites.elementwise.editor import GenericEditor
from xdsl_ext.rewrites.elementwise.group import on_tensors
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reshapes import Reshape, cast, is_dense


def resolve_dim(op: Operation, rewriter: PatternRewriter) -> None:
    """Take the size of a result from where it is decided, so that it is no use of the result."""
    if not isinstance(op, tensor.DimOp):
        return
    source, axis = op.source, read(op.index).static
    if not (isinstance(source.owner, Reshape | tensor.CastOp) or on_tensors(source.owner)):
        return
    if axis is None or not 0 <= axis < len(shape_of(source)):
        return
    if (size := extent(source, axis)).atom != Dim(source, axis):
        rewriter.replace(op, (), [IndexBuilder.before(op, rewriter).value(size)])


def bypass_input_casts(model: Structured, rewriter: PatternRewriter) -> None:
    """Read what was cast, where that is a result that could be fused."""
    for position, value in enumerate(model.inputs):
        if not isinstance(op := value.owner, tensor.CastOp) or not is_dense(op.source):
            continue
        hides = isinstance(op.source.owner, GenericOp | Reshape | tensor.CastOp)
        if hides and is_consistent(model, Access(op.source, model.maps[position])):
            model.op.operands[position] = op.source
            rewriter.notify_op_modified(model.op)
            return


def absorb_result_cast(model: Structured, rewriter: PatternRewriter) -> None:
    """Cast the output in place of the result, where the cast stands before a reshape."""
    for result, map in zip(model.op.results, model.output_maps):
        op = result.get_user_of_unique_use()
        if not isinstance(op, tensor.CastOp) or not (is_dense(result) and is_dense(op.dest)):
            continue
        if op.parent is not model.op.parent:
            continue  # The cast may run only once a branch has checked the size.
        hides = any(isinstance(use.operation, tensor.ExpandShapeOp) for use in op.dest.uses)
        if hides and is_consistent(model, Access(op.dest, map)):
            editor, builder = (
                GenericEditor(model.op, rewriter),
                IndexBuilder.before(model.op, rewriter),
            )
            init = cast(builder, model.outputs[result.index], shape_of(op.dest))
            editor.accesses[editor.outputs[result.index]] = Access(init, map)
            rewriter.replace(op, (), [editor.commit()[result]])
            return
