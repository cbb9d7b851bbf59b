"""The `scf` ops that run at most one of their regions, once."""

from typing import Self

from xdsl.dialects import scf
from xdsl.dialects.builtin import UnitAttr, i1
from xdsl.ir import Region
from xdsl.irdl import opt_prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import RecursiveMemoryEffect, SingleBlockImplicitTerminator, ensure_terminator
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import amend
from xdsl_ext.dialects.interfaces import RunsOneRegion, attach, invariant
from xdsl_ext.dialects.shapes import verify_branches
from xdsl_ext.dialects.syntax import parse_arrow_types, parse_body, parse_flag, print_arrow_types

_parse_index_switch = scf.IndexSwitchOp.parse


@amend(scf.IfOp)
class If(scf.IfOp):
    """xDSL reads no result type without parentheses."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition = parser.parse_operand(i1)
        types = parse_arrow_types(parser)
        then = parse_body(parser, scf.YieldOp)
        has_else = parser.parse_optional_keyword("else")
        otherwise = parse_body(parser, scf.YieldOp) if has_else else Region()
        return cls(condition, types, then, otherwise, parser.parse_optional_attr_dict())


@invariant(scf.IfOp)
def verify_if(op: scf.IfOp) -> None:
    verify_branches(op)


@amend(scf.IndexSwitchOp)
class IndexSwitch(scf.IndexSwitchOp):
    """xDSL supplies no implicit terminators."""

    @classmethod
    def parse(cls, parser: Parser) -> scf.IndexSwitchOp:  # pyright: ignore[reportIncompatibleMethodOverride]
        op = _parse_index_switch(parser)
        ensure_terminator(op, SingleBlockImplicitTerminator(scf.YieldOp))
        return op


attach((scf.IfOp, scf.IndexSwitchOp), RunsOneRegion())


@amend(scf.ExecuteRegionOp)
class ExecuteRegion(scf.ExecuteRegionOp):
    """xDSL drops its attributes, and its terminators if it has no results."""

    no_inline = opt_prop_def(UnitAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(
            result_types=parse_arrow_types(parser),
            properties=parse_flag(parser, "no_inline", "no_inline"),
            regions=[parser.parse_region()],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        print_arrow_types(printer, self.result_types)
        printer.print_string(" no_inline " if self.no_inline else " ")
        printer.print_region(self.region, print_entry_block_args=False)
        printer.print_op_attributes(self.attributes)


@invariant(scf.ExecuteRegionOp)
def verify_execute_region(op: scf.ExecuteRegionOp) -> None:
    if op.region.blocks[0].args:
        raise VerifyException("region cannot have any arguments")
    ends = (block.last_op for block in op.region.blocks)
    if any(isinstance(e, scf.YieldOp) and e.operand_types != op.result_types for e in ends):
        raise VerifyException("expects its body to yield the types of its results")


attach(scf.ExecuteRegionOp, RecursiveMemoryEffect(), RunsOneRegion())
