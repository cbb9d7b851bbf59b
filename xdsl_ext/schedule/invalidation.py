"""What consuming a handle does to the others.

Consumption reaches the handles of the innermost isolated region only, its *realm*: what a named
sequence does to the handles of its caller is declared by the marks on its arguments. Handles of
outer realms follow the payload like any other.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from xdsl_ext.diagnostics import Diagnostic, error
from xdsl_ext.schedule.handles import Handle, HandleIndex

_STALE = "op uses a handle invalidated by a previously executed transform op"
_STALE_AND_EMPTY = (
    "op uses a handle associated with empty payload and invalidated by a previously executed "
    "transform op"
)


def values_of(op: Operation) -> Iterator[SSAValue]:
    """The results of an op and the arguments of its blocks."""
    yield from op.results
    for region in op.regions:
        for block in region.blocks:
            yield from block.args


def describe(value: SSAValue) -> str:
    if isinstance(value, OpResult):
        return f"result #{value.index}"
    assert isinstance(value, BlockArgument)
    region = value.block.parent
    assert region is not None and region.parent is not None
    return (
        f"block argument #{value.index} of block #{region.get_block_index(value.block)} "
        f"in region #{region.parent.get_region_index(region)}"
    )


@dataclass
class Consumption:
    """A transform op consuming one of its operands."""

    index: HandleIndex
    consumer: Operation
    operand: int
    handle: Handle

    def invalidate(self) -> None:
        if not (entries := self.handle.entries):
            note = f"invalidated by this transform op that consumes its operand #{self.operand}"
            self.handle.invalidated = error(self.consumer, _STALE_AND_EMPTY).note(
                self.consumer, note
            )
        for entry in dict.fromkeys(entries):
            if isinstance(entry, Operation):
                self._invalidate_under(entry)
            elif isinstance(entry, SSAValue):
                for handle in self._valid_holders(entry):
                    handle.invalidated = self._error(handle).note(entry, "payload value")
                for op in entry.owner.ops if isinstance(entry.owner, Block) else [entry.owner]:
                    self._invalidate_under(op, through=entry)

    def _invalidate_under(self, ancestor: Operation, through: SSAValue | None = None) -> None:
        for op in ancestor.walk():
            for handle in self._valid_holders(op):
                found = self._error(handle, "handle to invalidated ops")
                found = found.note(ancestor, "ancestor payload op").note(op, "nested payload op")
                if through is not None:
                    found = found.note(through, "consumed handle points to this payload value")
                handle.invalidated = found
            for value in values_of(op):
                for handle in self._valid_holders(value):
                    handle.invalidated = (
                        self._error(handle)
                        .note(ancestor, "ancestor op associated with the consumed handle")
                        .note(op, f"op defining the value as {describe(value)}")
                        .note(value, "payload value")
                    )

    def _valid_holders(self, entry: Operation | SSAValue) -> list[Handle]:
        holders = self.index.holders(entry)
        return [h for h in holders if h.realm == self.handle.realm and h.invalidated is None]

    def _error(self, handle: Handle, role: str = "invalidated handle") -> Diagnostic:
        assert handle.value is not None
        return (
            error(self.consumer, _STALE)
            .note(handle.value, role)
            .note(
                self.consumer,
                f"invalidated by this transform op that consumes its operand #{self.operand} and "
                "invalidates all handles to payload IR entities associated with this operand and "
                "entities nested in them",
            )
        )
