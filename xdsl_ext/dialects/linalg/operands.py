"""What a linalg op sees of its operands, and the rules for `outs` and results."""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import (
    ContainerType,
    MemRefType,
    TensorType,
    UnrankedMemRefType,
    UnrankedTensorType,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException


def shape_of(value: SSAValue) -> tuple[int, ...]:
    """The shape that an indexing map addresses. Scalars and vectors have none."""
    type = value.type
    return type.get_shape() if isinstance(type, TensorType | MemRefType) else ()


def element_type_of(value: SSAValue) -> Attribute:
    """The type of the body's argument for this operand."""
    type = value.type
    if isinstance(type, TensorType | MemRefType):
        return cast(ContainerType[Attribute], type).get_element_type()
    return type


def result_types_for(outputs: Sequence[SSAValue]) -> list[Attribute]:
    """Each output tensor comes back as a result; a memref is written in place."""
    return [output.type for output in outputs if type(output.type) is TensorType]


def verify_destinations(op: Operation, outputs: Sequence[SSAValue]) -> None:
    """Check that the op is on tensors and returns its outputs, or is on memrefs."""
    kinds = {type(operand.type) for operand in op.operands}
    if kinds & {UnrankedTensorType, UnrankedMemRefType}:
        raise VerifyException("expected ranked operands")
    if kinds >= {TensorType, MemRefType}:
        raise VerifyException("expected to have pure tensor or buffer semantics")
    tensors = result_types_for(outputs)
    if len(tensors) != len(op.results):
        raise VerifyException(
            f"expected the number of tensor results ({len(op.results)}) to be equal "
            f"to the number of output tensors ({len(tensors)})"
        )
    first = len(op.operands) - len(outputs)
    for position, output in enumerate(outputs, first):
        if not isinstance(output.type, TensorType | MemRefType):
            raise VerifyException(f"expected that operand #{position} is a tensor or a memref")
    for position, (tensor, result) in enumerate(zip(tensors, op.results), first):
        if tensor != result.type:
            raise VerifyException(
                f"expected type of operand #{position} ('{tensor}') to match type of "
                f"corresponding result ('{result.type}')"
            )
