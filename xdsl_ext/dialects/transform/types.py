"""The types of handles, and the constraints that transform ops put on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Flag, auto
from typing import Self

from typing_extensions import TypeVar
from xdsl.dialects import pdl
from xdsl.dialects.builtin import i64
from xdsl.dialects.transform import (
    AffineMapType,
    AnyOpType,
    AnyParamType,
    AnyValueType,
    ParamType,
    TransformOpHandleType,
    TransformParamHandleType,
    TransformValueHandleType,
)
from xdsl.ir import Attribute
from xdsl.irdl import AttrConstraint, IntConstraint, VerificationContext
from xdsl.utils.exceptions import VerifyException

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


@dataclass(frozen=True)
class HandleOf(AttrConstraint):
    """Accepts the types of handles of these kinds."""

    kinds: Kind

    def verify(self, attr: Attribute, constraint_context: VerificationContext) -> None:
        if (kind := kind_of(attr)) is None or kind not in self.kinds:
            expected = " or ".join(_INTERFACES[kind] for kind in self.kinds)
            raise VerifyException(f"must be {expected} instance, but got '{attr}'")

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
