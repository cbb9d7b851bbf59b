"""Structured ops as whole-array operations, seen only as maps, iterators and a body."""

from __future__ import annotations

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation

from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.execution.machine import Machine
from xdsl_ext.execution.structured.kernel import Kernel
from xdsl_ext.execution.structured.softmax import Softmax

__all__ = ["stage"]


def stage(op: Operation, machine: Machine) -> Kernel | Softmax | None:
    """The kernel of a structured op or a softmax; None for any other op.

    Call it with the values of its `reads` and the positions of the tensor operands that it
    may overwrite. It gives a list of results, which share memory with no other operand.
    A result that repeats one element may be read-only.
    """
    if model := Structured.of(op):
        return Kernel(model, machine)
    if op.name == "linalg.softmax":
        dimension = op.properties["dimension"]
        assert isinstance(dimension, IntegerAttr)
        return Softmax(tuple(op.operands), dimension.value.data, bool(op.results))
    return None
