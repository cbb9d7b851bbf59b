"""Whether an entry fits the type of the handle that is to list it."""

from collections.abc import Callable
from typing import Any

from xdsl.dialects import transform
from xdsl.dialects.builtin import AffineMapAttr, IntegerAttr
from xdsl.ir import Attribute, Operation, SSAValue, TypeAttribute

from xdsl_ext.diagnostics import error, name_of
from xdsl_ext.dialects.transform.types import Kind, kind_of
from xdsl_ext.schedule.failures import DefiniteFailure
from xdsl_ext.schedule.handles import Payload

MAX_HANDLE_SIZE = 1_000_000


def _op_misfit(type: transform.OperationType, op: Operation) -> str | None:
    if name_of(op) != type.operation.data:
        return (
            f"incompatible payload operation name expected {type.operation.data} vs {name_of(op)}"
        )


def _integer_misfit(type: transform.ParamType, param: Attribute) -> str | None:
    if not isinstance(param, IntegerAttr):
        return f"expected parameter to be an integer attribute, got {param}"
    if (found := param.get_type()) != type.type:
        return (
            f"expected the type of the parameter attribute ('{found}') to match the parameter type "
            f"('{type.type}')"
        )


def _instance_of(expected: type, noun: str) -> Callable[[Attribute, Attribute], str | None]:
    return lambda _, param: None if isinstance(param, expected) else f"expected {noun}, got {param}"


MISFITS: dict[type[Attribute], Callable[[Any, Any], str | None]] = {
    transform.OperationType: _op_misfit,
    transform.ParamType: _integer_misfit,
    transform.TypeParamType: _instance_of(TypeAttribute, "type attribute"),
    transform.AffineMapType: _instance_of(AffineMapAttr, "affine map attribute"),
}
"""For each type that admits only some entries of its kind, why a given entry does not fit."""

_ENTRIES = {
    Kind.OP: (Operation, "payload op"),
    Kind.VALUE: (SSAValue, "payload value"),
    Kind.PARAM: (Attribute, "parameter"),
}


def check_size(handle: SSAValue, size: int) -> None:
    if size > MAX_HANDLE_SIZE:
        message = f"a handle may list at most {MAX_HANDLE_SIZE} entries, but this one has {size}"
        raise DefiniteFailure(error(handle, message))


def check_payload(handle: SSAValue, payload: Payload) -> None:
    check_size(handle, len(payload))
    if (kind := kind_of(handle.type)) is None:
        raise DefiniteFailure(error(handle, f"'{handle.type}' is not the type of a handle"))
    expected, noun = _ENTRIES[kind]
    misfit = MISFITS.get(type(handle.type))
    for entry in payload:
        if not isinstance(entry, expected):
            message = f"attempting to assign something other than a {noun} to this transform value"
            raise DefiniteFailure(error(handle, message))
        if misfit and (message := misfit(handle.type, entry)):
            found = error(handle, message)
            is_op = isinstance(entry, Operation)
            raise DefiniteFailure(found.note(entry, "payload operation") if is_op else found)
