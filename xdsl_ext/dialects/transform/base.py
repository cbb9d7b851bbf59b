"""What makes an op a transform op, and how it declares its effects.

A transform op reads each of its operands and the payload, and produces each of its results. The
traits here declare whatever it does beyond that.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TypeVar

from xdsl.ir import Operation, SSAValue
from xdsl.irdl import IRDLOperation, ParsePropInAttrDict, irdl_op_definition
from xdsl.traits import OpTrait

OPS: dict[str, type[Operation]] = {}
"""The ops that this package and others have added to the transform dialect, by name."""

_Op = TypeVar("_Op", bound=IRDLOperation)


def transform_op(cls: type[_Op]) -> type[_Op]:
    """`irdl_op_definition` for an op named `transform.*`: also adds it to the dialect."""
    if cls.name in OPS:
        raise ValueError(f"'{cls.name}' is already defined in {OPS[cls.name].__module__}")
    OPS[cls.name] = irdl_op_definition(cls)
    return cls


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

    def consumed_operands(self) -> Collection[SSAValue]:
        """The operands named by `Consumes`; an op that runs others derives them from those."""
        trait = self.get_trait(Consumes)
        fields = [getattr(self, name) for name in trait.fields] if trait else []
        groups = [[field] if isinstance(field, SSAValue) else field or [] for field in fields]
        return [operand for group in groups for operand in group]


def consumes(op: Operation, handle: SSAValue) -> bool:
    return isinstance(op, TransformOp) and handle in op.consumed_operands()


def is_consumed(handle: SSAValue) -> bool:
    """Whether some user of the handle consumes it."""
    return any(consumes(use.operation, handle) for use in handle.uses)
