"""Constants, the ops of `arith` and `math`, and ops that have no rule of their own."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import ShapedType, VectorType
from xdsl.ir import Operation
from xdsl.utils.exceptions import InterpretationError

from xdsl_ext.calling.arrays import Array, spell_shape, splat
from xdsl_ext.calling.dtypes import TENSORS, dtype_of
from xdsl_ext.calling.errors import Fault, Unsupported
from xdsl_ext.execution.core.liveness import is_tensor
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.scalars.table import scalar_function
from xdsl_ext.execution.core.staging import ANY_OTHER, Stager, captured, rule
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


@rule(ANY_OTHER)
def any_other(op: Operation, stager: Stager) -> Staged:
    if (function := scalar_function(op)) is None:
        return stager.unpack(op, _delegate(op, stager))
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


def _delegate(op: Operation, stager: Stager) -> Staged:
    """Leave the op to whatever else has been registered with the xDSL interpreter."""
    interpreter, outside = stager.machine.interpreter, captured(op)
    operands, values = stager.read_only_if_live(op, op.operands), stager.read_all(outside)

    def run(frame: Frame) -> Sequence[Any]:
        interpreter.push_scope(op.name)
        try:
            interpreter.set_values(zip(outside, values(frame), strict=True))
            results = interpreter.run_op(op, operands(frame))
        except InterpretationError as error:
            raise Unsupported("has no implementation") from error
        finally:
            interpreter.pop_scope()
        pairs = zip(op.results, results, strict=True)
        return [np.array(value) if is_tensor(result) else value for result, value in pairs]

    return run
