"""How the loop view spells a value: by a name, as a part of an array, or as an expression."""

import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from enum import IntEnum
from itertools import chain, count, islice
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    ShapedType,
    SymbolRefAttr,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.traits import IsTerminator
from xdsl.utils.hints import isa
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.analysis.indices import Index, extent, read
from xdsl_ext.analysis.indices.algebra import Atom, Dim, Node
from xdsl_ext.analysis.slices import ONE, ZERO, Span
from xdsl_ext.diagnostics import name_of
from xdsl_ext.dialects.mixed import Markers
from xdsl_ext.viewing.places import Place

WIDTH = 72
"""An expression that is longer gets a name."""

_BODY_OPS = 6


class Binding(IntEnum):
    COMPARISON, SUM, PRODUCT, ATOM = range(4)


class Expression(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM

    def at(self, binding: int) -> str:
        """As an operand that must bind at least this tightly."""
        return self.text if self.binding >= binding else f"({self.text})"


_OPERATORS = {
    **dict.fromkeys(("arith.addf", "arith.addi"), ("+", Binding.SUM)),
    **dict.fromkeys(("arith.subf", "arith.subi"), ("-", Binding.SUM)),
    **dict.fromkeys(("arith.mulf", "arith.muli", "mul"), ("*", Binding.PRODUCT)),
    "arith.divf": ("/", Binding.PRODUCT),
    "floordiv": ("//", Binding.PRODUCT),
    "mod": ("%", Binding.PRODUCT),
}
_PREDICATES = {
    "arith.cmpf": arith.CMPF_COMPARISON_OPERATIONS,
    "arith.cmpi": arith.CMPI_COMPARISON_OPERATIONS,
}
_POSITIONAL = re.compile(r"(arg|v|cst|_)?\d*")
"""A name that a printer has made up."""


class Spelling:
    """The values that have been met so far. A name is free again once its block ends."""

    def __init__(self) -> None:
        self.expressions: dict[SSAValue, Expression] = {}
        self.places: dict[SSAValue, Place] = {}
        self._atoms: dict[Atom, str] = {}
        self._names: dict[str, None] = {}
        self._suffixes: dict[str, int] = {}

    @contextmanager
    def scope(self) -> Generator[None]:
        sizes, suffixes = (len(self._names), len(self._atoms)), self._suffixes
        self._suffixes = {}
        yield
        self._suffixes = suffixes
        for table, size in zip((self._names, self._atoms), sizes):
            while len(table) > size:
                table.popitem()

    def name(self, value: SSAValue, fallback: str = "t", like: SSAValue | None = None) -> str:
        """Give the value a name that is free, after its own or that of `like`."""
        hint = (like or value).name_hint or ""
        stem = fallback if _POSITIONAL.fullmatch(hint) else hint
        start = self._suffixes.get(stem, 1)
        names = (
            (n, f"{stem}{'_' * stem[-1].isdigit()}{n}" if n > 1 else stem) for n in count(start)
        )
        self._suffixes[stem], name = next(each for each in names if each[1] not in self._names)
        self._names[name] = None
        self.expressions[value] = Expression(name)
        return name

    def name_variable(self, value: SSAValue) -> str:
        letter = next((each for each in "ijklmnpqrs" if each not in self._names), "i")
        return self.name(value, letter)

    def name_index(self, value: SSAValue, atom: Atom) -> str:
        name = self._atoms[atom] = self.name(value, "size")
        return name

    def is_named(self, atom: Atom) -> bool:
        return atom in self._atoms

    def same(self, value: SSAValue, other: SSAValue) -> None:
        """Spell a value as another."""
        self.expressions[value] = self[other]
        if other in self.places:
            self.places[value] = self.places[other]

    def __getitem__(self, value: SSAValue) -> Expression:
        if value not in self.expressions:  # Its block comes later.
            self.name(value)
        return self.expressions[value]

    def all(self, values: Iterable[SSAValue]) -> str:
        return ", ".join(self[value].text for value in values)

    def resolve(self, place: Place) -> Place:
        outer = self.places.get(place.array)
        return place if outer is None else place.within(outer)

    def place(self, place: Place) -> Expression:
        """`x[i:+4, :]`"""
        spans = [self._span(span, place.array, dim) for dim, span in enumerate(place.spans)]
        array = self[place.array]
        is_whole = set(spans) == {":"}
        return array if is_whole else Expression(f"{array.at(Binding.ATOM)}[{', '.join(spans)}]")

    def _span(self, span: Span, array: SSAValue, dim: int) -> str:
        start = self.index(span.offset).text
        if span.size == ONE:
            return start
        if span == Span(ZERO, extent(array, dim)):
            return ":"
        stride = "" if span.stride == ONE else f":{self.index(span.stride).text}"
        return f"{start}:+{self.index(span.size).at(Binding.ATOM)}{stride}"

    def index(self, index: Index) -> Expression:
        """`i*4 + j - 1`, with what is added first."""
        if (atom := index.atom) is not None:
            return self._atom(atom)
        terms: list[tuple[bool, str]] = []
        for atom, by in index.terms.items():
            factor = self._atom(atom).at(Binding.PRODUCT if by == 1 else Binding.ATOM)
            terms.append((by < 0, factor + f"*{abs(by)}" * (abs(by) > 1)))
        if index.constant or not terms:
            terms.append((index.constant < 0, str(abs(index.constant))))
        (is_negative, text), *rest = sorted(terms, key=lambda term: term[0])
        text = "-" * is_negative + text + "".join(f" {'+-'[minus]} {term}" for minus, term in rest)
        binding = Binding.SUM if rest else Binding.PRODUCT if index.terms else Binding.ATOM
        return Expression(text, binding)

    def comparison(self, difference: Index, sign: str) -> str:
        """`i >= j + 2`, for a difference that is compared with 0."""
        left = Index(0, {atom: by for atom, by in difference.terms.items() if by > 0})
        left = left if left.terms else Index(difference.constant)
        return f"{self.index(left).text} {sign} {self.index(left - difference).text}"

    def _atom(self, atom: Atom) -> Expression:
        match atom:
            case _ if atom in self._atoms:
                return Expression(self._atoms[atom])
            case Node(kind="wrap"):
                return self.index(atom.operands[0])
            case Node():
                return _applied(atom.kind, atom.kind, [*map(self.index, atom.operands)])
            case Dim():
                return Expression(f"dim({self[atom.shaped].text}, {atom.axis})")
            case SSAValue():
                return self[atom]
            case _:
                return Expression(str(atom))

    def call(self, op: Operation, operands: Sequence[SSAValue]) -> Expression:
        """An op as an operator or a function of these operands."""
        name = title(op)
        if op.name in _PREDICATES and isa(kind := op.properties["predicate"], IntegerAttr):
            name = _PREDICATES[op.name][kind.value.data]
        arguments = [self[operand] for operand in operands]
        if isa(position := op.properties.get("static_position"), Markers):
            arguments.append(Expression(_numbers(position)))
        return _applied(op.name, name, arguments)


def _applied(key: str, name: str, operands: Sequence[Expression]) -> Expression:
    if key not in _OPERATORS:
        return Expression(f"{name}({', '.join(operand.text for operand in operands)})")
    (left, right), (sign, binding) = operands, _OPERATORS[key]
    return Expression(f"{left.at(binding)} {sign} {right.at(binding + 1)}", binding)


def _numbers(array: Markers) -> str:
    return f"[{', '.join('?' if n == DYNAMIC_INDEX else str(n) for n in array.get_values())}]"


def title(op: Operation) -> str:
    """`matmul`, `call @f`, or `generic{mulf, addf}`."""
    name = _short_name(op)
    symbols = [str(each) for each in op.properties.values() if isinstance(each, SymbolRefAttr)]
    if name not in ("generic", "map", "reduce", "generate") or not op.regions:
        return " ".join([name, *symbols])
    body = (inner for inner in op.regions[0].walk() if not inner.has_trait(IsTerminator))
    names = dict.fromkeys(_short_name(inner) for inner in body if constant(inner) is None)
    shown = chain(islice(names, _BODY_OPS), ["..."] * (len(names) > _BODY_OPS))
    return f"{name}{{{', '.join(shown)}}}"


def _short_name(op: Operation) -> str:
    name = name_of(op)
    return name.rpartition(".")[2] if name == op.name else name


def constant(op: Operation) -> str | None:
    """The number that an op is, or that all its elements are."""
    value = op.value if isinstance(op, arith.ConstantOp) else None
    if isa(value, DenseIntOrFPElementsAttr) and len(value) and value.is_splat():
        number = next(iter(value.iter_values()))
    elif isa(value, IntegerAttr | FloatAttr):
        number = value.value.data
    else:
        return None
    return repr(float(f"{number:.7g}")) if isinstance(number, float) else str(number)


def index_of(op: Operation) -> Index | None:
    """What an op computes, if that is index arithmetic."""
    if len(op.results) != 1 or not isinstance(op.results[0].type, IndexType):
        return None
    index = read(op.results[0])
    return None if index.atom is op.results[0] else index


def spell_shape(shape: Iterable[int | None]) -> str:
    return "x".join("?" if size in (None, DYNAMIC_INDEX) else str(size) for size in shape)


def spell_type(type: Attribute) -> str:
    """`4x?xf32`, whatever holds the elements."""
    if not isinstance(type, ShapedType) or not type.get_num_dims():
        return str(type)
    return f"{spell_shape(type.get_shape())}x{get_element_type_or_self(type)}"
