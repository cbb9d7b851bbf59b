"""The affine ops that move data: loads and stores, and transfers in the background."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineMapAttr, IndexType, MemRefType, VectorType
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    attr_def,
    irdl_op_definition,
    prop_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xdsl_ext.compat.amend import amend
from xdsl_ext.compat.printer import MLIRPrinter
from xdsl_ext.dialects.affine.indexing import verify_inputs
from xdsl_ext.dialects.affine.syntax import (
    Subscripts,
    input_count,
    parse_subscripts,
    print_subscripts,
    resolve_indices,
)
from xdsl_ext.dialects.interfaces import attach, invariant
from xdsl_ext.dialects.prefetch import Hints, PrefetchOperation
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.traits import Reads, Writes

_ACCESSES = affine.LoadOp, affine.StoreOp, affine.VectorLoadOp, affine.VectorStoreOp
_STOCK_PRINTERS: dict[str, Callable[[Any, Printer], None]] = {op.name: op.print for op in _ACCESSES}


def _parse_access(cls: type[IRDLOperation], parser: Parser) -> IRDLOperation:
    """`%stored, %memref[...] {...} : memref<...>, vector<...>`, less what `cls` does not have."""
    stored = None
    if cls in (affine.StoreOp, affine.VectorStoreOp):
        stored = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
    memref = parser.parse_unresolved_operand()
    map, inputs = parse_subscripts(parser)
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    if not isa(memref_type := parser.parse_type(), MemRefType):
        parser.raise_error("Expected memref type")
    moved = memref_type.element_type
    if cls in (affine.VectorLoadOp, affine.VectorStoreOp):
        parser.parse_punctuation(",")
        moved = parser.parse_type()
    if cls is affine.VectorLoadOp and not isa(moved, VectorType):
        parser.raise_error(f"Expected {cls.name} to return a vector, but found: {moved}")
    values = [] if stored is None else [parser.resolve_operand(stored, moved)]
    return cls.create(
        operands=[
            *values,
            parser.resolve_operand(memref, memref_type),
            *resolve_indices(parser, inputs),
        ],
        result_types=[] if values else [moved],
        properties={"map": map},
        attributes=attributes,
    )


def _print_access(
    op: affine.LoadOp | affine.StoreOp | affine.VectorLoadOp | affine.VectorStoreOp,
    printer: Printer,
) -> None:
    map = op.map.data
    is_plain = not (map.num_dims and map.num_symbols) and all(
        e.is_pure_affine() for e in map.results
    )
    if is_plain and not op.attributes and not isinstance(printer, MLIRPrinter):
        return _STOCK_PRINTERS[op.name](op, printer)  # xDSL's parser does not read `symbol(%n)`
    moved = (op.results or op.operands)[0]
    printer.print_string(" ")
    printer.print_list([op.memref] if op.results else [moved, op.memref], printer.print_ssa_value)
    print_subscripts(printer, map, op.indices)
    printer.print_op_attributes(op.attributes)
    printer.print_string(" : ")
    is_vector = isinstance(op, affine.VectorLoadOp | affine.VectorStoreOp)
    types = [op.memref.type, moved.type] if is_vector else [op.memref.type]
    printer.print_list(types, printer.print_attribute)


@amend(*_ACCESSES)
class Access:
    """xDSL drops their attributes, and takes every value in a subscript for a symbol."""

    parse = classmethod(_parse_access)
    print = _print_access


@invariant(*_ACCESSES)
def verify_access(
    op: affine.LoadOp | affine.StoreOp | affine.VectorLoadOp | affine.VectorStoreOp,
) -> None:
    if len(op.map.data.results) != len(shape_of(op.memref)):
        raise VerifyException("affine map num results must equal memref rank")
    verify_inputs(op.map.data, op.indices)


attach((affine.LoadOp, affine.VectorLoadOp), Reads("memref"))
attach((affine.StoreOp, affine.VectorStoreOp), Writes("memref"))


@dataclass(frozen=True)
class Element:
    """An element of a memref, as in `%A[%i + 1]`."""

    memref: SSAValue
    map: AffineMapAttr
    inputs: Sequence[SSAValue]

    def verify(self) -> None:
        if not isa(self.memref.type, MemRefType):
            raise VerifyException(f"expected a memref, got '{self.memref.type}'")
        if len(self.map.data.results) != self.memref.type.get_num_dims():
            raise VerifyException("affine map num results must equal memref rank")
        if [value.type for value in self.inputs] != [IndexType()] * input_count(self.map.data):
            raise VerifyException("expects as many subscripts as affine map inputs")


@irdl_op_definition
class PrefetchOp(PrefetchOperation):
    name = "affine.prefetch"

    map = prop_def(AffineMapAttr)

    assembly_format = """
        $memref custom<Subscripts>($map, $indices)
        custom<Hints>($isWrite, $localityHint, $isDataCache) attr-dict `:` type($memref)
    """
    custom_directives = (Subscripts, Hints)

    def __init__(
        self, element: Element, *, is_write: bool = False, locality: int = 3, is_data: bool = True
    ):
        super().__init__(
            element.memref, element.inputs, is_write=is_write, locality=locality, is_data=is_data
        )
        self.map = element.map

    def verify_(self) -> None:
        Element(self.memref, self.map, self.indices).verify()
        self.verify_hints()


class _DmaOperation(IRDLOperation):
    """Its operands are a memref and its subscripts for each map, then counts of elements."""

    MAPS: ClassVar[tuple[str, ...]]
    COUNTS: ClassVar[tuple[int, ...]]
    """How many counts may follow."""

    arguments = var_operand_def()

    def __init__(self, elements: Sequence[Element], counts: Sequence[SSAValue]):
        operands = [value for element in elements for value in (element.memref, *element.inputs)]
        maps = dict(zip(self.MAPS, (element.map for element in elements), strict=True))
        super().__init__(operands=[[*operands, *counts]], attributes=maps)

    def _maps(self) -> Iterator[AffineMapAttr]:
        return (getattr(self, name) for name in self.MAPS)

    @property
    def elements(self) -> list[Element]:
        elements: list[Element] = []
        start = 0
        for map in self._maps():
            end = start + 1 + input_count(map.data)
            elements.append(Element(self.operands[start], map, self.operands[start + 1 : end]))
            start = end
        return elements

    @property
    def counts(self) -> Sequence[SSAValue]:
        return self.operands[sum(1 + input_count(map.data) for map in self._maps()) :]

    @property
    def tag(self) -> SSAValue:
        return self.elements[-1].memref

    def verify_(self) -> None:
        if len(self.counts) not in self.COUNTS:
            raise VerifyException("incorrect number of operands")
        for element in self.elements:
            element.verify()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def access():
            memref = parser.parse_unresolved_operand()
            map, inputs = parse_subscripts(parser)
            parser.parse_punctuation(",")
            return memref, map, resolve_indices(parser, inputs)

        accesses = [access() for _ in cls.MAPS]
        commas = parser.Delimiter.NONE
        counts = parser.parse_comma_separated_list(
            commas, lambda: parser.parse_operand(IndexType())
        )
        parser.parse_punctuation(":")
        position = parser.pos
        types = parser.parse_comma_separated_list(commas, parser.parse_type)
        memrefs = parser.resolve_operands([memref for memref, _, _ in accesses], types, position)
        pairs = zip(memrefs, accesses, strict=True)
        return cls([Element(memref, map, inputs) for memref, (_, map, inputs) in pairs], counts)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        for element in self.elements:
            printer.print_ssa_value(element.memref)
            print_subscripts(printer, element.map.data, element.inputs)
            printer.print_string(", ")
        printer.print_list(self.counts, printer.print_ssa_value)
        printer.print_string(" : ")
        printer.print_list((e.memref.type for e in self.elements), printer.print_attribute)


@irdl_op_definition
class DmaStartOp(_DmaOperation):
    """Starts a copy. Its elements are the source, the destination and a tag to wait on.

    Its counts are the length, and optionally a stride and the number of elements per stride.
    """

    name = "affine.dma_start"

    MAPS: ClassVar = ("src_map", "dst_map", "tag_map")
    COUNTS: ClassVar = (1, 3)

    src_map = attr_def(AffineMapAttr)
    dst_map = attr_def(AffineMapAttr)
    tag_map = attr_def(AffineMapAttr)

    traits = traits_def(Reads("source"), Writes("destination"), Writes("tag"))

    @property
    def source(self) -> SSAValue:
        return self.elements[0].memref

    @property
    def destination(self) -> SSAValue:
        return self.elements[1].memref


@irdl_op_definition
class DmaWaitOp(_DmaOperation):
    """Waits for the copy that has its one element as a tag. Its count is the copy's length."""

    name = "affine.dma_wait"

    MAPS: ClassVar = ("tag_map",)
    COUNTS: ClassVar = (1,)

    tag_map = attr_def(AffineMapAttr)

    traits = traits_def(Reads("tag"), Writes("tag"))
