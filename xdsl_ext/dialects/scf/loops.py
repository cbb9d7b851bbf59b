"""`scf.for`, `scf.while` and `scf.parallel`."""

from collections.abc import Iterator, Sequence
from typing import Self

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType, UnitAttr
from xdsl.dialects.utils import parse_assignment
from xdsl.irdl import opt_prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import amend
from xdsl_ext.dialects.interfaces import (
    Bounds,
    Branch,
    LoopLike,
    RegionBranch,
    SequentialLoop,
    attach,
    invariant,
)
from xdsl_ext.dialects.shapes import verify_body
from xdsl_ext.dialects.syntax import (
    parse_arrow_types,
    parse_body,
    parse_carried,
    parse_flag,
    parse_indices,
    parse_induction_variables,
)

_print_for = scf.ForOp.print


@amend(scf.ForOp)
class For(scf.ForOp):
    """xDSL's cannot be `unsigned`, and reads no result type without parentheses."""

    unsignedCmp = opt_prop_def(UnitAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        unsigned = parse_flag(parser, "unsigned", "unsignedCmp")
        index = parser.parse_argument(expect_type=False)
        bounds = []
        for introduction in ("=", "to", "step"):
            parser.parse_characters(introduction)
            bounds.append(parser.parse_unresolved_operand())
        arguments, initial = parse_carried(parser, "iter_args")
        type = parser.parse_type() if parser.parse_optional_punctuation(":") else IndexType()
        return cls.create(
            operands=[*(parser.resolve_operand(bound, type) for bound in bounds), *initial],
            result_types=[value.type for value in initial],
            properties=unsigned,
            regions=[parse_body(parser, scf.YieldOp, [index.resolve(type), *arguments])],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        if self.unsignedCmp:
            printer.print_string(" unsigned")
        _print_for(self, printer)


@invariant(scf.ForOp)
def verify_for(op: scf.ForOp) -> None:
    if op.result_types != op.iter_args.types:
        raise VerifyException("expects its results to have the types of its iter_args")


class _ForLoop(SequentialLoop):
    def bounds(self, op: scf.ForOp) -> Sequence[Bounds] | None:
        return None if "unsignedCmp" in op.properties else [Bounds(op.lb, op.ub, op.step)]


attach(scf.ForOp, _ForLoop())


@amend(scf.WhileOp)
class While(scf.WhileOp):
    """xDSL does not read one without arguments."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        pairs = (
            parser.parse_optional_comma_separated_list(
                parser.Delimiter.PAREN, lambda: parse_assignment(parser)
            )
            or []
        )
        parser.parse_punctuation(":")
        type = parser.parse_function_type()
        initial = parser.resolve_operands([value for _, value in pairs], type.inputs.data, position)
        before = parser.parse_region([name.resolve(t) for (name, _), t in zip(pairs, type.inputs)])
        parser.parse_keyword("do")
        op = cls(initial, type.outputs.data, before, parser.parse_region())
        if attributes := parser.parse_optional_attr_dict_with_keyword():
            op.attributes |= attributes.data
        return op


@invariant(scf.WhileOp)
def verify_while(op: scf.WhileOp) -> None:
    condition = op.before_region.block.last_op
    if not isinstance(condition, scf.ConditionOp):
        raise VerifyException("expects the 'before' region to terminate with 'scf.condition'")
    passed = [condition.condition.type, *op.result_types]
    verify_body(op.before_region, op.operand_types, passed)
    verify_body(op.after_region, op.result_types, op.operand_types)


class _WhileLoop(LoopLike, RegionBranch):
    def branches(self, op: scf.WhileOp) -> Iterator[Branch]:
        before, after = op.before_region.block, op.after_region.block
        assert before.last_op is not None and after.last_op is not None
        for source in (op, after.last_op):
            yield Branch(source, range(len(source.operands)), before.args)
        for targets in (after.args, op.results):
            yield Branch(before.last_op, range(1, 1 + len(targets)), targets)


attach(scf.WhileOp, _WhileLoop())


@amend(scf.ParallelOp)
class Parallel(scf.ParallelOp):
    """xDSL has no custom syntax for it."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        indices = parse_induction_variables(parser)
        bounds = []
        for introduction in ("=", "to", "step"):
            parser.parse_characters(introduction)
            bounds.append(parse_indices(parser, parser.Delimiter.PAREN))
        position = parser.pos
        names = parser.parse_op_args_list() if parser.parse_optional_keyword("init") else []
        initial = parser.resolve_operands(names, parse_arrow_types(parser), position)
        lower, upper, steps = bounds
        op = cls(lower, upper, steps, parse_body(parser, scf.ReduceOp, indices), initial)
        op.attributes |= parser.parse_optional_attr_dict()
        return op


@invariant(scf.ParallelOp)
def verify_parallel(op: scf.ParallelOp) -> None:
    if not op.step:
        raise VerifyException(
            "needs at least one tuple element for lowerBound, upperBound and step"
        )


class _ParallelLoop(LoopLike):
    is_parallel = True

    def bounds(self, op: scf.ParallelOp) -> Sequence[Bounds]:
        return list(map(Bounds, op.lowerBound, op.upperBound, op.step))


attach(scf.ParallelOp, _ParallelLoop())
