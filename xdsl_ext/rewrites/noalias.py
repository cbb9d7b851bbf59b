"""Writing into the IR that a rewrite relied on arguments being distinct."""

from collections.abc import Iterable

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, UnitAttr
from xdsl.ir import BlockArgument, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.aliasing import NOALIAS, is_noalias


def mark_noalias(arguments: Iterable[SSAValue], rewriter: PatternRewriter) -> None:
    """Mark the arguments that a `MemoryAnalysis` has `assumed`."""
    for argument in (argument for argument in arguments if not is_noalias(argument)):
        function = argument.owner.parent_op()
        assert isinstance(argument, BlockArgument) and isinstance(function, func.FuncOp)
        # Told first, so that an undo log can save a caller that nothing else changes.
        rewriter.notify_op_modified(function)
        attributes = list(function.arg_attrs or [DictionaryAttr({})] * len(function.args))
        marked = {**attributes[argument.index].data, NOALIAS: UnitAttr()}
        attributes[argument.index] = DictionaryAttr(marked)
        function.arg_attrs = ArrayAttr(attributes)
