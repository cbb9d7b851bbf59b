"""`vector.mask`. The rule of the op inside it asks which lanes are on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from xdsl_ext.dialects.vector import MaskOp, YieldOp
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.staging import Stager, rule
from xdsl_ext.execution.core.steps import Staged


def active_lanes(op: Operation, stager: Stager, own: SSAValue | None = None) -> Staged:
    """Those that both the op's own mask and a `vector.mask` around it leave on, or just True."""
    around = parent.mask if isinstance(parent := op.parent_op(), MaskOp) else None
    match [mask for mask in (own, around) if mask]:
        case []:
            return lambda _: True
        case [mask]:
            return stager.read(mask)
        case masks:
            return stager.apply(np.logical_and, *masks)


@rule(YieldOp.name)
def yield_(op: YieldOp, stager: Stager) -> Staged:
    return stager.copy_all_if_live(op, op.operands)


@rule(MaskOp.name, variadic=True)
def mask(op: MaskOp, stager: Stager) -> Staged:
    body = stager.block(op.body.block)
    if op.passthru is None:
        return body
    mask, others = stager.read(op.mask), stager.read(op.passthru)

    def run(frame: Frame) -> Sequence[Any]:
        return [np.where(mask(frame), body(frame)[0], others(frame))]

    return run
