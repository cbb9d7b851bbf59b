"""Whether an entry fits the type of the handle that is to list it."""

from xdsl.ir import Attribute, Operation, SSAValue

from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.transform.types import Kind, kind_of, misfit
from xdsl_ext.schedule.failures import DefiniteFailure
from xdsl_ext.schedule.handles import Payload

MAX_HANDLE_SIZE = 1_000_000


_ENTRIES: dict[Kind, tuple[type, str]] = {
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
    for entry in payload:
        if not isinstance(entry, expected):
            message = f"wrong kind of value provided: expected a {noun}, got {type(entry).__name__}"
            raise DefiniteFailure(error(handle, message))
        if message := misfit(handle.type, entry):
            found = error(handle, message)
            is_op = isinstance(entry, Operation)
            raise DefiniteFailure(found.note(entry, "payload operation") if is_op else found)
