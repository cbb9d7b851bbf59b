"""Masks. One that is a box is known by its sizes, so whole rows need no test of their lanes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from xdsl.ir import SSAValue

from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.masks import mask_sizes
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.native.builder import I1, I32, Value
from xdsl_ext.native.emitter.bounds import Number, evaluate
from xdsl_ext.native.emitter.core import Emitter, rule
from xdsl_ext.native.emitter.values import Vector


def active_sizes(e: Emitter, mask: SSAValue) -> list[Number] | None:
    """Those of a box, as far as the version of the loop that is being emitted knows them."""
    if (sizes := mask_sizes(mask)) is None:
        return None
    forms = [
        Index(lanes) if e.hoisted and e.hoisted.take_full(size, lanes) else size
        for size, lanes in zip(sizes, shape_of(mask))
    ]
    return [Number(evaluate(e, form), form) for form in forms]


def first_lanes(count: Value, lanes: int) -> Value:
    """The row in which `count` lanes are on, which is from none to all."""
    b = count.builder
    if count.constant in (0, lanes):
        return b.constant(count.constant > 0, ir.VectorType(I1, lanes))
    return b.integers(range(lanes), I32) < count.resize(I32)


def _box(e: Emitter, shape: Sequence[int], sizes: Sequence[Value]) -> Vector:
    *outer, last = sizes
    lanes = first_lanes(last, shape[-1] if shape else 1)
    inside = (e.b.all(size > n for n, size in zip(row, outer)) for row in np.ndindex(*shape[:-1]))
    return Vector(tuple(shape), [lanes & each for each in inside])


def mask_rows(e: Emitter, mask: SSAValue) -> Vector:
    if (sizes := active_sizes(e, mask)) is None:
        return e.vector(mask)
    return _box(e, shape_of(mask), [size.value for size in sizes])


@rule("vector.constant_mask", "vector.create_mask")
def create_mask(op: Any, e: Emitter) -> Vector:
    shape, sizes = shape_of(op.results[0]), e.scalars(op.operands or op.mask_dim_sizes.get_values())
    return _box(e, shape, [size.max(0).min(n) for size, n in zip(sizes, shape or (1,))])
