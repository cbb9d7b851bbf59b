"""Faster ways to what the core computes, most of them whole-array operations.

They give the core's very bits, except that a structured op may reorder a reduction.
"""

import numpy as np
from xdsl.ir import Operation

from xdsl_ext.calling.arrays import Array, allocate
from xdsl_ext.calling.dtypes import dtype_of, is_number
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.execution.core.liveness import is_tensor
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.rules.linalg import watched
from xdsl_ext.execution.core.shapes import stage_shape
from xdsl_ext.execution.core.staging import Rule, Stager
from xdsl_ext.execution.core.steps import Staged
from xdsl_ext.execution.fast.loops.body import ANY_OPERANDS
from xdsl_ext.execution.fast.loops.nests import LoopStager
from xdsl_ext.execution.fast.structured.kernel import Kernel


class FastStager(LoopStager):
    def rule_for(self, op: Operation) -> Rule:
        if model := Structured.of(op):
            return lambda *_: self.unpack(op, _structured(model, self))
        if op.name == "tensor.generate" and all(map(_takes_arrays, op.regions[0].ops)):
            return _generate
        return super().rule_for(op)


def _structured(model: Structured, stager: Stager) -> Staged:
    op, kernel = model.op, Kernel(model, stager.machine)
    values = stager.read_all(kernel.reads)
    dead = {
        position
        for position, operand in enumerate(op.operands)
        if is_tensor(operand) and stager.liveness.may_overwrite(op, operand)
    }
    return watched(model, lambda frame: kernel(values(frame), dead), stager)


def _takes_arrays(op: Operation) -> bool:
    return op.name in ANY_OPERANDS and all(map(is_number, op.result_types))


def _generate(op: Operation, stager: Stager) -> Staged:
    type, body = op.results[0].type, stager.region(op.regions[0])
    shape, dtype = stage_shape(type, op.operands, stager), dtype_of(type)

    def run(frame: Frame) -> Array:
        result = allocate(shape(frame), dtype)
        if result.size:
            (result[...],) = body(frame, np.indices(result.shape, np.int64, sparse=True))
        return result

    return run
