"""What makes an op a transform op, and how it declares its effects.

A transform op reads each of its operands and the payload, and produces each of its results. The
traits here declare whatever it does beyond that.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TypeVar

from xdsl.ir import Attribute, Operation, ParametrizedAttribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
)
from xdsl.traits import OpTrait

from xdsl_ext.dialects.transform.types import OpHandle

OPS: dict[str, type[Operation]] = {}
"""The ops that this package and others have added to the transform dialect, by name."""

ATTRIBUTES: list[type[Attribute]] = []
"""Likewise, the attributes and types."""

_Attribute = TypeVar("_Attribute", bound=ParametrizedAttribute)
_Op = TypeVar("_Op", bound=IRDLOperation)


def transform_op(cls: type[_Op]) -> type[_Op]:
    """`irdl_op_definition` for an op named `transform.*`: also adds it to the dialect.

    The module that defined an op may do so again, as a notebook does when a cell is run twice.
    """
    if OPS.get(cls.name, cls).__module__ != cls.__module__:
        raise ValueError(f"'{cls.name}' is already defined in {OPS[cls.name].__module__}")
    OPS[cls.name] = irdl_op_definition(cls)
    return cls


def transform_attribute(cls: type[_Attribute]) -> type[_Attribute]:
    """`irdl_attr_definition` for an attribute or a type: also adds it to the dialect."""
    ATTRIBUTES.append(defined := irdl_attr_definition(cls))
    return defined


@dataclass(frozen=True, init=False)
class Consumes(OpTrait):
    """The op may destroy the payload of the named operands.

    That invalidates them, and every other handle to that payload or to anything nested in it.
    """

    fields: tuple[str, ...]

    def __init__(self, *fields: str):
        object.__setattr__(self, "fields", fields)


class ChangesPayload(OpTrait):
    """The op itself changes the payload, rather than through transform ops that it runs."""


class AllowsAliases(OpTrait):
    """The op copes with a consumed operand that repeats an entry or overlaps another operand."""


class KeepsHandles(OpTrait):
    """The op fails if it replaces a payload op, still in use, by something of another kind."""


class Matcher(OpTrait):
    """The op may appear in the matchers of `foreach_match` and `collect_matching`."""


class TransformOp(IRDLOperation):
    """An op that the transform interpreter runs, through the rule registered for its class."""

    irdl_options = (ParsePropInAttrDict(),)

    def __post_init__(self) -> None:
        """As in MLIR, a property may be written among the attributes even if it has a keyword."""
        for name in self.attributes.keys() & self.get_irdl_definition().properties.keys():
            self.properties[name] = self.attributes.pop(name)
        super().__post_init__()

    def consumed_operands(self) -> Collection[SSAValue]:
        """The operands named by `Consumes`; an op that runs others derives them from those."""
        trait = self.get_trait(Consumes)
        fields = [getattr(self, name) for name in trait.fields] if trait else []
        groups = [[field] if isinstance(field, SSAValue) else field or [] for field in fields]
        return [operand for group in groups for operand in group]

    def allows_aliases(self) -> bool:
        return self.has_trait(AllowsAliases)


class TargetedOp(TransformOp):
    """A transform op with one operand, a handle to ops, and no results."""

    target = operand_def(OpHandle)

    def __init__(self, target: SSAValue):
        super().__init__(operands=[target])


def consumes(op: Operation, handle: SSAValue) -> bool:
    return isinstance(op, TransformOp) and handle in op.consumed_operands()


def is_consumed(handle: SSAValue) -> bool:
    """Whether some user of the handle consumes it."""
    return any(consumes(use.operation, handle) for use in handle.uses)
