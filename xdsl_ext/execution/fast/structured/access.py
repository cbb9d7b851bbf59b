"""How a loop nest reaches the elements of one operand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import TypeAlias

import numpy as np
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineDimExpr, AffineMap

from xdsl_ext.calling.arrays import Array, restrided, spell_shape
from xdsl_ext.calling.dtypes import wrap_index
from xdsl_ext.calling.errors import Fault
from xdsl_ext.execution.core.arrays import check_indices

Shape: TypeAlias = tuple[int, ...]
Loops: TypeAlias = frozenset[int]

_LINEAR = (AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul)


def footprint(loops: Loops, extents: Sequence[int]) -> int:
    """The number of elements of a value that varies along `loops`."""
    return prod(extents[loop] for loop in loops)


def shape_along(loops: Loops, extents: Sequence[int]) -> Shape:
    """The shape of a value that varies along `loops`: one axis for each loop of the nest."""
    return tuple(extent if loop in loops else 1 for loop, extent in enumerate(extents))


def positions(loop: int, extents: Shape) -> Array:
    """The index of one loop, as a value that varies along it."""
    return np.arange(extents[loop], dtype=np.int64).reshape(shape_along(Loops([loop]), extents))


class Access:
    """An indexing map. Without `mod` and divisions it is linear, and gives a strided view."""

    def __init__(self, map: AffineMap):
        self.map = map
        self.loops = Loops(loop for index in map.results for loop in index.used_dims())
        self.is_linear = all(
            part.kind in _LINEAR
            for index in map.results
            for part in index.dfs()
            if isinstance(part, AffineBinaryOpExpr)
        )
        nest = range(map.num_dims)
        try:
            self._start = map.eval([0] * len(nest), [])
        except ZeroDivisionError:
            raise Fault("has an indexing map that divides by zero") from None
        ahead = (map.eval([int(other == loop) for other in nest], []) for loop in nest)
        self._moves = [[b - a for a, b in zip(self._start, end)] for end in ahead]
        """For each loop of a linear map, how far one iteration moves along each dimension."""

    def strides(self, strides: Sequence[int]) -> list[int]:
        """The stride of each loop, from those of the operand's dimensions."""
        return [wrap_index(sum(m * s for m, s in zip(moves, strides))) for moves in self._moves]

    def check(self, operand: int, shape: Shape, extents: Shape) -> None:
        """A dimension must match a loop that indexes it alone, and hold any other index."""
        for dim, (index, size) in enumerate(zip(self.map.results, shape)):
            if isinstance(index, AffineDimExpr):
                needed = extents[index.position]
                problem = None if needed == size else f"dimension {dim} must have size {needed}"
            elif self.is_linear and all(extents):
                reaches = [moves[dim] * (n - 1) for moves, n in zip(self._moves, extents)]
                ends = (self._start[dim] + sum(f(r, 0) for r in reaches) for f in (min, max))
                outside = [end for end in ends if not 0 <= end < size]
                problem = outside and f"index {outside[0]} of dimension {dim} is out of bounds"
            else:
                continue
            if problem:
                raise Fault(f"operand #{operand} has the shape {spell_shape(shape)}, but {problem}")

    def viewer(self, extents: Shape) -> Callable[[Array], Array]:
        """From a checked operand to its view with an axis for each loop, for a linear map."""
        dims = [index.position for index in self.map.results if isinstance(index, AffineDimExpr)]
        if len(set(dims)) == len(self.map.results):
            order = sorted(range(len(dims)), key=dims.__getitem__)
            axes = (*(slice(None) if d in self.loops else None for d in range(len(extents))), ...)
            if dims == [*range(len(extents))]:
                return np.asarray
            if dims == sorted(dims):
                return lambda array: array[axes]
            return lambda array: array.transpose(order)[axes]
        corner = tuple(slice(start, None) for start in self._start)
        shape = shape_along(self.loops, extents)
        return lambda array: restrided(array[corner], shape, self.strides(array.strides))

    def separating_loops(self, shape: Shape, extents: Shape) -> Loops:
        """Loops such that two iterations which differ in one of them reach different elements."""
        used = [index.used_dims() for index in self.map.results] if self.is_linear else []
        alone = Loops(
            loop
            for dim, loops in enumerate(used)
            for loop in loops
            if len(loops) == 1 and self._moves[loop][dim]
        )
        count = footprint(self.loops, extents)
        if alone == self.loops or count > prod(shape):
            return alone
        grid = [positions(loop, extents) for loop in range(len(extents))]
        indices = self.map.eval(grid, [])  # pyright: ignore[reportArgumentType]
        reached = np.zeros(shape, np.bool_)
        check_indices(reached, indices)
        reached[tuple(indices)] = True
        return self.loops if np.count_nonzero(reached) == count else alone
