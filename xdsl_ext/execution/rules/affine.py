"""The index arithmetic of `affine`."""

from xdsl.dialects import affine

from xdsl_ext.execution.formulas import Formula, stage_extreme
from xdsl_ext.execution.staging import Staged, Stager, rule


@rule("affine.apply", "affine.max", "affine.min")
def apply(op: affine.ApplyOp | affine.MinOp, stager: Stager) -> Staged:
    pick = min if op.name == "affine.min" else max
    return stage_extreme(pick, Formula.each(op.map.data, op.operands), stager)
