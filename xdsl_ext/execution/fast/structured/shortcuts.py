"""Ops on tensors that are one NumPy call as they stand.

The general strategies take longer to lay out the operands of a tile than to compute it.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Sequence
from typing import Any, TypeAlias

import numpy as np
from xdsl.ir.affine import AffineMap

from xdsl_ext.calling.arrays import Array
from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.execution.core.arrays import is_splat_zero
from xdsl_ext.execution.fast.structured.blocked import find_reductions
from xdsl_ext.execution.fast.structured.contraction import BLAS_TYPES, matmul
from xdsl_ext.execution.fast.structured.nest import Nest
from xdsl_ext.execution.fast.ufuncs import as_ufunc

Run: TypeAlias = Callable[[Sequence[Any], Container[int]], list[Array]]
"""From the values that an op reads, and the positions of those it may overwrite, to its results."""

MAX_ELEMENTS = 2**18
"""Larger elementwise ops gain from blocks and threads."""

_MATMUL_MAPS = tuple(
    map(
        AffineMap.from_callable,
        (lambda i, j, k: (i, k), lambda i, j, k: (k, j), lambda i, j, k: (i, j)),
    )
)


def shortcut(nest: Nest) -> Run | None:
    body = nest.body
    if len(nest.outputs) != 1 or not body.model.op.results or body.one_at_a_time:
        return None
    return _matrix_product(nest) or _one_ufunc(nest) if nest.volume else None


def _matrix_product(nest: Nest) -> Run | None:
    body = nest.body
    if (
        body.model.maps != _MATMUL_MAPS
        or len(body.steps) != 2
        or not (reduction := find_reductions(body).get(2))
    ):
        return None
    term = body.steps[0]
    if (reduction.combine, reduction.term, term.function) != (
        operator.add,
        term.result,
        operator.mul,
    ):
        return None
    if {*term.arguments} != {*body.elements[:2]} or dtype_of(body.reads[2].type) not in BLAS_TYPES:
        return None

    def run(values: Sequence[Any], _: Container[int]) -> list[Array]:
        product = matmul(values[0], values[1])
        if not is_splat_zero(values[2]):
            product += values[2]
        return [product]

    return run


def _one_ufunc(nest: Nest) -> Run | None:
    """For operands that NumPy broadcasts as their maps say: along the leading loops."""
    body, (output,) = nest.body, nest.outputs
    loops, maps = AffineMap.identity(len(nest.extents)).results, body.model.maps
    if len(body.steps) != 1 or nest.volume > MAX_ELEMENTS or maps[output].results != loops:
        return None
    (step,), shape, dtype = body.steps, nest.extents, dtype_of(body.reads[output].type)
    if not (ufunc := as_ufunc(step.function)) or body.yields != [step.result] or body.indices:
        return None
    if any(maps[n].results != loops[len(loops) - len(maps[n].results) :] for n in range(output)):
        return None
    constants = [*map(body.constants.get, range(len(body.reads), len(body.varies)))]
    arguments = [body.views.get(slot, slot) for slot in step.arguments]
    kind = body.reads[output].type, loops
    in_place = [n for n in range(output, -1, -1) if (body.reads[n].type, maps[n].results) == kind]

    def run(values: Sequence[Any], dead: Container[int]) -> list[Array]:
        for n in in_place:
            if n in dead and (out := values[n]).flags.writeable:
                break
        else:
            out = np.empty(shape, dtype)
        ufunc(*map([*values, *constants].__getitem__, arguments), out=out)
        return [out]

    return run
