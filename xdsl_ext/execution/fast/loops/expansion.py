"""Array expansion: each lane of a loop gets a row of its own in a small temporary."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import prod

import numpy as np
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineExpr

from xdsl_ext.calling.arrays import Array
from xdsl_ext.execution.core.accesses import Access
from xdsl_ext.execution.core.indices import IndexExpr
from xdsl_ext.execution.core.loops import Loop


def _new_value() -> SSAValue:
    """A name for something in a frame that the program does not have."""
    return Block(arg_types=[IndexType()]).args[0]


@dataclass(frozen=True)
class Expansion:
    """Iteration `i` writes the row `(i + newest) mod period` of a temporary, along `dim`.

    With no `dim`, the whole temporary is the one row. Expanded, it has the rows that earlier
    iterations left, then one for each lane.
    """

    loop: Loop
    shape: tuple[int, ...]
    dim: int | None
    period: int
    lags: Mapping[Operation, int]
    """For each access, how many iterations ago its row was the newest."""
    newest: int = 0
    array: SSAValue = field(default_factory=_new_value)
    """Stands for the temporary when it is expanded."""
    start: SSAValue = field(default_factory=_new_value)
    """Stands for the first lane's value of the loop variable."""

    @property
    def row_size(self) -> int:
        return prod(size for dim, size in enumerate(self.shape) if dim != self.dim)

    def redirect(self, access: Access) -> Access:
        lane = AffineExpr.dimension(0) - AffineExpr.dimension(1)
        row = IndexExpr(
            lane + (self.period - 1 - self.lags[access.op]), (self.loop.variable, self.start)
        )
        subscripts = list(access.subscripts)
        dim = len(subscripts) if self.dim is None else self.dim
        subscripts[dim : dim + 1] = [row]
        return replace(access, array=self.array, subscripts=tuple(subscripts))

    def _rows(self, start: int, stop: int) -> Array:
        """The rows that are live in these iterations, from the oldest."""
        return np.arange(start + self.newest - self.period + 1, stop + self.newest) % self.period

    def expand(self, temporary: Array, lanes: range) -> Array:
        if self.dim is not None:
            return temporary.take(self._rows(lanes.start, lanes.stop), self.dim)
        # NumPy is fastest if the longest axis is the contiguous one.
        if len(lanes) >= max(temporary.shape, default=0):
            return temporary[..., None].repeat(len(lanes), -1)
        return np.moveaxis(temporary[None].repeat(len(lanes), 0), 0, -1)

    def contract(self, expanded: Array, temporary: Array, lanes: range) -> None:
        """Leave in the temporary what the last lane would have."""
        if self.dim is None:
            temporary[...] = expanded[..., -1]
        else:
            rows = self._rows(lanes.stop - 1, lanes.stop)
            temporary.swapaxes(0, self.dim)[rows] = expanded.swapaxes(0, self.dim)[-self.period :]
