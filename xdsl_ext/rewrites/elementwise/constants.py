"""Operands whose elements are known: splats, fills, and constants that are only transposed."""

from collections.abc import Sequence

from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import (
    AnyDenseElement,
    AnyFloat,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    SignlessIntegerConstraint,
    TensorType,
)
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Attribute, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.utils.hints import isa

from xdsl_ext.compat.splats import splat, stored_bytes
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.operands import element_type_of
from xdsl_ext.rewrites.elementwise.access import accesses
from xdsl_ext.rewrites.elementwise.group import is_copy
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reshapes import views_of


def scalar_constant(value: SSAValue) -> IntegerAttr | FloatAttr | None:
    """The value of a scalar constant, or of every element of a splat."""
    attribute = _constant(value)
    if isinstance(attribute, DenseIntOrFPElementsAttr):
        is_plain = len(attribute) and _has_scalar_constants(attribute.get_element_type())
        return next(attribute.iter_attrs()) if is_plain and attribute.is_splat() else None
    return attribute if isinstance(attribute, IntegerAttr | FloatAttr) else None


def _has_scalar_constants(type: Attribute) -> bool:
    """`arith.constant` makes tensors of complex and unsigned numbers, but not single ones."""
    return isinstance(type, AnyFloat | IndexType) or SignlessIntegerConstraint.verifies(type)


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
    if not is_copy(model):
        return
    source, output = accesses(model)
    views = views_of(source.value)
    elements, type = _constant(views[-1]), output.value.type
    if not (
        isinstance(elements, DenseIntOrFPElementsAttr)
        and isa(type, TensorType[AnyDenseElement])
        and type.has_static_shape()
        and all(map.is_projected_permutation() for map in model.maps)
        and all(len(map.results) == model.num_loops for map in model.maps)
        and all(view.has_one_use() for view in views)
    ):
        return
    if len(elements) == type.element_count():
        axes = [source.map.results.index(index) for index in output.map.results]
        rewriter.replace(model.op, arith.ConstantOp(_transposed(elements, axes, type)))


def _transposed(
    elements: DenseIntOrFPElementsAttr, axes: Sequence[int], type: TensorType[AnyDenseElement]
) -> DenseIntOrFPElementsAttr:
    width = elements.get_element_type().compile_time_size
    if elements.is_splat():
        return splat(type, stored_bytes(elements)[:width])
    import numpy as np  # Slow to load, and seldom needed.

    shape = [size for _, size in sorted(zip(axes, type.get_shape()))]
    moved = np.frombuffer(elements.data.data, f"V{width}").reshape(shape).transpose(axes)
    return DenseIntOrFPElementsAttr(type, BytesAttr(moved.tobytes()))


def _constant(value: SSAValue) -> Attribute | None:
    return value.owner.value if isinstance(value.owner, arith.ConstantOp) else None
