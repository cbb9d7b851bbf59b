"""What xDSL's `affine` ops lack: attributes, dimensions in subscripts, and syntax for two ops."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import Self

from xdsl.dialects import affine
from xdsl.dialects.builtin import (
    I64,
    AffineMapAttr,
    AffineSetAttr,
    ArrayAttr,
    DenseIntElementsAttr,
    IntegerAttr,
    MemRefType,
    TensorType,
    VectorType,
    i32,
    i64,
)
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.ir.affine import AffineExpr
from xdsl.irdl import IRDLOperation, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xdsl_ext.compat.affine_syntax import (
    AppliedMap,
    InlineMapParser,
    InlineMapPrinter,
    input_count,
    parse_inputs,
    parse_subscripts,
    print_inputs,
    print_subscripts,
    resolve_indices,
)
from xdsl_ext.compat.amend import amend
from xdsl_ext.compat.atomic_kind import ATOMIC_KINDS, AtomicKind
from xdsl_ext.compat.syntax import (
    parse_arrow_types,
    parse_body,
    parse_case,
    parse_induction_variables,
    print_arrow_types,
    print_body,
)


@amend(affine.ApplyOp)
class Apply:
    assembly_format = "custom<AppliedMap>($map, $mapOperands) attr-dict"
    custom_directives = (AppliedMap,)


@amend(affine.MinOp)
class Min:
    assembly_format = "custom<AppliedMap>($map, $arguments) attr-dict"
    custom_directives = (AppliedMap,)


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
    moved = (op.results or op.operands)[0]
    printer.print_string(" ")
    printer.print_list([op.memref] if op.results else [moved, op.memref], printer.print_ssa_value)
    print_subscripts(printer, op.map.data, op.indices)
    printer.print_op_attributes(op.attributes)
    printer.print_string(" : ")
    is_vector = isinstance(op, affine.VectorLoadOp | affine.VectorStoreOp)
    types = [op.memref.type, moved.type] if is_vector else [op.memref.type]
    printer.print_list(types, printer.print_attribute)


@amend(affine.LoadOp, affine.StoreOp, affine.VectorLoadOp, affine.VectorStoreOp)
class Access:
    parse = classmethod(_parse_access)
    print = _print_access


@amend(affine.IfOp)
class If(affine.IfOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        if not isinstance(condition := parser.parse_attribute(), AffineSetAttr):
            parser.raise_error("expected an integer set", position)
        inputs = resolve_indices(parser, parse_inputs(parser, condition.data))
        types = parse_arrow_types(parser)
        then = parse_body(parser, affine.YieldOp.get)
        has_else = parser.parse_optional_keyword("else")
        otherwise = parse_body(parser, affine.YieldOp.get) if has_else else Region()
        return cls.create(
            operands=inputs,
            result_types=types,
            properties={"condition": condition},
            regions=[then, otherwise],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.condition)
        print_inputs(printer, self.condition.data, self.args)
        print_arrow_types(printer, self.result_types)
        print_body(printer, self.then_region)
        if self.else_region.blocks:
            printer.print_string(" else")
            print_body(printer, self.else_region)
        printer.print_op_attributes(self.attributes)


def bound_groups(map: AffineMapAttr, sizes: DenseIntElementsAttr) -> list[tuple[AffineExpr, ...]]:
    """For each loop of an `affine.parallel`, the results of `map` that bound it."""
    results = iter(map.data.results)
    return [tuple(islice(results, size)) for size in sizes.get_values()]


def _parse_bounds(
    parser: Parser, side: str, combiner: str
) -> tuple[dict[str, Attribute], list[SSAValue]]:
    """`(0, max(%i, 1))`, as the properties and operands for one side of an `affine.parallel`."""
    inline = InlineMapParser(parser)

    def group() -> list[AffineExpr]:
        if parser.parse_optional_keyword(combiner):
            return parser.parse_comma_separated_list(parser.Delimiter.PAREN, inline.expression)
        return [inline.expression()]

    groups = parser.parse_comma_separated_list(parser.Delimiter.PAREN, group)
    map, inputs = inline.finish(chain.from_iterable(groups))
    sizes = DenseIntElementsAttr.from_list(TensorType(i32, [len(groups)]), [len(g) for g in groups])
    return {f"{side}BoundsMap": map, f"{side}BoundsGroups": sizes}, resolve_indices(parser, inputs)


def _print_bounds(
    printer: Printer,
    combiner: str,
    map: AffineMapAttr,
    sizes: DenseIntElementsAttr,
    inputs: Sequence[SSAValue],
) -> None:
    inline = InlineMapPrinter(printer, map.data, inputs)

    def group(exprs: tuple[AffineExpr, ...]) -> None:
        with printer.delimited(*(("", "") if len(exprs) == 1 else (f"{combiner}(", ")"))):
            inline.print_list(exprs)

    with printer.in_parens():
        printer.print_list(bound_groups(map, sizes), group)


@amend(affine.ParallelOp)
class Parallel(affine.ParallelOp):
    """xDSL takes the reductions for strings, and expects an operand for each."""

    reductions = prop_def(ArrayAttr[IntegerAttr[I64]])  # pyright: ignore[reportIncompatibleVariableOverride]

    def verify_(self) -> None:
        lower, upper = self.lowerBoundsMap.data, self.upperBoundsMap.data
        if len(self.operands) != input_count(lower) + input_count(upper):
            raise VerifyException(
                "Expected as many operands as results, lower bound args and upper bound args."
            )
        for side, map, sizes in (
            ("a lower", lower, self.lowerBoundsGroups),
            ("an upper", upper, self.upperBoundsGroups),
        ):
            if sum(sizes.get_values()) != len(map.results):
                raise VerifyException(
                    f"Expected {side} bound group for each {side.split()[1]} bound"
                )
        if any(not 0 <= kind.value.data < len(AtomicKind) for kind in self.reductions):
            raise VerifyException("invalid reduction attribute")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        indices = parse_induction_variables(parser)
        parser.parse_punctuation("=")
        lower, lower_inputs = _parse_bounds(parser, "lower", "max")
        parser.parse_keyword("to")
        upper, upper_inputs = _parse_bounds(parser, "upper", "min")
        steps, kinds = [1] * len(indices), list[AtomicKind]()
        parens = parser.Delimiter.PAREN
        if parser.parse_optional_keyword("step"):
            steps = parser.parse_comma_separated_list(parens, parser.parse_integer)
        if parser.parse_optional_keyword("reduce"):
            kinds = parser.parse_comma_separated_list(
                parens, lambda: AtomicKind(parse_case(parser, ATOMIC_KINDS))
            )
        return cls.create(
            operands=lower_inputs + upper_inputs,
            properties={
                **lower,
                **upper,
                "steps": ArrayAttr(IntegerAttr(step, i64) for step in steps),
                "reductions": ArrayAttr(kind.attribute for kind in kinds),
            },
            result_types=parse_arrow_types(parser),
            regions=[parse_body(parser, affine.YieldOp.get, indices)],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        inputs, split = self.map_operands, input_count(self.lowerBoundsMap.data)
        printer.print_string(" ")
        printer.print_operands(self.body.block.args)
        printer.print_string(" = ")
        _print_bounds(printer, "max", self.lowerBoundsMap, self.lowerBoundsGroups, inputs[:split])
        printer.print_string(" to ")
        _print_bounds(printer, "min", self.upperBoundsMap, self.upperBoundsGroups, inputs[split:])
        steps = [step.value.data for step in self.steps]
        if any(step != 1 for step in steps):
            printer.print_string(f" step ({', '.join(map(str, steps))})")
        if self.reductions:
            names = (f'"{AtomicKind(kind.value.data).name}"' for kind in self.reductions)
            printer.print_string(f" reduce ({', '.join(names)})")
        print_arrow_types(printer, self.result_types)
        print_body(printer, self.body)
        printer.print_op_attributes(self.attributes)
