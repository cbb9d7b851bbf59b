"""The meaning of each arith and math op, for one number and a whole array alike."""

from __future__ import annotations

from xdsl.ir import Operation

from xdsl_ext.execution.scalars.encoding import Function
from xdsl_ext.execution.scalars.table import MEANINGS

__all__ = ["scalar_function"]


def scalar_function(op: Operation) -> Function | None:
    """What `op` computes, or None if it is not a scalar op.

    The function takes NumPy scalars, or arrays that broadcast, of the operands'
    dtypes. It returns one value, or a tuple if the op has several results, and never
    an array that it was given. Call it with NumPy's floating-point warnings off.
    """
    meaning = MEANINGS.get(op.name)
    return meaning(op) if meaning else None
