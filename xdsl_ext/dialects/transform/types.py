"""The types of handles, and the constraints that transform ops put on them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from typing import Self

from typing_extensions import TypeVar
from xdsl.dialects import pdl
from xdsl.dialects.builtin import AffineMapAttr, IntegerAttr, IntegerType, i64
from xdsl.dialects.transform import (
    AffineMapType,
    AnyOpType,
    AnyParamType,
    AnyValueType,
    OperationType,
    ParamType,
    TransformOpHandleType,
    TransformParamHandleType,
    TransformValueHandleType,
    TypeParamType,
)
from xdsl.ir import Attribute, Operation, SSAValue, TypeAttribute
from xdsl.irdl import AttrConstraint, IntConstraint, VerificationContext
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.diagnostics import name_of

ANY_OP = AnyOpType()
ANY_VALUE = AnyValueType()
ANY_PARAM = AnyParamType()
I64_PARAM = ParamType(i64)


class Kind(Flag):
    """What a handle lists: payload ops, payload values, or attributes (a parameter)."""

    OP = auto()
    VALUE = auto()
    PARAM = auto()


_KINDS = {
    Kind.OP: (TransformOpHandleType, pdl.OperationType),
    Kind.VALUE: (TransformValueHandleType,),
    Kind.PARAM: (TransformParamHandleType, AffineMapType),
}
_INTERFACES = {
    Kind.OP: "TransformHandleTypeInterface",
    Kind.VALUE: "TransformValueHandleTypeInterface",
    Kind.PARAM: "TransformParamTypeInterface",
}


def kind_of(type: Attribute) -> Kind | None:
    """The kind of a handle of this type; None if it is not the type of a handle."""
    return next((kind for kind, classes in _KINDS.items() if isinstance(type, classes)), None)


def first_mismatch(left: Sequence[Attribute], right: Sequence[Attribute]) -> int | None:
    """The first position at which two lists of types are for different kinds of handle."""
    pairs = enumerate(zip(left, right, strict=True))
    return next((index for index, (a, b) in pairs if kind_of(a) is not kind_of(b)), None)


class Restricted(TypeAttribute):
    """A handle type, defined outside xDSL, that admits only some entries of its kind."""

    @abstractmethod
    def misfit(self, entry: Operation | SSAValue | Attribute) -> str | None: ...


def misfit(type: Attribute, entry: Operation | SSAValue | Attribute) -> str | None:
    """Why an entry of the right kind cannot be in a handle of this type; None if it can."""
    match type, entry:
        case OperationType(operation=name), Operation() if name_of(entry) != name.data:
            return f"incompatible payload operation name expected {name.data} vs {name_of(entry)}"
        case ParamType(), IntegerAttr() if (found := entry.get_type()) != type.type:
            return (
                f"expected the type of the parameter attribute ('{found}') to match the parameter "
                f"type ('{type.type}')"
            )
        case ParamType(), _ if not isinstance(entry, IntegerAttr):
            return f"expected parameter to be an integer attribute, got {entry}"
        case TypeParamType(), _ if not isinstance(entry, TypeAttribute):
            return f"expected type attribute, got {entry}"
        case AffineMapType(), _ if not isinstance(entry, AffineMapAttr):
            return f"expected affine map attribute, got {entry}"
        case Restricted(), _:
            return type.misfit(entry)
        case _:
            return None


@dataclass(frozen=True)
class HandleOf(AttrConstraint):
    """Accepts the types of handles of these kinds."""

    kinds: Kind

    def verify(self, attr: Attribute, constraint_context: VerificationContext) -> None:
        if (kind := kind_of(attr)) is None or kind not in self.kinds:
            expected = " or ".join(_INTERFACES[kind] for kind in self.kinds)
            raise VerifyException(f"must be {expected} instance, but got '{attr}'")
        if isinstance(attr, ParamType) and not (
            isinstance(attr.type, IntegerType) and attr.type.bitwidth <= 64
        ):
            raise VerifyException(f"'{attr}' only supports integer types with width <=64")

    def mapping_type_vars(
        self, type_var_mapping: Mapping[TypeVar, AttrConstraint | IntConstraint]
    ) -> Self:
        return self


OpHandle = HandleOf(Kind.OP)
ValueHandle = HandleOf(Kind.VALUE)
Param = HandleOf(Kind.PARAM)
OpHandleOrParam = HandleOf(Kind.OP | Kind.PARAM)
OpOrValueHandle = HandleOf(Kind.OP | Kind.VALUE)
AnyHandle = HandleOf(Kind.OP | Kind.VALUE | Kind.PARAM)
