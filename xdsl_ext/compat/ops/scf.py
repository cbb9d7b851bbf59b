"""What xDSL's `scf` ops lack: parts of their syntax, two flags, and room for another parent."""

from typing import Self

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType, UnitAttr, i1
from xdsl.dialects.utils import parse_assignment
from xdsl.ir import Operation, Region
from xdsl.irdl import opt_prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, SingleBlockImplicitTerminator, ensure_terminator
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import amend
from xdsl_ext.compat.syntax import (
    parse_arrow_types,
    parse_body,
    parse_carried,
    parse_indices,
    parse_induction_variables,
    print_arrow_types,
)

_print_for = scf.ForOp.print
_parse_index_switch = scf.IndexSwitchOp.parse


def _parse_flag(parser: Parser, keyword: str, name: str) -> dict[str, UnitAttr]:
    return {name: UnitAttr()} if parser.parse_optional_keyword(keyword) else {}


@amend(scf.ForOp)
class For(scf.ForOp):
    unsignedCmp = opt_prop_def(UnitAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        unsigned = _parse_flag(parser, "unsigned", "unsignedCmp")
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


@amend(scf.IfOp)
class If(scf.IfOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition = parser.parse_operand(i1)
        types = parse_arrow_types(parser)
        then = parse_body(parser, scf.YieldOp)
        has_else = parser.parse_optional_keyword("else")
        otherwise = parse_body(parser, scf.YieldOp) if has_else else Region()
        return cls(condition, types, then, otherwise, parser.parse_optional_attr_dict())


@amend(scf.WhileOp)
class While(scf.WhileOp):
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


@amend(scf.ExecuteRegionOp)
class ExecuteRegion(scf.ExecuteRegionOp):
    """xDSL drops its attributes, and its terminators if it has no results."""

    no_inline = opt_prop_def(UnitAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(
            result_types=parse_arrow_types(parser),
            properties=_parse_flag(parser, "no_inline", "no_inline"),
            regions=[parser.parse_region()],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        print_arrow_types(printer, self.result_types)
        printer.print_string(" no_inline " if self.no_inline else " ")
        printer.print_region(self.region, print_entry_block_args=False)
        printer.print_op_attributes(self.attributes)


@amend(scf.IndexSwitchOp)
class IndexSwitch(scf.IndexSwitchOp):
    @classmethod
    def parse(cls, parser: Parser) -> scf.IndexSwitchOp:  # pyright: ignore[reportIncompatibleMethodOverride]
        op = _parse_index_switch(parser)
        ensure_terminator(op, SingleBlockImplicitTerminator(scf.YieldOp))
        return op


@amend(scf.ParallelOp)
class Parallel(scf.ParallelOp):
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


class _HasOneOfParents(HasParent):
    """`HasParent`, in MLIR's words."""

    def verify(self, op: Operation) -> None:
        if (parent := op.parent_op()) is not None and not isinstance(parent, self.op_types):
            names = ", ".join(sorted(op_type.name for op_type in self.op_types))
            raise VerifyException(f"'{op.name}' op expects parent op to be one of '{names}'")


def allow_yield_in(parent: type[Operation]) -> None:
    """`scf.yield` has a closed list of parents, in an object that its definition holds on to."""
    traits = scf.YieldOp.traits
    traits._traits = frozenset(  # pyright: ignore[reportPrivateUsage]
        _HasOneOfParents(parent, *trait.op_types) if isinstance(trait, HasParent) else trait
        for trait in traits
    )
