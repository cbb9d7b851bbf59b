"""Changing one of xDSL's op classes in place.

A subclass would not do: xDSL's interpreter and back ends look an op up by its exact class, and
its passes go on building the original.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from xdsl.ir import Attribute, Dialect, Operation, TypeAttribute
from xdsl.irdl import IRDLOperation, OpDef, get_accessors_from_op_def
from xdsl.irdl.operations import _OpDefField  # pyright: ignore[reportPrivateUsage]

_Class = TypeVar("_Class", bound=type)
_Op = TypeVar("_Op", bound=Operation)


def extend(
    stock: Dialect, ops: Iterable[type[Operation]] = (), attrs: Iterable[type[Attribute]] = ()
) -> Dialect:
    """A copy of `stock` with these definitions added. Each replaces one of the same name."""
    all_ops = {op.name: op for op in (*stock.operations, *ops)}
    all_attrs = {(a.name, issubclass(a, TypeAttribute)): a for a in (*stock.attributes, *attrs)}
    interfaces = stock._interfaces  # pyright: ignore[reportPrivateUsage]
    return Dialect(stock.name, list(all_ops.values()), list(all_attrs.values()), interfaces)


def amend(*op_types: type[IRDLOperation]) -> Callable[[_Class], _Class]:
    """Move what the decorated class itself defines into each of these ops of xDSL.

    Fields, methods and `assembly_format` take the place of those of the same name, and
    `irdl_options` are added. An op that xDSL prints in generic form only reads the new format.
    The class may derive from the op, so that its methods type-check.
    """

    def decorate(amendment: _Class) -> _Class:
        for op_type in op_types:
            _apply(op_type, {k: v for k, v in vars(amendment).items() if _is_written(k)})
        return amendment

    return decorate


def graft(stock: type[Operation]) -> Callable[[type[_Op]], type[_Op]]:
    """Make `stock` inherit from the decorated class, and stand in for it.

    Unlike `amend`, this gives it a new base, which `isinstance` and `super` see. `stock` keeps its
    bases and the members that the decorated class does not define.
    """

    def decorate(definition: type[_Op]) -> type[_Op]:
        added = (base for base in definition.__mro__ if base not in stock.__mro__)
        for member in {name for base in added for name in vars(base)} & {*vars(stock)}:
            if member == "__init__" or not member.startswith("_"):
                delattr(stock, member)
        stock.__bases__ = (definition, *stock.__bases__)
        return cast(type[_Op], stock)

    return decorate


def _is_written(name: str) -> bool:
    """Whether the name comes from a class's body, and not from Python."""
    return name == "__post_init__" or not name.startswith("_")


def _apply(op_type: type[IRDLOperation], body: dict[str, Any]) -> None:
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


def _merge(definition: OpDef, fields: OpDef) -> None:
    definition.operands = list((dict(definition.operands) | dict(fields.operands)).items())
    definition.results = list((dict(definition.results) | dict(fields.results)).items())
    definition.properties |= fields.properties
    definition.accessor_names |= fields.accessor_names
