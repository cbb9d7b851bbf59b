"""`affine.for`, `affine.if` and `affine.parallel`, and their terminator."""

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
    IndexType,
    IntegerAttr,
    TensorType,
    i32,
    i64,
)
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.irdl import prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import RecursiveMemoryEffect
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import amend
from xdsl_ext.dialects.affine.indexing import verify_inputs
from xdsl_ext.dialects.affine.syntax import (
    InlineMapParser,
    InlineMapPrinter,
    input_count,
    parse_inputs,
    print_inputs,
    resolve_indices,
)
from xdsl_ext.dialects.arith import ATOMIC_KINDS, AtomicKind
from xdsl_ext.dialects.interfaces import (
    AffineBound,
    Bounds,
    LoopLike,
    RunsOneRegion,
    SequentialLoop,
    attach,
    invariant,
)
from xdsl_ext.dialects.shapes import verify_body, verify_branches
from xdsl_ext.dialects.syntax import (
    parse_arrow_types,
    parse_body,
    parse_case,
    parse_induction_variables,
    print_arrow_types,
    print_body,
)
from xdsl_ext.dialects.traits import MAY_TRAP


@invariant(affine.ForOp)
def verify_for(op: affine.ForOp) -> None:
    if op.step.value.data <= 0:
        raise VerifyException("expected step to be a positive integer")
    if not (op.lowerBoundMap.data.results and op.upperBoundMap.data.results):
        raise VerifyException("expected each bound map to have at least one result")
    verify_inputs(op.lowerBoundMap.data, op.lowerBoundOperands)
    verify_inputs(op.upperBoundMap.data, op.upperBoundOperands)
    verify_body(op.body, [IndexType(), *op.result_types], op.result_types)


class _ForLoop(SequentialLoop):
    def bounds(self, op: affine.ForOp) -> Sequence[Bounds]:
        lower = AffineBound(op.lowerBoundMap.data, op.lowerBoundOperands)
        upper = AffineBound(op.upperBoundMap.data, op.upperBoundOperands)
        return [Bounds(lower, upper, op.step.value.data)]


attach(affine.ForOp, RecursiveMemoryEffect(), _ForLoop())


@amend(affine.IfOp)
class If(affine.IfOp):
    """xDSL has no custom syntax for it."""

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


@invariant(affine.IfOp)
def verify_if(op: affine.IfOp) -> None:
    verify_inputs(op.condition.data, op.args)
    verify_branches(op)


attach(affine.IfOp, MAY_TRAP, RunsOneRegion())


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
                "steps": ArrayAttr(IntegerAttr(int(step), i64) for step in steps),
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


@invariant(affine.ParallelOp)
def verify_parallel(op: affine.ParallelOp) -> None:
    sizes = (op.lowerBoundsGroups.get_values(), op.upperBoundsGroups.get_values())
    if any(len(side) != len(op.steps) or 0 in side for side in sizes):
        raise VerifyException("expects a lower bound, an upper bound and a step for each loop")
    if any(step.value.data <= 0 for step in op.steps):
        raise VerifyException("expected each step to be a positive integer")
    if len(op.reductions) != len(op.results):
        raise VerifyException("a reduction must be specified for each output")
    split = input_count(op.lowerBoundsMap.data)
    verify_inputs(op.lowerBoundsMap.data, op.operands[:split])
    verify_inputs(op.upperBoundsMap.data, op.operands[split:])
    verify_body(op.body, [IndexType()] * len(op.steps), op.result_types)


class _ParallelLoop(LoopLike):
    is_parallel = True

    def bounds(self, op: affine.ParallelOp) -> Sequence[Bounds]:
        operands = iter(op.map_operands)

        def side(map: AffineMapAttr, sizes: DenseIntElementsAttr) -> list[AffineBound]:
            own = [*islice(operands, input_count(map.data))]
            counts = map.data.num_dims, map.data.num_symbols
            return [AffineBound(AffineMap(*counts, each), own) for each in bound_groups(map, sizes)]

        lower = side(op.lowerBoundsMap, op.lowerBoundsGroups)
        upper = side(op.upperBoundsMap, op.upperBoundsGroups)
        return [*map(Bounds, lower, upper, (step.value.data for step in op.steps))]


attach(affine.ParallelOp, RecursiveMemoryEffect(), _ParallelLoop())


@invariant(affine.YieldOp)
def verify_yield(op: affine.YieldOp) -> None:
    if not isinstance(op.parent_op(), affine.ForOp | affine.IfOp | affine.ParallelOp):
        raise VerifyException("only terminates affine.if/for/parallel regions")
