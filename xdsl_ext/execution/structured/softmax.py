"""`linalg.softmax`, which is four structured ops in one."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue

from xdsl_ext.calling.arrays import Array, spell_shape
from xdsl_ext.calling.errors import Fault
from xdsl_ext.execution.scalars.ufuncs import reduce


@dataclass(frozen=True)
class Softmax:
    reads: tuple[SSAValue, ...]
    axis: int
    on_tensors: bool

    def __call__(self, values: Sequence[Array], spare: Container[int]) -> list[Array]:
        x, out = values
        if x.shape != out.shape:
            shapes = spell_shape(x.shape), spell_shape(out.shape)
            raise Fault("has an input of shape {} and an output of shape {}".format(*shapes))
        if self.on_tensors:
            out = x if 0 in spare and x.flags.writeable else np.empty(x.shape, x.dtype)
        if x.size:
            np.subtract(x, reduce(np.maximum, x, (self.axis,)), out=out)
            np.exp(out, out=out)
            out /= _sum(out, self.axis)
        return [out] if self.on_tensors else []


def _sum(x: Array, axis: int) -> Array:
    """A narrow float is added in order, and rounded at each step."""
    if x.itemsize >= 4:
        return x.sum(axis, keepdims=True)
    return np.add.accumulate(x, axis, x.dtype.type).take([-1], axis)
