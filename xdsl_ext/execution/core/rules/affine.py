"""The index arithmetic of `affine`."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import affine

from xdsl_ext.dialects.affine.indexing import DelinearizeIndexOp, LinearizeIndexOp
from xdsl_ext.execution.core.indices import IndexExpr, divisor, stage_extreme
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.staging import Stager, rule, tupled
from xdsl_ext.execution.core.steps import Staged


@rule("affine.apply", "affine.max", "affine.min")
def apply(op: affine.ApplyOp | affine.MinOp, stager: Stager) -> Staged:
    pick = min if op.name == "affine.min" else max
    return stage_extreme(pick, IndexExpr.each(op.map.data, op.operands), stager)


@rule("affine.linearize_index")
def linearize(op: LinearizeIndexOp, stager: Stager) -> Staged:
    digits, radices = stager.read_all(op.multi_index), _radices(op, stager)

    def run(frame: Frame) -> Any:
        total, *others = digits(frame)
        for digit, radix in zip(others, radices(frame)):
            total = total * radix + digit
        return total

    return run


@rule("affine.delinearize_index", variadic=True)
def delinearize(op: DelinearizeIndexOp, stager: Stager) -> Staged:
    linear, radices = stager.read(op.linear_index), _radices(op, stager)

    def run(frame: Frame) -> Sequence[Any]:
        digits = [linear(frame)]
        for radix in reversed(radices(frame)):
            digits[:1] = divmod(digits[0], divisor(radix))
        return digits

    return run


def _radices(op: LinearizeIndexOp | DelinearizeIndexOp, stager: Stager) -> Staged:
    """The basis without its outermost entry, which is optional and only a promise."""
    inner = op.basis[len(op.basis) - len(op.multi_index) + 1 :]
    return tupled([IndexExpr.of(entry).stage(stager) for entry in inner])
