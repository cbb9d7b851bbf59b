"""What consuming a handle does to the others.

Consumption reaches the handles of the innermost isolated region only: what a named sequence does
to the handles of its caller is declared by the marks on its arguments. Handles of outer regions
follow the payload like any other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from xdsl_ext.diagnostics import Diagnostic, Place, error
from xdsl_ext.schedule.handles import Handle, HandleIndex
from xdsl_ext.schedule.undo_log import UndoLog

_Note = tuple[Place, str]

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


def contents(roots: Sequence[Operation]) -> set[Operation | SSAValue]:
    """All that a handle can point to in these ops."""
    return {entry for root in roots for op in root.walk() for entry in (op, *values_of(op))}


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
    undo_log: UndoLog
    consumer: Operation
    operand: int
    handle: Handle

    def invalidate(self) -> None:
        if not (entries := self.handle.entries):
            self.undo_log.record(self.handle.invalidate(self.consumer, self._empty_error))
        for entry in dict.fromkeys(entries):
            if isinstance(entry, Operation):
                self._invalidate_under(entry)
            elif isinstance(entry, SSAValue):
                self._invalidate_holders(entry, (entry, "payload value"))
                for op in entry.owner.ops if isinstance(entry.owner, Block) else [entry.owner]:
                    self._invalidate_under(
                        op, (entry, "consumed handle points to this payload value")
                    )

    def _invalidate_under(self, ancestor: Operation, *cause: _Note) -> None:
        for op in ancestor.walk():
            if self.index.holders(op):
                self._invalidate_holders(
                    op, (ancestor, "ancestor payload op"), (op, "nested payload op"), *cause
                )
            for value in self.index.held(values_of(op) if op.regions else op.results):
                self._invalidate_holders(
                    value,
                    (ancestor, "ancestor op associated with the consumed handle"),
                    (op, f"op defining the value as {describe(value)}"),
                    (value, "payload value"),
                )

    def _invalidate_holders(self, entry: Operation | SSAValue, *notes: _Note) -> None:
        for handle in self.index.holders(entry):
            if (
                handle.value
                and handle.isolation_depth == self.handle.isolation_depth
                and not handle.invalidated
            ):
                role = (
                    "handle to invalidated ops"
                    if isinstance(entry, Operation)
                    else "invalidated handle"
                )
                stale = partial(self._error, (handle.value, role), notes)
                self.undo_log.record(handle.invalidate(self.consumer, stale))

    def _error(self, handle: _Note, notes: Sequence[_Note], user: Operation) -> Diagnostic:
        reach = (
            f"{self._blame} and invalidates all handles to payload IR entities associated with "
            "this operand and entities nested in them"
        )
        found = error(user, _STALE)
        for at, message in (handle, (self.consumer, reach), *notes):
            found = found.note(at, message)
        return found

    def _empty_error(self, user: Operation) -> Diagnostic:
        return error(user, _STALE_AND_EMPTY).note(self.consumer, self._blame)

    @property
    def _blame(self) -> str:
        return f"invalidated by this transform op that consumes its operand #{self.operand}"
