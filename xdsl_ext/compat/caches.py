"""Remembering what xDSL computes again and again. None of this changes a result."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from xdsl.dialects.builtin import DenseArrayBase, StringAttr, SymbolRefAttr, i32, i64
from xdsl.ir import Block, Operation
from xdsl.ir.core import RegionBlocks
from xdsl.traits import SymbolOpInterface, SymbolTable

_SHORT = 16

_pack: Any = DenseArrayBase.from_list
_unpack: Any = vars(DenseArrayBase)["get_values"]
_count = RegionBlocks.__len__
_lookup_symbol = SymbolTable.lookup_symbol

_counts: ContextVar[dict[Block | None, int] | None] = ContextVar("block counts", default=None)


@lru_cache(maxsize=1024)
def _shared(is_wide: bool, values: tuple[int, ...]) -> Any:
    return _pack(i64 if is_wide else i32, values)


def shared_array(data_type: Any, data: Sequence[Any]) -> Any:
    """Equal short arrays of `i32` or `i64` are one object."""
    if (data_type is i32 or data_type is i64) and len(data := tuple(data)) <= _SHORT:
        return _shared(data_type is i64, data)
    return _pack(data_type, data)


def array_values(self: Any) -> Any:
    if (values := vars(self).get("values")) is None:
        values = vars(self)["values"] = _unpack(self)
    return values


@contextmanager
def counting_blocks_once() -> Generator[None]:
    """For code that changes no region."""
    token = _counts.set({})
    try:
        yield
    finally:
        _counts.reset(token)


def block_count(self: RegionBlocks) -> int:
    if (counts := _counts.get()) is None or self.first is self.last:
        return _count(self)
    if self.first not in counts:
        counts[self.first] = _count(self)
    return counts[self.first]


def _name(op: Operation) -> str | None:
    trait = op.get_trait(SymbolOpInterface)
    name = trait and trait.get_sym_attr_name(op)
    return name.data if name else None


def lookup_symbol(op: Operation, name: str | StringAttr | SymbolRefAttr) -> Operation | None:
    """The index is only a guess, which is checked, so rewrites need not keep it up to date."""
    reference = name if isinstance(name, SymbolRefAttr) else SymbolRefAttr(name)
    table: Operation | None = op
    while table is not None and not table.has_trait(SymbolTable):
        table = table.parent_op()
    if table is None or reference.nested_references:
        return _lookup_symbol(op, name)
    key, block = reference.root_reference.data, table.regions[0].block
    guess: Operation | None = vars(table).get("_symbols", {}).get(key)
    if guess is not None and guess.parent is block and _name(guess) == key:
        return guess
    index = vars(table)["_symbols"] = {_name(symbol): symbol for symbol in reversed(block.ops)}
    return index.get(key)
