"""The `tensor` ops that make a tensor, from scalars or from smaller tensors."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from operator import add

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, TensorType
from xdsl.ir import Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure, RecursiveMemoryEffect, SingleBlockImplicitTerminator
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import amend
from xdsl_ext.dialects.folding import Folded, constant_like, fold_same_type, folder, number_of
from xdsl_ext.dialects.interfaces import ResultShape, Size, Sizes, attach, invariant
from xdsl_ext.dialects.mixed import join, verify_list
from xdsl_ext.dialects.result_shapes import sized_by
from xdsl_ext.dialects.shapes import (
    shape_of,
    verify_body,
    verify_dynamic_sizes,
    verify_same_elements,
)
from xdsl_ext.dialects.traits import MAY_TRAP, NEEDS_VALID_SIZES

_verify_pad = tensor.PadOp.verify_


@amend(tensor.EmptyOp)
class Empty:
    """xDSL drops its attributes."""

    assembly_format = "`(` $dynamic_sizes `)` attr-dict `:` type($tensor)"


@invariant(tensor.EmptyOp)
def verify_empty(op: tensor.EmptyOp) -> None:
    verify_dynamic_sizes(op.tensor, op.dynamic_sizes)


attach(tensor.EmptyOp, NEEDS_VALID_SIZES, sized_by("dynamic_sizes"))


@invariant(tensor.FromElementsOp)
def verify_from_elements(op: tensor.FromElementsOp) -> None:
    if len(op.elements) != prod(shape_of(op.result)):
        raise VerifyException("expects an operand for each element of its result")


@folder(tensor.FromElementsOp)
def fold_from_elements(op: tensor.FromElementsOp) -> Folded:
    return constant_like(op.result.type, [*map(number_of, op.elements)]) if op.elements else None


@folder(tensor.SplatOp)
def fold_splat(op: tensor.SplatOp) -> Folded:
    return constant_like(op.result.type, [number_of(op.input)])


attach(tensor.SplatOp, NEEDS_VALID_SIZES, sized_by("dynamicSizes"))


@irdl_op_definition
class GenerateOp(IRDLOperation):
    """A tensor whose every element is what the body yields for its indices."""

    name = "tensor.generate"

    dynamic_extents = var_operand_def(IndexType)
    result = result_def(TensorType)
    body = region_def("single_block")

    traits = traits_def(
        SingleBlockImplicitTerminator(tensor.YieldOp),
        RecursiveMemoryEffect(),
        sized_by("dynamic_extents"),
    )

    assembly_format = "$dynamic_extents $body attr-dict `:` type($result)"

    def __init__(self, dynamic_extents: Sequence[SSAValue], result_type: TensorType, body: Region):
        super().__init__(operands=[dynamic_extents], result_types=[result_type], regions=[body])

    def verify_(self) -> None:
        verify_dynamic_sizes(self.result, self.dynamic_extents)
        indices = [IndexType()] * len(shape_of(self.result))
        verify_body(self.body, indices, [self.result.type.element_type])


attach(tensor.YieldOp, Pure())


def _concatenated_size(op: tensor.ConcatOp, axis: int, sizes: Sizes[Size]) -> Size:
    inputs = op.inputs if axis == op.dim.value.data else op.inputs[:1]
    return reduce(add, (sizes.dim(input, axis) for input in inputs))


@folder(tensor.ConcatOp)
def fold_concat(op: tensor.ConcatOp) -> Folded:
    return fold_same_type(op) if len(op.inputs) == 1 else None


attach(tensor.ConcatOp, NEEDS_VALID_SIZES, ResultShape(_concatenated_size))


@amend(tensor.PadOp)
class Pad(tensor.PadOp):
    """xDSL refuses to pad up to a static size from a dynamic one, or by a dynamic amount."""

    def verify_(self) -> None:
        assert isinstance(self.source.type, TensorType)
        shapes = self.source.type.get_shape(), self.result.type.get_shape()
        amounts = self.static_low.get_values(), self.static_high.get_values()
        if not any(
            after not in (before, DYNAMIC_INDEX) and DYNAMIC_INDEX in (before, low, high)
            for before, after, low, high in zip(*shapes, *amounts)
        ):
            _verify_pad(self)


@invariant(tensor.PadOp)
def verify_pad(op: tensor.PadOp) -> None:
    shape = shape_of(op.source)
    verify_list("low", len(shape), op.static_low, op.low)
    verify_list("high", len(shape), op.static_high, op.high)
    verify_same_elements(op.source, op.result)
    verify_body(op.region, [IndexType()] * len(shape), [op.result.type.element_type])
    parts = zip(op.static_low.get_values(), shape, op.static_high.get_values())
    if len(shape_of(op.result)) != len(shape) or any(
        DYNAMIC_INDEX not in part and sum(part) != size
        for part, size in zip(parts, shape_of(op.result))
    ):
        raise VerifyException(f"specified type '{op.result.type}' does not match the inferred type")


def _padded_size(op: tensor.PadOp, axis: int, sizes: Sizes[Size]) -> Size:
    low, high = join(op.static_low, op.low)[axis], join(op.static_high, op.high)[axis]
    return sizes.value(low) + sizes.dim(op.source, axis) + sizes.value(high)


@folder(tensor.PadOp)
def fold_pad(op: tensor.PadOp) -> Folded:
    amounts = (*op.static_low.get_values(), *op.static_high.get_values())
    return None if op.nofold or any(amounts) else fold_same_type(op)


attach(tensor.PadOp, MAY_TRAP, ResultShape(_padded_size))
