"""Operands whose elements are known: splats, fills, and constants that are only transposed."""

from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import (
    AnyDenseElement,
    BytesAttr,
    ComplexType,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    TensorType,
)
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Attribute, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.utils.hints import isa

from xdsl_ext.dialects.linalg.model import Structured, shape_of
from xdsl_ext.dialects.linalg.operands import element_type_of
from xdsl_ext.rewrites.elementwise.access import accesses
from xdsl_ext.rewrites.elementwise.reshapes import views_of
from xdsl_ext.rewrites.indices import IndexBuilder


def scalar_constant(value: SSAValue) -> IntegerAttr | FloatAttr | None:
    """The value of a scalar constant, or of every element of a splat."""
    attribute = _constant(value)
    if isinstance(attribute, DenseIntOrFPElementsAttr):
        is_plain = len(attribute) and not isinstance(attribute.get_element_type(), ComplexType)
        return next(attribute.iter_attrs()) if is_plain and attribute.is_splat() else None
    return attribute if isinstance(attribute, IntegerAttr | FloatAttr) else None


def inline_uniform_inputs(model: Structured, rewriter: PatternRewriter) -> None:
    """Make the body use the scalar itself where all elements of an input are that scalar."""
    for position, operand in enumerate(model.inputs):
        if model.reads(position) and (scalar := _uniform(operand, model, rewriter)) is not None:
            rewriter.replace_all_uses_with(model.body.args[position], scalar)
            rewriter.notify_op_modified(model.op)


def _uniform(operand: SSAValue, user: Structured, rewriter: PatternRewriter) -> SSAValue | None:
    source = views_of(operand)[-1]
    if isinstance(source.owner, tensor.ExtractSliceOp):
        source = source.owner.source
    op, element = source.owner, element_type_of(operand)
    if isinstance(op, tensor.SplatOp | FillOp):
        scalar = op.operands[0]
        return scalar if scalar.type == element else None
    if (constant := scalar_constant(source)) is None or constant.type != element:
        return None
    return IndexBuilder.before(user.op, rewriter).insert(arith.ConstantOp(constant), "cst").result


def transpose_constant(model: Structured, rewriter: PatternRewriter) -> None:
    """Replace an op that only permutes the dimensions of a constant by a new constant."""
    if (len(model.inputs), model.yielded) != (1, model.body.args[:1]):
        return
    source, output = accesses(model)
    views = views_of(source.value)
    elements, type = _constant(views[-1]), output.value.type
    if not (
        isinstance(elements, DenseIntOrFPElementsAttr)
        and isa(type, TensorType[AnyDenseElement])
        and type.has_static_shape()
        and model.body.first_op is model.body.last_op
        and all(map.is_projected_permutation() for map in model.maps)
        and all(len(map.results) == model.num_loops for map in model.maps)
        and all(view.has_one_use() for view in views)
    ):
        return
    import numpy as np  # Slow to load, and seldom needed.

    axes = [source.map.results.index(index) for index in output.map.results]
    sizes = dict(zip(output.map.results, shape_of(output.value)))
    items = np.frombuffer(elements.data.data, f"V{elements.get_element_type().compile_time_size}")
    if items.size == type.element_count():
        moved = items.reshape([sizes[index] for index in source.map.results]).transpose(axes)
        constant = DenseIntOrFPElementsAttr(type, BytesAttr(moved.tobytes()))
        rewriter.replace(model.op, arith.ConstantOp(constant))


def _constant(value: SSAValue) -> Attribute | None:
    return value.owner.value if isinstance(value.owner, arith.ConstantOp) else None
