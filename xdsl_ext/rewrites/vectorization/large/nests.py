"""Building the loops that compute a tensor one element at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from xdsl.dialects import memref, scf, tensor
from xdsl.dialects.builtin import IndexType, TensorType, VectorType
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Index
from xdsl_ext.dialects.interfaces import is_buffer
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.vectors import Shape, TransferAccess, VectorBuilder, element_of

Point = Sequence[Index]
Element = Callable[["NestBuilder", Point], SSAValue]
"""Builds the element of some value at a point."""
Update = Callable[["NestBuilder", Point, SSAValue], SSAValue]
"""Changes an array at a point. Returns the new tensor, or the same memref."""


@dataclass(frozen=True)
class NestBuilder(VectorBuilder):
    def inside(self, block: Block) -> Self:
        return self.at(InsertPoint.at_end(block))

    def load(self, array: SSAValue, point: Point) -> SSAValue:
        indices = list(map(self.value, point))
        if is_buffer(array):
            return self.build(memref.LoadOp.get(array, indices))
        return self.build(tensor.ExtractOp(array, indices, element_of(array)))

    def store(self, value: SSAValue, array: SSAValue, point: Point) -> SSAValue:
        indices = list(map(self.value, point))
        if is_buffer(array):
            self.insert(memref.StoreOp.get(value, array, indices))
            return array
        return self.build(tensor.InsertOp(value, array, indices))

    def nest(self, shape: Shape, array: SSAValue, update: Update, outer: Point = ()) -> SSAValue:
        """Update the array at each point of the shape, in row-major order."""
        if not shape:
            return update(self, outer, array)
        if shape[0] == 1:
            return self.nest(shape[1:], array, update, [*outer, Index(0)])
        inits = [] if is_buffer(array) else [array]
        body = Block(arg_types=[IndexType(), *(init.type for init in inits)])
        bounds = [self.value(Index(bound)) for bound in (0, shape[0], 1)]
        loop = self.insert(scf.ForOp(bounds[0], bounds[1], bounds[2], inits, body))
        inner, point = self.inside(body), [*outer, Index.of(body.args[0])]
        new = inner.nest(shape[1:], body.args[1] if inits else array, update, point)
        inner.insert(scf.YieldOp(*[new][: len(inits)]))
        return loop.results[0] if inits else array

    def choose(
        self, conditions: Sequence[SSAValue], then: Callable[[Self], SSAValue], other: SSAValue
    ) -> SSAValue:
        """What `then` builds if all the conditions hold, and else `other`, perhaps a memref."""
        if not conditions:
            return then(self)
        count, blocks = 0 if is_buffer(other) else 1, (Block(), Block())
        op = self.insert(
            scf.IfOp(conditions[0], [other.type][:count], Region(blocks[0]), Region(blocks[1]))
        )
        values = self.inside(blocks[0]).choose(conditions[1:], then, other), other
        for block, value in zip(blocks, values):
            self.inside(block).insert(scf.YieldOp(*[value][:count]))
        return op.results[0] if count else other

    def empty(self, like: SSAValue) -> SSAValue:
        return self.build(tensor.EmptyOp((), TensorType(element_of(like), shape_of(like))))

    def generate(self, like: SSAValue, element: Element) -> SSAValue:
        """A new tensor with the shape and the element type of a value."""
        return self.nest(
            shape_of(like), self.empty(like), lambda b, at, t: b.store(element(b, at), t, at)
        )

    def to_tensor(self, value: SSAValue) -> SSAValue:
        if isinstance(value.type, TensorType):
            return value
        if isinstance(value.type, VectorType):
            return self.write(value, self._whole(self.empty(value)))
        return self.store(value, self.empty(value), ())

    def from_tensor(self, value: SSAValue, type: Attribute) -> SSAValue:
        if isinstance(type, VectorType):
            return self.read(self._whole(value), shape_of(value))
        return value if isinstance(type, TensorType) else self.load(value, ())

    def _whole(self, array: SSAValue) -> TransferAccess:
        dims = range(len(shape_of(array)))
        return TransferAccess(array, [self.value(Index(0)) for _ in dims], dims)
