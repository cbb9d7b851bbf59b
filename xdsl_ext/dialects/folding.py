"""Folding: an op's own account of when its result is a constant, or a value that exists already."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import isnan, prod
from typing import Any, TypeAlias, TypeVar, cast

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AnyFloat,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    ShapedType,
    TensorType,
    VectorType,
)
from xdsl.ir import Attribute, Operation, OpResult, SSAValue
from xdsl.traits import ConstantLike, HasFolder, OpTrait
from xdsl.utils.hints import isa
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.compat.resources import resource_data
from xdsl_ext.compat.splats import splat, stored_bytes
from xdsl_ext.dialects.interfaces import attach, lookup
from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.dialects.shapes import shape_of

Folded: TypeAlias = SSAValue | Attribute | None
"""What may stand for the one result of an op. None if it does not fold."""

MAX_ELEMENTS = 1024
"""A larger constant is computed with only if it is a splat."""

_Function = TypeVar("_Function", bound=Callable[[Any], Folded])


@dataclass(frozen=True)
class Folder(OpTrait):
    """Folds an op with one result. As a model it takes the place of xDSL's `HasFolder`."""

    function: Callable[[Any], Folded]


def folder(*op_types: type[Operation]) -> Callable[[_Function], _Function]:
    """Attach `function(op)`, which changes nothing, to these classes as their folder."""

    def register(function: _Function) -> _Function:
        attach(op_types, Folder(function))
        return function

    return register


def fold(op: Operation) -> Sequence[SSAValue | Attribute] | None:
    """What may stand for each result of `op`."""
    if model := lookup(op, Folder):
        folded = model.function(op)
        return None if folded is None else [folded]
    trait = lookup(op, HasFolder)
    return trait.fold(op) if trait else None


def width_of(type: Attribute) -> int:
    """The bits in a number of this type, or in each element. An index has 64."""
    element = get_element_type_or_self(type)
    return element.bitwidth if isinstance(element, IntegerType | AnyFloat) else 64


def wrap(number: int, width: int = 64) -> int:
    """The signed integer that has the low bits of `number`."""
    half = 1 << width >> 1
    return (number + half) % (1 << width) - half


def constant_of(value: SSAValue) -> Attribute | None:
    """The attribute that a constant op gives."""
    if isinstance(value, OpResult) and lookup(value.op, ConstantLike):
        folded = fold(value.op)
        if folded and isinstance(constant := folded[value.index], Attribute):
            return constant
    return None


def elements_of(value: SSAValue) -> Sequence[Any] | None:
    """The numbers in a constant, or the one that a splat repeats. Integers are signed.

    None for floats of more than 64 bits, which Python would round.
    """
    constant, element = constant_of(value), get_element_type_or_self(value.type)
    numbers: Sequence[Any]
    if isa(constant, IntegerAttr) or isa(constant, FloatAttr):
        numbers = [constant.value.data]
    elif isa(constant, DenseIntOrFPElementsAttr) and _is_packable(element) and len(constant):
        if constant.is_splat():
            numbers = [next(constant.iter_values())]
        elif len(constant) <= MAX_ELEMENTS:
            numbers = list[Any](constant.get_values())
        else:
            return None
    else:
        return None
    if isinstance(element, IntegerType | IndexType):
        return [wrap(number, width_of(element)) for number in numbers]
    return numbers if _is_packable(element) else None


def number_of(value: SSAValue) -> Any:
    """The number in a constant scalar or splat, or None."""
    numbers = elements_of(value)
    return numbers[0] if numbers and len(numbers) == 1 else None


def integer_of(value: SSAValue | int) -> int | None:
    """As `number_of`, for integers. An `int` stands for itself."""
    number = value if isinstance(value, int) else number_of(value)
    return number if isinstance(number, int) else None


def constant_like(type: Attribute, numbers: Sequence[Any]) -> Attribute | None:
    """The constant of this type with these elements, or with one repeated. Integers wrap.

    None if a number is None, or a NaN, whose payload might not survive.
    """
    element: Any = get_element_type_or_self(type)
    if any(number is None or (isinstance(number, float) and isnan(number)) for number in numbers):
        return None
    if isinstance(element, IntegerType | IndexType):
        width = width_of(element)
        if isinstance(element, IntegerType) and element != IntegerType(width):
            return None  # Only signless integers can be constants.
        numbers = [wrap(int(number), width) for number in numbers]
        if element is type:
            return IntegerAttr(numbers[0], element)
    elif element is type and _is_packable(type):
        return FloatAttr(numbers[0], element)
    shaped: Any = type
    if not (_is_static(type) and _is_packable(element)):
        return None
    if len(numbers) == 1:
        return splat(shaped, element.pack(numbers))
    return DenseIntOrFPElementsAttr.from_list(shaped, numbers)


def reshaped_constant(value: SSAValue, type: Attribute, *, splat_only: bool) -> Attribute | None:
    """The bits of a dense constant, in order, under a type of another shape."""
    constant, shaped = constant_of(value), cast(Any, type)
    if isinstance(constant, DenseResourceAttr) and _is_static(type) and not splat_only:
        has_data = resource_data(constant) is not None
        return DenseResourceAttr(constant.resource_handle, shaped) if has_data else None
    if not (isa(constant, DenseIntOrFPElementsAttr) and _is_static(type) and len(constant)):
        return None
    if constant.is_splat():
        size = constant.get_element_type().compile_time_size
        return splat(shaped, stored_bytes(constant)[:size])
    # A constant with other uses would be stored twice.
    if splat_only or not value.has_one_use() or prod(shaped.get_shape()) != len(constant):
        return None
    return DenseIntOrFPElementsAttr(shaped, constant.data)


def evaluate(op: Operation, function: Callable[..., Any]) -> Attribute | None:
    """The result of an elementwise op on constants. `function` gives None where it is undefined."""
    columns: list[Sequence[Any]] = []
    for operand in op.operands:
        if (numbers := elements_of(operand)) is None:
            return None
        columns.append(numbers)
    count = max(map(len, columns))
    rows = zip(*(list(column) * (count // len(column)) for column in columns), strict=True)
    return constant_like(op.result_types[0], [function(*row) for row in rows])


def fold_dim(op: Operation) -> Folded:
    """The folder of `tensor.dim` and `memref.dim`."""
    shape, axis = shape_of(op.operands[0]), integer_of(op.operands[1])
    if axis is None or not 0 <= axis < len(shape) or shape[axis] == DYNAMIC_INDEX:
        return None
    return IntegerAttr(shape[axis], IndexType())


def fold_rank(op: Operation) -> Folded:
    (type,) = op.operand_types
    return IntegerAttr(type.get_num_dims(), IndexType()) if isinstance(type, ShapedType) else None


def fold_same_type(op: Operation) -> Folded:
    """The folder of a cast or a reshape, for when it leaves the type as it is."""
    return op.operands[0] if op.operand_types[0] == op.result_types[0] else None


def fold_whole_slice(op: Any) -> Folded:
    """The folder of a slice or an insert whose static sizes show it to be all of the tensor."""
    box, result = Slice.of(op), op.results[0]
    is_plain = all(integer_of(n) == 0 for n in box.offsets) and all(n == 1 for n in box.strides)
    is_whole = is_plain and box.sizes == shape_of(result) and op.source.type == result.type
    return op.source if is_whole else None


def _is_packable(element: Attribute) -> bool:
    return isinstance(element, IntegerType | IndexType | AnyFloat) and width_of(element) <= 64


def _is_static(type: Attribute) -> bool:
    return isinstance(type, TensorType | VectorType) and DYNAMIC_INDEX not in type.get_shape()
