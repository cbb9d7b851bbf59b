"""The results of a schedule's steps, as Python sees them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self, TypeVar

from xdsl.dialects.builtin import FileLineColLoc
from xdsl.ir import Attribute, Block, Operation, SSAValue

from xdsl_ext.diagnostics import location_of, name_of
from xdsl_ext.schedule.eager.script import identifier
from xdsl_ext.schedule.handles import Entry

if TYPE_CHECKING:
    from xdsl_ext.schedule.eager.core import Core

_Entry = TypeVar("_Entry")
_SHOWN = 6


class Handle(SSAValue):
    """A list of payload ops, payload values or attributes, which follows the payload.

    It stands for a value of the script, and goes wherever an op's constructor takes one. Indexing
    and iterating give a handle to each entry.
    """

    def __init__(self, schedule: Core, value: SSAValue):
        super().__init__(value.type)
        self.schedule = schedule
        self.value = value

    @property
    def owner(self) -> Operation | Block:
        return self.value.owner

    @property
    def is_valid(self) -> bool:
        """False once a step has consumed it, or the step that made it has been taken back."""
        bound = self.schedule.state.handle(self.value)
        return bound is not None and bound.invalidated is None

    @property
    def ops(self) -> list[Operation]:
        return self._entries(Operation, "ops")

    @property
    def op(self) -> Operation:
        """The op of a handle that lists exactly one."""
        if len(ops := self.ops) != 1:
            raise ValueError(f"expected a handle to one op, but got {self!r}")
        return ops[0]

    @property
    def values(self) -> list[SSAValue]:
        return self._entries(SSAValue, "values")

    @property
    def params(self) -> list[Attribute]:
        return self._entries(Attribute, "parameters")

    def named(self, name: str) -> Self:
        """Give the handle this name in the script."""
        self.value.name_hint = identifier(name)
        return self

    def _entries(self, kind: type[_Entry], noun: str) -> list[_Entry]:
        entries = self.schedule.entries_of(self)
        if len(found := [entry for entry in entries if isinstance(entry, kind)]) != len(entries):
            raise TypeError(f"expected a handle to {noun}, but got {self!r}")
        return found

    def __len__(self) -> int:
        return len(self.schedule.entries_of(self))

    def __iter__(self) -> Iterator[Handle]:
        return iter(self.schedule.parts_of(self))

    def __getitem__(self, position: int) -> Handle:
        if not -len(self) <= position < len(self):
            raise IndexError(f"no entry {position} in {self!r}")
        return self.schedule.parts_of(self)[position]

    def __repr__(self) -> str:
        bound = self.schedule.state.handle(self.value)
        if bound is None:
            return "<handle from a step that is taken back or has ended>"
        if (consumer := bound.invalidated_by) is not None:
            return f"<handle consumed by {consumer.name}{_line(consumer)}>"
        shown = [_describe(entry) for entry in bound.entries[:_SHOWN]]
        if (more := len(bound.entries) - _SHOWN) > 0:
            shown.append(f"{more} more")
        return f"<handle to {', '.join(shown) or 'nothing'}>"


def _line(op: Operation) -> str:
    at = location_of(op)
    return f" at {at.filename.data}:{at.line.data}" if isinstance(at, FileLineColLoc) else ""


def _describe(entry: Entry) -> str:
    if isinstance(entry, Attribute):
        return str(entry)
    if isinstance(entry, SSAValue):
        return f"%{entry.name_hint or '_'} : {entry.type}"
    symbol = entry.get_attr_or_prop("sym_name")
    detail = f" {symbol}" if symbol else "".join(f" : {type}" for type in entry.result_types[:1])
    return name_of(entry) + detail
