"""Ops whose name implies their loop nest and body: the base and its simple variants."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import ClassVar, Self

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, DenseIntElementsAttr, TensorType, i64
from xdsl.dialects.linalg.abstract_ops import NamedOperation
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import IRDLOperation, opt_prop_def, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import AMENDED
from xdsl_ext.compat.exact import ExactParser
from xdsl_ext.compat.printer import MLIRPrinter
from xdsl_ext.dialects.linalg.attributes import TypeFn, TypeFnAttr
from xdsl_ext.dialects.linalg.formula import Formula
from xdsl_ext.dialects.linalg.operands import (
    element_type_of,
    result_types_for,
    shape_of,
)
from xdsl_ext.dialects.linalg.structured import LoopNest, StructuredOp, maps_attr
from xdsl_ext.dialects.linalg.syntax import (
    Clauses,
    parse_extra_attributes,
    parse_result_types,
    print_operands,
)
from xdsl_ext.dialects.linalg.table import ROWS

Properties = Mapping[str, Attribute]
Scales = Sequence[int] | DenseIntElementsAttr

_MEMOIZED_MAPS = "linalg.memoized_indexing_maps"
"""Where MLIR caches a named op's maps. It shows in the generic form only."""
_UNSIGNED = TypeFnAttr(TypeFn.CAST_UNSIGNED)


class NamedOp(StructuredOp, NamedOperation, ABC):
    """An op that a `Formula` defines. Its custom syntax leaves the body out."""

    STOCK_ADDS_OUTPUT_LAST: ClassVar[bool] = True

    def __init__(
        self,
        inputs: Sequence[SSAValue],
        outputs: Sequence[SSAValue] = (),
        res: Sequence[Attribute] | None = None,
        attributes: Mapping[str, Attribute] | None = None,
        *,
        strides: Scales | None = None,
        dilations: Scales | None = None,
        indexing_maps: Sequence[AffineMap] | None = None,
        cast: TypeFn | None = None,
    ):
        """Each keyword argument is for the ops that have a property of that name."""
        properties: dict[str, Attribute] = {}
        for name, scales in (("strides", strides), ("dilations", dilations)):
            if scales is not None:
                properties[name] = _scales_attr(scales)
        if indexing_maps is not None:
            properties["indexing_maps"] = maps_attr(indexing_maps)
        if cast is not None:
            properties["cast"] = TypeFnAttr(cast)
        self._initialize(inputs, outputs, properties, res, attributes)

    def _initialize(
        self,
        inputs: Sequence[SSAValue],
        outputs: Sequence[SSAValue],
        properties: Properties,
        result_types: Sequence[Attribute] | None = None,
        attributes: Mapping[str, Attribute] | None = None,
    ) -> None:
        IRDLOperation.__init__(
            self,
            operands=[inputs, outputs],
            result_types=[result_types_for(outputs) if result_types is None else result_types],
            properties=properties,
            attributes=attributes,
            regions=[self.get_hidden_region(inputs, outputs, properties)],
        )

    @classmethod
    def formula(cls, properties: Properties) -> Formula:
        return Formula.parse(ROWS[cls.name.removeprefix("linalg.")])

    @classmethod
    def get_hidden_region(
        cls,
        inputs: Sequence[SSAValue],
        outputs: Sequence[SSAValue],
        properties: Properties = MappingProxyType({}),
        exact: bool = False,
    ) -> Region:
        """The body. Unless it must be exactly MLIR's, an op of xDSL adds in xDSL's order."""
        formula = cls.formula(properties)
        _verify_arity(formula, inputs, outputs)
        types = [element_type_of(operand) for operand in (*inputs, *outputs)]
        output_last = cls in AMENDED and cls.STOCK_ADDS_OUTPUT_LAST and not exact
        return formula.body(types, cls.casts_unsigned(properties), output_last)

    @classmethod
    def casts_unsigned(cls, properties: Properties) -> bool:
        return properties.get("cast") == _UNSIGNED

    def get_outputs(self) -> Sequence[SSAValue]:
        return self.outputs

    def loop_nest(self) -> LoopNest:
        ranks = tuple(len(shape_of(operand)) for operand in self.operands)
        return self.formula(self.properties).loop_nest(ranks)

    def get_default_indexing_maps(self) -> Sequence[AffineMap]:
        return self.loop_nest().maps

    def verify_(self) -> None:
        _verify_arity(self.formula(self.properties), self.inputs, self.outputs)
        StructuredOp.verify_(self)

    @classmethod
    def parse_prefix(cls, parser: Parser) -> dict[str, Attribute]:
        """The properties that have syntax of their own, right after the name."""
        return {}

    def print_prefix(self, printer: Printer) -> Sequence[str]:
        """Print what `parse_prefix` reads, and name the properties that it covers."""
        return ()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        prefix = cls.parse_prefix(parser)
        attributes, inputs, outputs = clauses = Clauses.parse(parser)
        attributes |= parser.parse_optional_attr_dict()
        attributes |= parse_extra_attributes(parser) | prefix
        result_types = parse_result_types(parser)
        try:
            body = cls.get_hidden_region(
                inputs, outputs, attributes, isinstance(parser, ExactParser)
            )
        except VerifyException as error:
            parser.raise_error(f"custom op '{cls.name}' {error}", position)
        return clauses.create(cls, body, result_types)

    def print(self, printer: Printer) -> None:
        if not isinstance(printer, MLIRPrinter) and self._suits_stock_syntax():
            return NamedOperation.print(self, printer)
        hidden = (*self.print_prefix(printer), "operandSegmentSizes", _MEMOIZED_MAPS)
        printer.print_op_attributes(self.attributes | self.properties, reserved_attr_names=hidden)
        print_operands(printer, self.inputs, self.outputs)
        for result in self.results:
            printer.print_string(" -> ")
            printer.print_attribute(result.type)

    def _suits_stock_syntax(self) -> bool:
        """xDSL's parser expects some ops' attributes last, where MLIR does not read them."""
        return type(self) in AMENDED and not self.PRINT_ATTRS_IN_FRONT


def _verify_arity(
    formula: Formula, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]
) -> None:
    if (len(inputs), len(outputs)) != (len(formula.inputs), 1):
        raise VerifyException(
            f"expects {len(formula.inputs)} input(s) and 1 output, "
            f"got {len(inputs)} and {len(outputs)}"
        )


def _scales_attr(scales: Scales) -> Attribute:
    if isinstance(scales, Attribute):
        return scales
    return DenseIntElementsAttr.from_list(TensorType(i64, [len(scales)]), scales)


class WindowedOp(NamedOp, ABC):
    """A convolution or a pooling op. Strides and dilations default to 1."""

    strides = opt_prop_def(DenseIntElementsAttr)
    dilations = opt_prop_def(DenseIntElementsAttr)

    def loop_nest(self) -> LoopNest:
        strides, dilations = (
            () if scales is None else tuple(scales.get_values())
            for scales in (self.strides, self.dilations)
        )
        return self.formula(self.properties).loop_nest((), strides, dilations)

    def verify_(self) -> None:
        rank = self.formula(self.properties).num_windows
        for name, scales in (("strides", self.strides), ("dilations", self.dilations)):
            if scales is None:
                continue
            if scales.get_element_type() != i64 or scales.get_shape() != (rank,):
                raise VerifyException(
                    f"attribute '{name}' failed to satisfy constraint: 64-bit "
                    f"signless int elements attribute of shape [{rank}]"
                )
            if min(scales.get_values()) < 1:
                raise VerifyException(f"expected '{name}' to be positive")
        memoized = self.attributes.get(_MEMOIZED_MAPS)
        if memoized is not None and memoized != self.get_indexing_maps():
            raise VerifyException(f"unexpected index map in '{_MEMOIZED_MAPS}'")
        NamedOp.verify_(self)


class RemappedOp(NamedOp, ABC):
    """A named op with an `indexing_maps` property, which is printed if not implied."""

    indexing_maps = prop_def(ArrayAttr[AffineMapAttr])

    def __post_init__(self) -> None:
        if "indexing_maps" not in self.properties and (maps := self.implied_maps()):
            self.indexing_maps = maps_attr(maps)
        IRDLOperation.__post_init__(self)

    @abstractmethod
    def implied_maps(self) -> tuple[AffineMap, ...] | None: ...

    def given_maps(self) -> tuple[AffineMap, ...]:
        return tuple(map.data for map in self.indexing_maps)

    def loop_nest(self) -> LoopNest:
        return LoopNest.of(self.given_maps())

    @classmethod
    def parse_prefix(cls, parser: Parser) -> dict[str, Attribute]:
        if not parser.parse_optional_keyword("indexing_maps"):
            return {}
        parser.parse_punctuation("=")
        return {"indexing_maps": parser.parse_attribute()}

    def print_prefix(self, printer: Printer) -> Sequence[str]:
        if self.given_maps() != self.implied_maps():
            printer.print_string(" indexing_maps = ")
            printer.print_attribute(self.indexing_maps)
        return ("indexing_maps",)


class CopyOp(NamedOp, ABC):
    cast = opt_prop_def(TypeFnAttr)


class FillOp(NamedOp, ABC):
    def verify_(self) -> None:
        for value, output in zip(self.inputs, self.outputs):
            if element_type_of(value) != value.type:
                raise VerifyException(
                    f"Input type is {value.type} but must be an instance of AnyFloat "
                    "or IntegerType. Any other element type is a scalar input too."
                )
            if value.type != element_type_of(output):
                raise VerifyException(
                    f"expected fill value type ('{value.type}') to match output "
                    f"element type ('{element_type_of(output)}')"
                )
        NamedOp.verify_(self)


class QuantizedMatmulOp(NamedOp, ABC):
    """xDSL prints this op's maps among its properties, where MLIR ignores them."""

    STOCK_ADDS_OUTPUT_LAST: ClassVar[bool] = False

    memoized_indexing_maps = prop_def(Attribute, prop_name=_MEMOIZED_MAPS)

    def __post_init__(self) -> None:
        self.properties.setdefault(_MEMOIZED_MAPS, self.get_indexing_maps())
        IRDLOperation.__post_init__(self)
