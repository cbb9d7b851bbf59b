"""The terminator of regions of transform ops, and what the ops that own such regions share."""

from collections.abc import Collection, Sequence

from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation, traits_def, var_operand_def
from xdsl.irdl.declarative_assembly_format import (
    CustomDirective,
    ParsingState,
    PrintingState,
    RegionDirective,
    RegionVariable,
    VariadicRegionVariable,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.diagnostics import InvalidOp, op_error
from xdsl_ext.dialects.syntax import parse_body
from xdsl_ext.dialects.transform.base import TransformOp, is_consumed, transform_op
from xdsl_ext.dialects.transform.types import AnyHandle, Kind, kind_of


@transform_op
class YieldOp(IRDLOperation):
    """Ends a block of transform ops, and hands its operands to the op that owns the block.

    Consumes nothing and returns nothing. Fails definitely if an operand has been invalidated.
    """

    name = "transform.yield"

    arguments = var_operand_def(AnyHandle)

    traits = traits_def(IsTerminator())

    assembly_format = "$arguments attr-dict (`:` type($arguments)^)?"

    def __init__(self, *handles: SSAValue):
        super().__init__(operands=[handles])


@irdl_custom_directive
class Bodies(CustomDirective):
    """The op's regions, in each of which a `transform.yield` without operands is implied."""

    regions: RegionDirective

    def parse(self, parser: Parser, state: ParsingState) -> None:
        if isinstance(self.regions, RegionVariable):
            self.regions.set(state, parse_body(parser, YieldOp))
        elif isinstance(self.regions, VariadicRegionVariable):
            regions: list[Region] = []
            if parser.lexer.input.at(parser.pos) == "{":
                regions = parser.parse_comma_separated_list(
                    parser.Delimiter.NONE, lambda: parse_body(parser, YieldOp)
                )
            self.regions.set(state, regions)

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        def print_region(region: Region) -> None:
            last = region.blocks[-1].last_op if region.blocks else None
            implied = isinstance(last, YieldOp) and not last.operands and not last.attributes
            printer.print_region(region, print_block_terminators=not implied)

        state.print_whitespace(printer)
        printer.print_list(op.regions, print_region)


def consumed_through(operands: Sequence[SSAValue], region: Region) -> Collection[SSAValue]:
    """The operands that the region consumes, given that it takes them as its arguments."""
    arguments = region.blocks[0].args if region.blocks else ()
    pairs = zip(operands, arguments, strict=False)
    return [operand for operand, argument in pairs if is_consumed(argument)]


def terminator_of(block: Block) -> YieldOp:
    if not isinstance(last := block.last_op, YieldOp):
        found = f", found '{last.name}'" if last else ""
        raise VerifyException(f"expects regions to end with '{YieldOp.name}'{found}")
    return last


def verify_yields_results(op: Operation, message: str) -> None:
    for region in op.regions:
        if (terminator := terminator_of(region.block)).operand_types != op.result_types:
            raise InvalidOp(op_error(op, message).note(terminator, "terminator"))


class RootedOp(TransformOp):
    """An op that passes its operands to its body; outermost, it may take the payload root."""

    def verify_arguments(self) -> None:
        if not self.regions:
            raise VerifyException("expects at least one region")
        for region in self.regions:
            self._verify_arguments(region.block)

    def _verify_arguments(self, body: Block) -> None:
        if not body.args:
            raise VerifyException("expects the entry block to have at least one argument")
        if kind_of(body.args[0].type) is not Kind.OP:
            raise VerifyException(
                "expects the first entry block argument to be of type implementing "
                "TransformHandleTypeInterface"
            )
        if self.operands and self.operands[0].type != body.args[0].type:
            raise VerifyException(
                "expects the type of the block argument to match the type of the operand"
            )
        for argument in body.args:
            if kind_of(argument.type) is None:
                error = op_error(
                    self,
                    "expects trailing entry block arguments to be of type implementing "
                    "TransformHandleTypeInterface, TransformValueHandleTypeInterface or "
                    "TransformParamTypeInterface",
                )
                raise InvalidOp(error.note(self, f"argument #{argument.index} does not"))
        outer = next((op for op in ancestors(self) if isinstance(op, RootedOp)), None)
        if outer is not None and len(self.operands) != len(body.args):
            error = op_error(self, "expects operands to be provided for a nested op")
            raise InvalidOp(error.note(outer, "nested in another possible top-level op"))


def ancestors(op: Operation) -> list[Operation]:
    """The ops around `op`, innermost first."""
    parent = op.parent_op()
    return [] if parent is None else [parent, *ancestors(parent)]
