"""What `affine.prefetch` and `memref.prefetch` have in common."""

from collections.abc import Sequence

from xdsl.dialects.builtin import I32, BoolAttr, IndexType, IntegerAttr, MemRefType, i32
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, operand_def, prop_def, traits_def, var_operand_def
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.traits import Reads, Writes


class PrefetchOperation(IRDLOperation):
    """Asks for an element to be brought into a cache. It changes no value."""

    memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    isWrite = prop_def(BoolAttr)
    localityHint = prop_def(IntegerAttr[I32])
    isDataCache = prop_def(BoolAttr)

    # The write stands for the cache, and keeps an op without results from being dead.
    traits = traits_def(Reads("memref"), Writes("memref"))

    def __init__(
        self,
        memref: SSAValue,
        indices: Sequence[SSAValue],
        *,
        is_write: bool = False,
        locality: int = 3,
        is_data: bool = True,
    ):
        hints = {
            "isWrite": BoolAttr.from_bool(is_write),
            "localityHint": IntegerAttr(int(locality), i32),
            "isDataCache": BoolAttr.from_bool(is_data),
        }
        super().__init__(operands=[memref, indices], properties=hints)

    def verify_hints(self) -> None:
        if not 0 <= self.localityHint.value.data <= 3:
            raise VerifyException("expects a locality from 0 to 3")


@irdl_custom_directive
class Hints(CustomDirective):
    """`, read, locality<3>, data`"""

    is_write: AttributeVariable
    locality: AttributeVariable
    is_data: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        def choice(no: str, yes: str) -> BoolAttr:
            parser.parse_punctuation(",")
            if parser.parse_optional_keyword(no):
                return BoolAttr.from_bool(False)
            parser.parse_keyword(yes, f" or '{no}'")
            return BoolAttr.from_bool(True)

        self.is_write.set(state, choice("read", "write"))
        parser.parse_punctuation(",")
        parser.parse_keyword("locality")
        with parser.in_angle_brackets():
            self.locality.set(state, IntegerAttr(parser.parse_integer(), i32))
        self.is_data.set(state, choice("instr", "data"))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        assert isinstance(op, PrefetchOperation)
        access = "write" if op.isWrite else "read"
        cache = "data" if op.isDataCache else "instr"
        printer.print_string(f", {access}, locality<{op.localityHint.value.data}>, {cache}")
