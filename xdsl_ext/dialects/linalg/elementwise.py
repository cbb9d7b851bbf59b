"""`linalg.elementwise`: any one scalar function, with broadcasts and transposes."""

from collections.abc import Sequence

from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.ir import Attribute, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import irdl_op_definition, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from xdsl_ext.dialects.linalg.attributes import ElementwiseKind, ElementwiseKindAttr
from xdsl_ext.dialects.linalg.formula import Formula
from xdsl_ext.dialects.linalg.named import Properties, RemappedOp
from xdsl_ext.dialects.linalg.operands import shape_of
from xdsl_ext.dialects.linalg.scalars import FUNCTIONS
from xdsl_ext.dialects.linalg.structured import LoopNest, maps_attr


@irdl_op_definition
class ElementwiseOp(RemappedOp):
    name = "linalg.elementwise"

    kind = prop_def(ElementwiseKindAttr)

    def __init__(
        self,
        kind: ElementwiseKind,
        inputs: Sequence[SSAValue],
        output: SSAValue,
        indexing_maps: Sequence[AffineMap] | None = None,
    ):
        properties: dict[str, Attribute] = {"kind": ElementwiseKindAttr(kind)}
        if indexing_maps is not None:
            properties["indexing_maps"] = maps_attr(indexing_maps)
        self._initialize(inputs, [output], properties)

    @classmethod
    def formula(cls, properties: Properties) -> Formula:
        kind = properties["kind"]
        assert isinstance(kind, ElementwiseKindAttr)
        operands = ("A[...]", "B[...]", "C[...]")[: FUNCTIONS[kind.data].arity]
        return Formula.parse(f"O[...] = {kind.data}({', '.join(operands)})")

    def implied_maps(self) -> tuple[AffineMap, ...]:
        return (AffineMap.identity(self._rank()),) * len(self.operands)

    def loop_nest(self) -> LoopNest:
        return LoopNest(self.given_maps(), (IteratorType.PARALLEL,) * self._rank())

    def _rank(self) -> int:
        return len(shape_of(self.operands[-1])) if self.operands else 0

    @classmethod
    def parse_prefix(cls, parser: Parser) -> dict[str, Attribute]:
        parser.parse_keyword("kind")
        parser.parse_punctuation("=")
        position = parser.pos
        kind = parser.parse_attribute()
        if not isinstance(kind, ElementwiseKindAttr):
            parser.raise_error("expected ElementwiseKind attribute", position)
        return {"kind": kind} | super().parse_prefix(parser)

    def print_prefix(self, printer: Printer) -> Sequence[str]:
        printer.print_string(f" kind={self.kind}")
        return ("kind", *super().print_prefix(printer))
