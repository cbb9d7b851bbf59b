"""Changing one of xDSL's op classes in place.

A subclass would not do: xDSL's interpreter and back ends look an op up by its exact class, and
its passes go on building the original.
"""

from typing import Any, TypeVar

from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation, OpDef, get_accessors_from_op_def
from xdsl.irdl.operations import _OpDefField  # pyright: ignore[reportPrivateUsage]

_OpType = TypeVar("_OpType", bound=type[IRDLOperation])


def amend(amendment: _OpType) -> _OpType:
    """Move what the decorated class defines into its base, which is an op of xDSL.

    Fields, methods and `assembly_format` take the place of those of the same name, and
    `irdl_options` are added. An op that xDSL prints in generic form only reads the new format.
    """
    (op_type,) = amendment.__bases__
    assert issubclass(op_type, IRDLOperation)
    body = {name: value for name, value in vars(amendment).items() if not name.startswith("__")}
    body.pop("_abc_impl", None)
    definition = op_type.get_irdl_definition()

    fields = {name: body.pop(name) for name in list(body) if isinstance(body[name], _OpDefField)}
    _merge(definition, OpDef.from_pyrdl(type("Fields", (IRDLOperation,), {"name": "", **fields})))
    definition.options.extend(body.pop("irdl_options", ()))
    definition.custom_directives |= {d.__name__: d for d in body.pop("custom_directives", ())}
    definition.assembly_format = body.pop("assembly_format", definition.assembly_format)

    generated = get_accessors_from_op_def(definition, body.get("verify_"))
    if body.pop("verify_", None) is None:
        del generated["verify_"]
    if op_type.print is Operation.print:
        generated.pop("print", None)
    for name, value in (generated | body).items():
        setattr(op_type, name, value)
    return amendment


def _merge(definition: OpDef, fields: OpDef) -> None:
    def merged(old: list[tuple[str, Any]], new: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
        return list((dict(old) | dict(new)).items())

    definition.operands = merged(definition.operands, fields.operands)
    definition.results = merged(definition.results, fields.results)
    definition.regions = merged(definition.regions, fields.regions)
    definition.properties |= fields.properties
    definition.accessor_names |= fields.accessor_names
