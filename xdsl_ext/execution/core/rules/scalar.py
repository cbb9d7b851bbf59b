"""Constants, and the ops of `arith` and `math` on numbers, tensors and vectors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import ShapedType, VectorType
from xdsl.ir import Operation

from xdsl_ext.calling.arrays import Array, spell_shape, splat
from xdsl_ext.calling.dtypes import TENSORS, dtype_of
from xdsl_ext.calling.errors import Fault
from xdsl_ext.execution.core.scalars.table import MEANINGS
from xdsl_ext.execution.core.staging import Stager, rule
from xdsl_ext.execution.core.steps import Staged


@rule("arith.constant")
def constant(op: arith.ConstantOp, stager: Stager) -> Staged:
    value = stager.machine.constant(op.value)
    return lambda _: value


@rule("ub.poison")
def poison(op: Operation, stager: Stager) -> Staged:
    type = op.results[0].type
    element = stager.machine.garbage(dtype_of(type))
    value = splat(element, type.get_shape()) if isinstance(type, ShapedType) else element
    return lambda _: value


@rule(*MEANINGS)
def elementwise(op: Operation, stager: Stager) -> Staged:
    function = MEANINGS[op.name](op)
    if isinstance(op.results[0].type, TENSORS | VectorType):
        run = stager.apply(_on_arrays(op, function), *op.operands)
        return stager.unpack(op, stager.accessing(op, run, op.operands))
    staged = stager.apply(function, *op.operands)
    return staged if len(op.results) == 1 else stager.unpack(op, staged)


def _on_arrays(op: Operation, function: Callable[..., Any]) -> Callable[..., Sequence[Array]]:
    def run(*operands: Any) -> Sequence[Array]:
        shapes = dict.fromkeys(each.shape for each in operands if isinstance(each, np.ndarray))
        if len(shapes) > 1:
            raise Fault(f"has operands of the shapes {' and '.join(map(spell_shape, shapes))}")
        results = function(*operands)
        return [np.asarray(each) for each in (results if len(op.results) > 1 else [results])]

    return run
