"""The `transform.*` attributes that other ops may carry."""

from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Attribute, Operation
from xdsl.traits import SymbolTable

from xdsl_ext.diagnostics import InvalidOp, error

CONSUMED = "transform.consumed"
READONLY = "transform.readonly"
SILENCE_TRACKING_FAILURES = "transform.silence_tracking_failures"
TARGET_TAG = "transform.target_tag"
WITH_NAMED_SEQUENCE = "transform.with_named_sequence"

_KINDS: dict[str, tuple[type[Attribute], str]] = {
    CONSUMED: (UnitAttr, "unit"),
    READONLY: (UnitAttr, "unit"),
    SILENCE_TRACKING_FAILURES: (UnitAttr, "unit"),
    TARGET_TAG: (StringAttr, "string"),
    WITH_NAMED_SEQUENCE: (Attribute, "any"),
}


def verify_mark(op: Operation, name: str) -> None:
    """Check an attribute of `op` whose name starts with `transform.`."""
    if name not in _KINDS:
        raise InvalidOp(error(op, f'unknown attribute: "{name}"'))
    kind, noun = _KINDS[name]
    if not isinstance(op.attributes[name], kind):
        raise InvalidOp(error(op, f'"{name}" must be a {noun} attribute'))
    if name == WITH_NAMED_SEQUENCE and not op.has_trait(SymbolTable, value_if_unregistered=False):
        message = f'"{name}" attribute can only be attached to operations with symbol tables'
        raise InvalidOp(error(op, message))
