"""Structures of words in memory, whose fields generated code reads and writes as attributes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Self, overload

from llvmlite import ir

from xdsl_ext.native.builder import I64, Builder, Type, Value


class Field:
    """Some words of a `Record`. Reading the attribute loads the first, and setting it stores."""

    word: int

    def __init__(self, type: Type = I64, words: int = 1) -> None:
        self.type, self.words = type, words

    def __set_name__(self, owner: type[Record], name: str) -> None:
        self.word = owner.WORDS
        owner.WORDS += self.words

    @overload
    def __get__(self, record: None, owner: object) -> Self: ...
    @overload
    def __get__(self, record: Record, owner: object) -> Value: ...
    def __get__(self, record: Record | None, owner: object) -> Self | Value:
        return self if record is None else record.address(self).load(self.type)

    def __set__(self, record: Record, value: int | Value) -> None:
        builder = record.pointer.builder
        stored = value if isinstance(value, Value) else builder.constant(value, self.type)
        record.address(self).store(stored)


@dataclass(frozen=True)
class Record:
    """A pointer to a structure, whose class lists its fields."""

    WORDS: ClassVar[int] = 0
    pointer: Value

    @classmethod
    def on_stack(cls, builder: Builder) -> Self:
        """A new one whose words are all zero."""
        record = cls(builder.stack(I64, cls.WORDS))
        record.pointer.store(builder.wrap(ir.Constant(ir.ArrayType(I64, cls.WORDS), None)))
        return record

    def address(self, field: Field) -> Value:
        return self.pointer.offset(field.word, I64)
