"""The ops of other packages: by their NumPy rules, or else by xDSL's `InterpreterFunctions`."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from io import StringIO
from typing import Any

import numpy as np
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.exceptions import InterpretationError
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.calling.arrays import read_only, spell_shape
from xdsl_ext.calling.dtypes import MEMREFS, dtype_of, wrapped
from xdsl_ext.calling.errors import Fault, Unsupported
from xdsl_ext.calling.values import SHAPED, as_value
from xdsl_ext.dialects.extension import NUMPY_RULES
from xdsl_ext.dialects.interfaces import DestinationStyle, lookup
from xdsl_ext.execution.core.arrays import check_alive
from xdsl_ext.execution.core.liveness import is_memref
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.staging import ANY_OTHER, Stager, captured, rule
from xdsl_ext.execution.core.steps import Staged

_NUMPY = np.ndarray | np.generic
_BAD_VALUES = ArithmeticError, AssertionError, IndexError, ValueError
"""How Python code fails on operands that it has no result for. Anything else passes through."""


@rule(ANY_OTHER, variadic=True)
def outside(op: Operation, stager: Stager) -> Staged:
    function = NUMPY_RULES.of(op)
    return _by_interpreter(op, stager) if function is None else _by_rule(op, function, stager)


def _by_rule(op: Operation, function: Callable[..., Any], stager: Stager) -> Staged:
    """The function may write only the memrefs of an op that is not destination-style."""
    operands, style = stager.read_all(op.operands), lookup(op, DestinationStyle)
    is_writable = [is_memref(operand) and not style for operand in op.operands]
    inits = style.positions(op) if style else ()
    types = op.result_types or [op.operand_types[n] for n in inits]

    def run(frame: Frame) -> Sequence[Any]:
        values = operands(frame)
        try:
            returned = function(op, *map(_argument, values, is_writable))
        except _BAD_VALUES as error:
            raise Fault(f"raises {error!r}") from error
        results = (
            returned if isinstance(returned, tuple) else () if returned is None else [returned]
        )
        results = _checked(results, types, copy_memrefs=bool(style))
        for n, new in zip(inits, results):
            if new.shape != values[n].shape:
                shapes = spell_shape(new.shape), spell_shape(values[n].shape)
                raise Fault("gives the shape {} for an init of the shape {}".format(*shapes))
            if not op.results:
                values[n][...] = new
        return results[: len(op.results)]

    return stager.accessing(op, run, op.operands, style.inits(op)) if style else run


def _argument(value: Any, is_writable: bool) -> Any:
    check_alive(value)
    return read_only(value) if isinstance(value, np.ndarray) and not is_writable else value


def _checked(
    results: Sequence[Any], types: Sequence[Attribute], copy_memrefs: bool = False
) -> list[Any]:
    """A tensor is copied, as outside code may keep it or have given an operand."""
    if len(results) != len(types):
        raise Fault(f"expects {len(types)} results from its implementation, got {len(results)}")
    checked = list(results)
    for n, type in enumerate(types):
        if _has_dtype(type):
            value = as_value(results[n], type, f"result {n}")
            checked[n] = value if isinstance(type, MEMREFS) and not copy_memrefs else value.copy()
    return checked


def _has_dtype(type: Attribute) -> bool:
    """A value of any other type is an object that only outside code looks into."""
    with suppress(Unsupported):
        dtype_of(type)
        return True
    return False


def _by_interpreter(op: Operation, stager: Stager) -> Staged:
    machine, interpreter = stager.machine, stager.machine.interpreter
    captures = captured(op)
    read: list[SSAValue] = [*op.operands, *captures]
    values, count = stager.read_all(read), len(op.operands)

    def run(frame: Frame) -> Sequence[Any]:
        given = tuple(to_xdsl(value, each.type) for value, each in zip(values(frame), read))
        interpreter.push_scope(op.name)
        output, interpreter.file = interpreter.file, (printed := StringIO())
        try:
            interpreter.set_values(zip(captures, given[count:]))
            with machine.called_from(outside=True):
                results = interpreter.run_op(op, given[:count])
        except InterpretationError as error:
            if str(error).startswith("Could not find interpretation function"):
                raise Unsupported("has no implementation") from error
            raise Fault(f"failed: {error}") from error
        except _BAD_VALUES as error:
            raise Fault(f"raises {error!r}") from error
        finally:
            interpreter.pop_scope()
            interpreter.file = output
            interpreter.print(printed.getvalue(), end="")
        if printed.getvalue() and machine.options.trace:
            machine.options.trace(op, [v for v in values(frame) if isinstance(v, _NUMPY)])
        return _checked([*map(from_xdsl, results, op.result_types)], op.result_types)

    return run


def to_xdsl(value: Any, type: Attribute) -> Any:
    """A value as xDSL's interpreter has it: a Python number or a `ShapedArray`."""
    check_alive(value)
    if not isinstance(value, np.ndarray):
        return value.item() if isinstance(value, np.generic) else value
    from xdsl_ext.execution.core.shaped_arrays import to_shaped

    array = value if isinstance(type, MEMREFS) else value.copy()
    return to_shaped(array, get_element_type_or_self(type))


def from_xdsl(value: Any, type: Attribute) -> Any:
    """The other way. A memref keeps its memory, and what is NumPy's already stays as it is."""
    if isinstance(value, _NUMPY) or not _has_dtype(type):
        return value
    dtype = dtype_of(type)
    loaded = sys.modules.get("xdsl.interpreters.shaped_array")
    if loaded and isinstance(value, loaded.ShapedArray):
        from xdsl_ext.execution.core.shaped_arrays import from_shaped

        return from_shaped(value, dtype)
    if isinstance(type, SHAPED) or not isinstance(value, int | float):
        return np.asarray(value) if hasattr(value, "__array__") else value
    if dtype.kind not in "biu":
        return dtype.type(value)
    return wrapped(np.uint64(value % 2**64), type) if isinstance(value, int) else value
