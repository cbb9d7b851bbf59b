"""Handles, and the index from the payload back to them.

Through the index, the cost of replacing, erasing or consuming a payload op depends on the handles
that list it, not on the size of the payload or of those handles.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from xdsl.ir import Attribute, Operation, SSAValue

from xdsl_ext.diagnostics import Diagnostic

Entry: TypeAlias = Operation | SSAValue | Attribute
Payload: TypeAlias = Sequence[Entry]


@dataclass(eq=False)
class Handle:
    """A list of payload ops, of payload values or of attributes."""

    value: SSAValue | None = None
    """The value of the schedule that is bound to it; None for the interpreter's own handles."""

    isolation_depth: int | None = None
    """How many isolated regions were running when it was bound; see `invalidation`."""

    slots: list[Entry | None] = field(default_factory=list[Entry | None])
    """The entries; an erased one leaves None, so that the others keep their positions."""

    invalidated: Callable[[Operation], Diagnostic] | None = None
    """Once it is invalid, makes the error for an op that uses it."""

    invalidated_by: Operation | None = None

    @property
    def entries(self) -> list[Entry]:
        return [entry for entry in self.slots if entry is not None]

    def invalidate(
        self, by: Operation, error: Callable[[Operation], Diagnostic]
    ) -> Callable[[], None]:
        """Returns the function that takes this back."""
        self.invalidated, self.invalidated_by = error, by

        def undo() -> None:
            self.invalidated = self.invalidated_by = None

        return undo


Listings: TypeAlias = dict[Handle, list[int]]


class HandleIndex:
    """For each payload op and value, the handles that list it and at which positions."""

    def __init__(self) -> None:
        self._listings: dict[Operation | SSAValue, Listings] = {}

    def holders(self, entry: Operation | SSAValue) -> Collection[Handle]:
        return self._listings.get(entry, ())

    def held(self, entries: Iterable[SSAValue]) -> Iterator[SSAValue]:
        """Those that a handle lists."""
        return filter(self._listings.get, entries)

    def extend(self, handle: Handle, entries: Payload) -> None:
        for position, entry in enumerate(entries, len(handle.slots)):
            if not isinstance(entry, Attribute):
                self._listings.setdefault(entry, {}).setdefault(handle, []).append(position)
        handle.slots.extend(entries)

    def release(self, handle: Handle) -> None:
        """Empty a handle that has gone out of scope."""
        for entry in handle.slots:
            if entry is not None and not isinstance(entry, Attribute):
                self._listings.get(entry, {}).pop(handle, None)
        handle.slots.clear()

    def replace(
        self, old: Operation | SSAValue, new: Operation | SSAValue | None
    ) -> Callable[[], None]:
        """Put `new` wherever `old` is listed. Returns the function that takes this back."""
        moved = self._listings.pop(old, {})
        self._put(new, moved)

        def undo() -> None:
            live = {handle: positions for handle, positions in moved.items() if handle.slots}
            if new is not None:
                for handle, positions in live.items():
                    listings = self._listings[new]
                    if rest := list(set(listings.pop(handle)) - set(positions)):
                        listings[handle] = rest
            self._put(old, live)

        return undo

    def _put(self, entry: Operation | SSAValue | None, places: Listings) -> None:
        for handle, positions in places.items():
            for position in positions:
                handle.slots[position] = entry
            if entry is not None:
                self._listings.setdefault(entry, {}).setdefault(handle, []).extend(positions)
