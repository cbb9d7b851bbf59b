"""The patterns of the `linalg` dialect."""

from collections.abc import Sequence

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType
from xdsl.ir import Attribute, Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.dialects.linalg import NAMED_OPS, BroadcastOp, GenericOp, SoftmaxOp, TransposeOp
from xdsl_ext.dialects.linalg.model import Structured, shape_of
from xdsl_ext.dialects.linalg.structured import StructuredOp
from xdsl_ext.dialects.shapes import merged_shape, refines, with_shape
from xdsl_ext.rewrites.canonicalization.editing import (
    cast,
    retype,
    retype_if_valid,
    uncast,
    would_verify,
)
from xdsl_ext.rewrites.canonicalization.memref import is_same_view
from xdsl_ext.rewrites.canonicalization.patterns import canonical
from xdsl_ext.rewrites.elementwise.operands import forward_copies
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reshapes import Reshape, is_dense


def _result_types(op: Operation, operand_types: Sequence[Attribute]) -> Sequence[Attribute]:
    """Each result has the type of its init, and the inits come last."""
    return operand_types[len(operand_types) - len(op.results) :]


@canonical(StructuredOp, SoftmaxOp)
def bypass_casts(op: Operation, rewriter: PatternRewriter) -> None:
    operands = [*map(uncast, op.operands)]
    if operands != [*op.operands]:
        types = _result_types(op, [operand.type for operand in operands])
        retype_if_valid(op, rewriter, operands, types)


def _cast_operands(op: Operation, types: Sequence[Attribute], rewriter: PatternRewriter) -> None:
    results = _result_types(op, types)
    if tuple(types) != op.operand_types and would_verify(op, types, results):
        operands = [cast(value, type, op, rewriter) for value, type in zip(op.operands, types)]
        retype(op, rewriter, operands, results)


@canonical(StructuredOp)
def static_operands(op: StructuredOp, rewriter: PatternRewriter) -> None:
    """Cast the tensors to the sizes that other operands give their loops."""
    if not any(DYNAMIC_INDEX in shape_of(operand) for operand in op.operands):
        return
    model = Structured.of(op)
    assert model is not None
    extents: dict[AffineExpr, int | None] = {
        AffineDimExpr(loop): size for loop, size in enumerate(model.static_extents)
    }
    types = list(op.operand_types)
    for position, (operand, map) in enumerate(zip(model.operands, model.maps)):
        if isinstance(operand.type, TensorType) and is_dense(operand):
            sizes = (extents.get(index) for index in map.results)
            shape = [DYNAMIC_INDEX if size is None else size for size in sizes]
            types[position] = with_shape(operand.type, merged_shape(shape_of(operand), shape))
    _cast_operands(op, types, rewriter)


@canonical(tensor.CastOp)
def cast_into_init(op: tensor.CastOp, rewriter: PatternRewriter) -> None:
    """Cast the init of a structured op to the sizes that a cast finds in its result.

    A cast in another block might run only once a branch has checked those sizes.
    """
    result = op.source
    if not (isinstance(result, OpResult) and isinstance(producer := result.op, StructuredOp)):
        return
    if producer.parent is op.parent and refines(op.dest.type, result.type):
        types = list(producer.operand_types)
        types[result.index - len(producer.results)] = op.dest.type
        _cast_operands(producer, types, rewriter)


@canonical(GenericOp, BroadcastOp, TransposeOp)
def identity(op: Operation, rewriter: PatternRewriter) -> None:
    """Use the inputs in place of results that are plain copies of them."""
    if (model := Structured.of(op)) and op.results and model.on_tensors:
        forward_copies(model, rewriter)


@canonical(StructuredOp)
def self_copy(op: StructuredOp, rewriter: PatternRewriter) -> None:
    """Erase an op that writes each element of its buffers back to where it read it."""
    model = None if op.results or len(op.regions[0].block.ops) > 1 else Structured.of(op)
    if model is None:
        return
    arguments: Sequence[SSAValue] = model.body.args
    for output, map, value in zip(model.outputs, model.output_maps, model.yielded):
        if value not in arguments:
            return
        source = arguments.index(value)
        if model.maps[source] != map or not is_same_view(model.operands[source], output):
            return
    rewriter.erase(op)


@canonical(tensor.ExtractOp)
def extract_from_fill(op: tensor.ExtractOp, rewriter: PatternRewriter) -> None:
    fill = op.tensor.owner
    if isinstance(fill, NAMED_OPS["fill"]) and fill.operands[0].type == op.result.type:
        rewriter.replace(op, (), fill.operands[:1])


@canonical(tensor.CollapseShapeOp, tensor.ExpandShapeOp)
def reshape_of_fill(op: Reshape, rewriter: PatternRewriter) -> None:
    if isinstance(fill := op.src.owner, NAMED_OPS["fill"]):
        value, init = fill.operands
        builder = IndexBuilder.before(op, rewriter)
        reshaped = builder.insert(op.clone({op.src: init}))
        rewriter.replace(
            op, (), builder.insert(NAMED_OPS["fill"]([value], reshaped.results)).results
        )
