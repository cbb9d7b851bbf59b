"""The targets of a transform op that checks them all before it changes any."""

from collections.abc import Callable

from xdsl.ir import Operation

from xdsl_ext.diagnostics import error
from xdsl_ext.schedule.failures import SilenceableFailure
from xdsl_ext.schedule.registry import check_innermost_first
from xdsl_ext.schedule.state import State


def targets_of(
    op: Operation,
    state: State,
    fits: Callable[[Operation], object] = bool,
    complaint: str = "transform applied to the wrong op kind",
    culprit: str = "when applied to this op",
) -> list[Operation]:
    """The ops of the first operand, which must all fit, and must come before any around them."""
    targets = state.ops(op.operands[0])
    check_innermost_first(op, targets)
    for target in targets:
        if not fits(target):
            raise SilenceableFailure(error(op, complaint).note(target, culprit))
    return targets
