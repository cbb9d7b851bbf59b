"""Undo by log, whose cost depends on what changes and not on the size of the IR.

xDSL tells no listener of most changes, such as a move or a new use. Each of them, though, sets a
field of an op, a block, a region, a value or a use, or an entry of an op's two dictionaries. So a
write barrier on those saves an object's `vars` before its first change.
"""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

from xdsl.ir import Attribute, Block, Operation, Region, SSAValue, Use

_DICTIONARIES = ("attributes", "properties")

_active: ContextVar["Journal | None"] = ContextVar("journal", default=None)


@dataclass
class _Seal:
    """Shared by the ops of one journal, without keeping its entries alive."""

    is_broken: bool = False


class Journal:
    """The changes made to the IR under one op while `recording`."""

    def __init__(self, root: Operation) -> None:
        _install_barrier()
        self.outer = _active.get()
        """The journal that was recording when this one began. It hears of every change too."""
        self._seal: _Seal = self.outer._seal if self.outer else _Seal()
        self._entries: list[tuple[dict[str, Any], dict[str, Any]]] = []
        self._saved: set[int] = set()
        for op in root.walk():
            if isinstance(table := op.attributes, _Watched) and table.seal is not self._seal:
                table.seal.is_broken = True
            vars(op).update({name: self.watch(vars(op)[name]) for name in _DICTIONARIES})

    @property
    def is_complete(self) -> bool:
        """False once an op has changed while this did not record. It cannot `rewind` then."""
        return not self._seal.is_broken

    def watch(self, table: dict[str, Attribute]) -> "_Watched":
        if not (isinstance(table, _Watched) and table.seal is self._seal):
            table = _Watched(table)
            table.seal = self._seal
        return table

    def save(self, table: dict[str, Any]) -> None:
        if id(table) not in self._saved:
            self._saved.add(id(table))
            self._entries.append((table, table.copy()))
            if self.outer:
                self.outer.save(table)

    def mark(self) -> int:
        """A point to `rewind` to."""
        self._saved.clear()
        return len(self._entries)

    def rewind(self, mark: int) -> None:
        """Undo the changes since `mark`. Erased ops come back as themselves."""
        self._saved.clear()
        while len(self._entries) > mark:
            table, contents = self._entries.pop()
            if contents or isinstance(table, _Watched):
                dict.clear(table)
                dict.update(table, contents)
            elif "results" in table:  # An op that is new stays whole, but has no place any more.
                table["parent"] = None


@contextmanager
def recording(journal: Journal | None) -> Generator[None]:
    """Log in `journal` what this thread changes in the `with` block."""
    token = _active.set(journal)
    try:
        yield
    finally:
        _active.reset(token)


def _saving(change: Callable[..., Any]) -> Any:
    def method(self: "_Watched", *arguments: Any, **keywords: Any) -> Any:
        if journal := _active.get():
            journal.save(self)
        else:
            self.seal.is_broken = True
        return change(self, *arguments, **keywords)

    return method


class _Watched(dict[str, Attribute]):
    """The attributes or the properties of an op."""

    __slots__ = ("seal",)
    seal: _Seal

    __setitem__ = _saving(dict.__setitem__)
    __delitem__ = _saving(dict.__delitem__)
    __ior__ = _saving(dict.__ior__)
    clear = _saving(dict.clear)
    pop = _saving(dict.pop)
    popitem = _saving(dict.popitem)
    setdefault = _saving(dict.setdefault)
    update = _saving(dict.update)

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


def _set_field(self: object, name: str, value: Any) -> None:
    if journal := _active.get():
        journal.save(self.__dict__)
    object.__setattr__(self, name, value)


def _set_field_of_op(self: object, name: str, value: Any) -> None:
    """Any change to the IR, but that of a name, reaches some op."""
    if journal := _active.get():
        journal.save(self.__dict__)
        if name in _DICTIONARIES:
            value = journal.watch(value)
    elif type(table := getattr(self, "attributes", None)) is _Watched:
        table.seal.is_broken = True
    object.__setattr__(self, name, value)


@cache
def _install_barrier() -> None:
    Operation.__setattr__ = _set_field_of_op
    for kind in (Block, Region, SSAValue, Use):
        kind.__setattr__ = _set_field
