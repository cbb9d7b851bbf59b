"""Adding to xDSL's dialects, and to their ops.

A subclass of an op would not do: xDSL's interpreter and back ends look an op up by its exact class,
and its passes go on building the original. So a class is changed in place, but only in what it can
hold and so must print. New syntax goes in `SYNTAX`, where only our parser and printer look.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, TypeVar, cast

from xdsl.ir import Attribute, Dialect, Operation, TypeAttribute
from xdsl.irdl import IRDLOperation, OpDef, get_accessors_from_op_def
from xdsl.irdl.declarative_assembly_format import FormatProgram
from xdsl.irdl.operations import _OpDefField  # pyright: ignore[reportPrivateUsage]
from xdsl.parser import Parser
from xdsl.printer import Printer

_Class = TypeVar("_Class", bound=type)
_Op = TypeVar("_Op", bound=Operation)


@dataclass
class Syntax:
    """How MLIR writes one of xDSL's ops, where that is not how xDSL does."""

    parse: Callable[[Parser], Operation] | None = None
    print: Callable[[Any, Printer], None] | None = None
    """Only for an op that xDSL prints in generic form."""
    from_generic: Callable[[Any], None] | None = None
    """Puts the properties of an op read in generic form where xDSL keeps them."""


SYNTAX: dict[type[Operation], Syntax] = {}

AMENDED: defaultdict[type, list[str]] = defaultdict(list)
"""The classes of xDSL that have been changed in place, each with the gaps that this closes."""

REPLACED: dict[type[Operation], type[Operation]] = {}
"""From an op of this package to xDSL's class of the same name."""

_GRAFTED: dict[type, type] = {}


def extend(
    stock: Dialect, ops: Iterable[type[Operation]] = (), attrs: Iterable[type[Attribute]] = ()
) -> Dialect:
    """A copy of `stock` with these definitions added. Each replaces one of the same name."""
    all_ops = {op.name: op for op in (*stock.operations, *ops)}
    REPLACED.update((all_ops[op.name], op) for op in stock.operations if all_ops[op.name] is not op)
    all_attrs = {(a.name, issubclass(a, TypeAttribute)): a for a in (*stock.attributes, *attrs)}
    interfaces = stock._interfaces  # pyright: ignore[reportPrivateUsage]
    return Dialect(stock.name, list(all_ops.values()), list(all_attrs.values()), interfaces)


def amend(*stock: type) -> Callable[[_Class], _Class]:
    """Give what the decorated class itself defines to each of these classes of xDSL.

    Fields, traits, methods and `assembly_format` take the place of those of the same name, and
    `irdl_options` are added. An op that xDSL prints in generic form only reads a new format.
    The docstring says which gap this closes. The class may derive from the op, to type-check.
    """

    def decorate(amendment: _Class) -> _Class:
        for target in stock:
            members = {k: v for k, v in vars(amendment).items() if not k.startswith("_")}
            if issubclass(target, IRDLOperation) and hasattr(target, "name"):
                members = _take_syntax(target, members)
            _set(target, members, vars(amendment)["__doc__"])
        return amendment

    return decorate


def graft(stock: type[Operation]) -> Callable[[type[_Op]], type[_Op]]:
    """Give `stock` the whole of the decorated definition, and let it stand in for that.

    It becomes a virtual subclass: `isinstance` sees the definition's bases, but `super()` does not.
    """

    def decorate(definition: type[_Op]) -> type[_Op]:
        added = [base for base in reversed(definition.__mro__) if base not in stock.__mro__]
        members = {k: v for base in added for k, v in vars(base).items() if _is_inherited(k)}
        if (parse := members.pop("parse", None)) is not None:
            SYNTAX[stock] = Syntax(parse.__get__(None, stock))
        _set(stock, members, f"It lacks the model and the checks of `{definition.__name__}`.")
        cast(Any, definition).register(stock)
        _GRAFTED[stock] = definition
        lineage.cache_clear()
        return cast(type[_Op], stock)

    return decorate


@cache
def lineage(op_type: type) -> list[type]:
    """`op_type.__mro__`, with the bases that a graft has added."""
    added = next((_GRAFTED[base].__mro__ for base in op_type.__mro__ if base in _GRAFTED), ())
    return [*(base for base in op_type.__mro__ if base not in added), *added]


def _is_inherited(name: str) -> bool:
    return name in ("__init__", "__post_init__") or not name.startswith(("__", "_abc_"))


def _set(stock: type, members: dict[str, Any], gap: str) -> None:
    for name, value in members.items():
        setattr(stock, name, value)
    if members:
        AMENDED[stock].append(gap)


def _take_syntax(op_type: type[IRDLOperation], members: dict[str, Any]) -> dict[str, Any]:
    """Put an amendment's syntax in `SYNTAX` and its fields in the op's definition.

    Returns the members that the class must then have.
    """
    definition, syntax = op_type.get_irdl_definition(), SYNTAX.setdefault(op_type, Syntax())
    is_generic = op_type.print is Operation.print
    directives = {d.__name__: d for d in members.pop("custom_directives", ())}
    format = members.pop("assembly_format", None)
    syntax.from_generic = members.pop("from_generic", syntax.from_generic)
    if is_generic:
        syntax.print = members.pop("print", syntax.print)
    before = definition.operands, definition.results
    has_fields = _merge_fields(definition, members)
    # xDSL's own format may infer a type from a constraint that is now wider.
    is_outdated = definition.assembly_format and before != (definition.operands, definition.results)
    if has_fields or "verify_" in members or (format and not is_generic):
        definition.custom_directives |= directives
        definition.assembly_format = format or definition.assembly_format
        verify = members.pop("verify_", None)
        generated = get_accessors_from_op_def(definition, verify)
        if verify is None:
            del generated["verify_"]
        if is_generic:
            generated.pop("print", None)
        members = generated | members
    elif format:
        program = FormatProgram.from_str(format, replace(definition, custom_directives=directives))
        syntax.parse = partial(program.parse, op_type=op_type)
    if not is_outdated and (parse := members.pop("parse", None)):
        syntax.parse = parse.__get__(None, op_type)
    return members


def _merge_fields(definition: OpDef, members: dict[str, Any]) -> bool:
    """Move the fields, options and traits among `members` into `definition`, if there are any."""
    count = len(members)
    fields = {k: members.pop(k) for k in list(members) if isinstance(members[k], _OpDefField)}
    added = OpDef.from_pyrdl(type("Fields", (IRDLOperation,), {"name": "", **fields}))
    definition.operands = list((dict(definition.operands) | dict(added.operands)).items())
    definition.results = list((dict(definition.results) | dict(added.results)).items())
    definition.properties |= added.properties
    definition.accessor_names |= added.accessor_names
    definition.options.extend(members.pop("irdl_options", ()))
    definition.traits = members.pop("traits", definition.traits)
    return len(members) < count
