"""Resources, whose data xDSL keeps in one store for the process, apart from any module."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import Builtin, DenseResourceAttr, ModuleOp, ShapedType
from xdsl.ir import Attribute, Operation

from xdsl_ext.compat.elements import from_hex

ELIDED = "__elided__"
"""The name that MLIR prints for data that it leaves out."""

_ALIGNMENT, _ALIGNMENT_BYTES = 8, 4
"""A resource starts with its alignment."""


def _store() -> OpAsmDialectInterface:
    store = Builtin.get_interface(OpAsmDialectInterface)
    assert store is not None
    return store


def resource_data(attribute: DenseResourceAttr) -> bytes | None:
    """The bytes of its elements, if the file held them."""
    blob = _store().lookup(attribute.resource_handle.data)
    return from_hex(blob, len("0x") + 2 * _ALIGNMENT_BYTES, len(blob)) if blob else None


def new_resource(name: str, data: bytes, type: ShapedType) -> DenseResourceAttr:
    """A resource with these bytes, under this name or, if that is taken, one like it."""
    name = _store().declare_resource(name)
    alignment = _ALIGNMENT.to_bytes(_ALIGNMENT_BYTES, "little")
    _store().parse_resource(name, "0x" + (alignment + data).hex().upper())
    return DenseResourceAttr.from_params(name, type)


def keep_external_resources(module: ModuleOp, entries: Sequence[str]) -> None:
    """Give a module the entries that its file had under `external_resources`, which xDSL drops."""
    vars(module)["external_resources"] = entries


def external_resources(module: Operation) -> str:
    """The section to print after a module, or nothing."""
    text = ",\n    ".join(vars(module).get("external_resources", ()))
    return f"{{-#\n  external_resources: {{\n    {text}\n  }}\n#-}}\n" if text else ""


def pickled(attribute: DenseResourceAttr) -> Any:
    name = attribute.resource_handle.data
    return _unpickled, (name, _store().lookup(name), attribute.type)


def _unpickled(name: str, blob: str | None, type: ShapedType) -> DenseResourceAttr:
    """This process may have other data under the same name."""
    store = _store()
    if not (store.lookup(name) == blob if blob else name.startswith(ELIDED)):
        name = store.declare_resource(name)
        if blob:
            store.parse_resource(name, blob)
    return DenseResourceAttr.from_params(name, type)


def is_elided(attribute: Attribute) -> bool:
    """Whether MLIR left the data out when it printed this."""
    return isinstance(attribute, DenseResourceAttr) and attribute.resource_handle.data.startswith(
        ELIDED
    )
