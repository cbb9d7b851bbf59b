"""Transform ops that simplify the payload: CSE, DCE, LICM and sets of patterns."""

from collections.abc import Sequence

from xdsl.dialects.builtin import I64, BoolAttr, IntegerAttr, UnitAttr, i64
from xdsl.ir import Block, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.irdl.declarative_assembly_format import (
    CustomDirective,
    ParsingState,
    PrintingState,
    RegionVariable,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoTerminator

from xdsl_ext.diagnostics import InvalidOp, op_error
from xdsl_ext.dialects.transform.base import (
    ChangesPayload,
    KeepsHandles,
    TargetedOp,
    TransformOp,
    transform_op,
)
from xdsl_ext.dialects.transform.syntax import flag
from xdsl_ext.dialects.transform.types import OpHandle


class _CleanupOp(TargetedOp):
    traits = traits_def(ChangesPayload(), KeepsHandles())

    assembly_format = "`to` $target attr-dict `:` type($target)"


@transform_op
class ApplyCSEOp(_CleanupOp):
    """Inside each op, replaces ops by earlier ones that compute the same, and erases dead ones.

    Consumes nothing and returns nothing; handles follow the replaced ops. Fails definitely if an op
    holds the schedule.
    """

    name = "transform.apply_cse"


@transform_op
class ApplyDCEOp(_CleanupOp):
    """Inside each op, erases the ops whose results are unused and that write no memory.

    Consumes nothing and returns nothing; handles drop the erased ops. Fails definitely if an op
    holds the schedule.
    """

    name = "transform.apply_dce"


@transform_op
class ApplyLICMOp(_CleanupOp):
    """Moves out of each loop the ops that touch no memory and do not depend on the iteration.

    An op that could fail, such as a division, moves only if the loop is known to run. Consumes
    nothing and returns nothing. Fails silenceably on an op that is not a loop.
    """

    name = "transform.apply_licm"


class PatternsOp(IRDLOperation):
    """An op that, in the region of `apply_patterns`, stands for a set of rewrite patterns."""

    assembly_format = "attr-dict"

    def __init__(self) -> None:
        super().__init__()


@transform_op
class CanonicalizationPatternsOp(PatternsOp):
    """In `apply_patterns`, stands for the canonicalization patterns of every op.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.canonicalization"


@transform_op
class FoldTensorEmptyPatternsOp(PatternsOp):
    """In `apply_patterns`, replaces a slice, reshape or concatenation of `tensor.empty` by one.

    With `fold_single_use_only`, an empty tensor that has other uses stays. It consumes nothing,
    returns nothing, and never fails.
    """

    name = "transform.apply_patterns.tensor.fold_tensor_empty"

    fold_single_use_only = prop_def(BoolAttr, default_value=BoolAttr.from_bool(False))

    irdl_options = (ParsePropInAttrDict(),)


@irdl_custom_directive
class OneBlock(CustomDirective):
    """A region in which `{}` stands for an empty block."""

    region: RegionVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        region = parser.parse_region()
        self.region.set(state, region if region.blocks else Region(Block()))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        state.print_whitespace(printer)
        printer.print_region(self.region.get(op), print_empty_block=False)


@transform_op
class ApplyPatternsOp(TransformOp):
    """Inside each op, applies the sets of patterns named in its region until nothing changes.

    It also folds, erases dead ops and blocks, and merges equal constants; with `apply_cse` it
    merges other ops too. Consumes nothing and returns nothing; handles follow the replaced ops.

    Fails silenceably if the ops still change after `max_iterations` rounds, each of at most
    `max_num_rewrites` rewrites. So it does if an op that a handle still needs is replaced by
    anything but an op of the same name or a constant, unless the attribute
    `transform.silence_tracking_failures` is set. Fails definitely if an op holds the schedule.
    """

    name = "transform.apply_patterns"

    apply_cse = opt_prop_def(UnitAttr)
    max_iterations = prop_def(IntegerAttr[I64], default_value=IntegerAttr(-1, i64))
    max_num_rewrites = prop_def(IntegerAttr[I64], default_value=IntegerAttr(-1, i64))
    target = operand_def(OpHandle)
    patterns = region_def()

    traits = traits_def(ChangesPayload(), KeepsHandles(), NoTerminator())

    assembly_format = "`to` $target custom<OneBlock>($patterns) attr-dict `:` type($target)"
    custom_directives = (OneBlock,)

    def __init__(
        self, target: SSAValue, patterns: Sequence[PatternsOp], *, apply_cse: bool = False
    ):
        super().__init__(
            operands=[target],
            properties={"apply_cse": flag(apply_cse)},
            regions=[Region(Block(patterns))],
        )

    def verify_(self) -> None:
        for child in self.patterns.walk():
            if not isinstance(child, PatternsOp):
                message = "expected children ops to implement PatternDescriptorOpInterface"
                raise InvalidOp(op_error(self, message).note(child, "op without interface"))
