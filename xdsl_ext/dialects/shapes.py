"""Checks of shapes and types that many verifiers make."""

from collections.abc import Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX, ShapedType
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.type import get_element_type_or_self


def shape_of(value: SSAValue) -> tuple[int, ...]:
    """The shape of a ranked tensor, a memref or a vector, and `()` for a scalar."""
    return value.type.get_shape() if isinstance(value.type, ShapedType) else ()


def verify_indices(indexed: SSAValue, indices: Sequence[object]) -> None:
    if len(indices) != (rank := len(shape_of(indexed))):
        raise VerifyException(f"incorrect number of indices: expected {rank}, got {len(indices)}")


def verify_dynamic_sizes(created: SSAValue, sizes: Sequence[SSAValue]) -> None:
    if len(sizes) != (count := shape_of(created).count(DYNAMIC_INDEX)):
        raise VerifyException(
            f"incorrect number of dynamic sizes, has {len(sizes)}, expected {count}"
        )


def verify_body(body: Region, arguments: Sequence[Attribute], yielded: Sequence[Attribute]) -> None:
    """Check the types that a region of one block takes, and those that its terminator gives."""
    if len(body.blocks) != 1:
        raise VerifyException("expects its body to have one block")
    if body.block.arg_types != tuple(arguments):
        raise VerifyException(f"expects its body to take ({', '.join(map(str, arguments))})")
    if (terminator := body.block.last_op) is None or terminator.operand_types != tuple(yielded):
        raise VerifyException(f"expects its body to yield ({', '.join(map(str, yielded))})")


def verify_branches(op: Operation) -> None:
    """Check the `then` and `else` regions of a conditional."""
    then, otherwise = op.regions
    if op.results and not otherwise.blocks:
        raise VerifyException("must have an else block if defining values")
    for region in (then, otherwise) if otherwise.blocks else (then,):
        verify_body(region, [], op.result_types)


def verify_same_elements(source: SSAValue, result: SSAValue) -> None:
    if get_element_type_or_self(source.type) != get_element_type_or_self(result.type):
        raise VerifyException(
            f"expects '{source.type}' and '{result.type}' to have one element type"
        )
