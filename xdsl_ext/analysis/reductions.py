"""Whether a body only accumulates into a value, so that its terms may come in any order."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import arith, complex
from xdsl.dialects.builtin import AnyFloat
from xdsl.ir import Operation, SSAValue, Use
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.vector.kinds import Kind, kind_of


class Accumulation(NamedTuple):
    """The ops through which an old value becomes the new one. Nothing else sees a value between."""

    updates: Sequence[Operation]
    kind: Kind | None
    """What they all are, where to subtract a term is to add. None if there are no updates."""

    @property
    def is_reorderable(self) -> bool:
        """False for floats that round so coarsely that a sum in another order is another value."""
        if self.kind not in (Kind.ADD, Kind.MUL):
            return True
        type = get_element_type_or_self(self.updates[0].results[0].type)
        return not isinstance(type, AnyFloat) or type.bitwidth >= 32


def accumulation(model: Structured, output: int) -> Accumulation | None:
    """How a structured op accumulates into an output. None if it does something else."""
    assert model.body.last_op is not None
    return accumulation_of(model.body.args[len(model.inputs) + output], model.body.last_op, output)


def accumulation_of(old: SSAValue, terminator: Operation, position: int) -> Accumulation | None:
    """The updates of one kind that take `old` to an operand of `terminator`, and nowhere else."""
    updates: list[Operation] = []
    kind = None
    while use := old.get_unique_use():
        if use.operation is terminator:
            return Accumulation(updates, kind) if use.index == position else None
        if (found := _update_kind(use)) is None or kind not in (None, found):
            return None
        updates.append(use.operation)
        old, kind = use.operation.results[0], found
    return None


def _update_kind(old: Use) -> Kind | None:
    """Updates of one kind commute with each other, up to the rounding of floats."""
    match op := old.operation:
        case arith.SubiOp() | arith.SubfOp():
            return Kind.ADD if old.index == 0 else None
        case complex.AddOp() | complex.MulOp():
            return Kind.ADD if isinstance(op, complex.AddOp) else Kind.MUL
        case _:
            return kind_of(op)
