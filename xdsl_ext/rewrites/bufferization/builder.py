"""Building ops on memrefs, with sizes that fold."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from xdsl.dialects import arith, cf, memref, scf
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    i64,
)
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.dialects import linalg
from xdsl_ext.dialects.linalg.operands import element_type_of
from xdsl_ext.dialects.memref import ReshapeOp
from xdsl_ext.dialects.mixed import Mixed, Slice, as_shape
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.bufferization import layouts
from xdsl_ext.rewrites.bufferization.deallocation import Ownership
from xdsl_ext.rewrites.bufferization.options import Options

_Op = TypeVar("_Op", bound=Operation)


class MemRefBuilder:
    def __init__(self, start: Operation, options: Options):
        self.options = options
        self.ownership = Ownership()
        self.point, self.location = InsertPoint.before(start), start.location
        self.optional: list[Operation] = []
        """New ops that cannot fail, to be erased again if nothing uses them."""
        self._constants = defaultdict[Block, dict[int, SSAValue]](dict)

    @contextmanager
    def at(self, point: InsertPoint, origin: Operation | None = None) -> Generator[None]:
        saved = self.point, self.location
        self.point, self.location = point, origin.location if origin else self.location
        yield
        self.point, self.location = saved

    def insert(self, op: _Op) -> _Op:
        op.location = self.location
        Rewriter.insert_op(op, self.point)
        return op

    def value(self, op: Operation, name: str | None = None, *, optional: bool = False) -> SSAValue:
        """Insert an op that has one result."""
        (result,) = self.insert(op).results
        result.name_hint = name
        if optional:
            self.optional.append(op)
        return result

    # Indices

    def index(self, entry: Mixed) -> SSAValue:
        if isinstance(entry, SSAValue):
            return entry
        constants = self._constants[self.point.block]
        if entry not in constants:
            with self.at(InsertPoint.at_start(self.point.block)):
                op = arith.ConstantOp(IntegerAttr(entry, IndexType()))
                constants[entry] = self.value(op, f"c{entry}", optional=True)
        return constants[entry]

    def add(self, a: Mixed, b: Mixed) -> Mixed:
        return self._combine(a, b, 0, operator.add, arith.AddiOp)

    def multiply(self, a: Mixed, b: Mixed) -> Mixed:
        return self._combine(a, b, 1, operator.mul, arith.MuliOp)

    def subtract(self, a: Mixed, b: Mixed) -> Mixed:
        return a if b == 0 else self._combine(a, b, None, operator.sub, arith.SubiOp)

    def divide(self, a: Mixed, b: Mixed) -> Mixed:
        """Of sizes, where `b` is known to be positive."""
        return a if b == 1 else self._combine(a, b, None, operator.floordiv, arith.DivUIOp)

    def _combine(
        self,
        a: Mixed,
        b: Mixed,
        identity: int | None,
        fold: Callable[[int, int], int],
        build: Callable[[SSAValue, SSAValue], Operation],
    ) -> Mixed:
        if isinstance(a, int) and isinstance(b, int):
            return fold(a, b)
        if identity in (a, b):
            return b if a == identity else a
        return self.value(build(self.index(a), self.index(b)), optional=True)

    def compare(self, a: Mixed, predicate: str, b: Mixed) -> SSAValue:
        return self.value(arith.CmpiOp(self.index(a), self.index(b), predicate))

    def require(self, a: Mixed, predicate: str, b: Mixed, message: str) -> None:
        self.insert(cf.AssertOp(self.compare(a, predicate, b), message))

    @contextmanager
    def loop(self, count: Mixed) -> Generator[SSAValue]:
        """Build inside a loop from 0 to `count`, whose index this gives."""
        body = Block(arg_types=[IndexType()])
        self.insert(scf.ForOp(self.index(0), self.index(count), self.index(1), [], Region(body)))
        with self.at(InsertPoint.at_end(body)):
            yield body.args[0]
            self.insert(scf.YieldOp())

    # Shapes

    def size(self, buffer: SSAValue, axis: int) -> Mixed:
        """Taken from the op that decides it, so that a buffer is not kept for its shape alone."""
        while (shape := shape_of(buffer))[axis] == DYNAMIC_INDEX:
            match op := buffer.owner:
                case memref.AllocOp():
                    return op.dynamic_sizes[shape[:axis].count(DYNAMIC_INDEX)]
                case memref.SubviewOp():
                    return op.sizes[shape[:axis].count(DYNAMIC_INDEX)]
                case memref.CastOp() if shape_of(op.source):
                    buffer = op.source
                case _:
                    return self.value(memref.DimOp(buffer, self.index(axis)), "dim", optional=True)
        return shape[axis]

    def sizes(self, buffer: SSAValue) -> list[Mixed]:
        return [self.size(buffer, axis) for axis in range(len(shape_of(buffer)))]

    def require_sizes(self, buffer: SSAValue, sizes: Sequence[Mixed], message: str) -> None:
        for actual, wanted in zip(self.sizes(buffer), sizes):
            if actual != wanted:
                self.require(actual, "eq", wanted, message)

    def rank(self, buffer: SSAValue) -> Mixed:
        if isinstance(buffer.type, MemRefType):
            return len(shape_of(buffer))
        return self.value(memref.RankOp.from_memref(buffer))

    def store_sizes(self, buffer: SSAValue, sizes: SSAValue) -> None:
        """Write the sizes of a buffer, which may be unranked, to a memref of indices."""
        with self.loop(self.rank(buffer)) as axis:
            self.store(self.value(memref.DimOp(buffer, axis)), sizes, [axis])

    # Buffers

    def allocate(self, type: Attribute, sizes: Sequence[Mixed]) -> SSAValue:
        """A buffer that is freed when it is dead. `sizes` has an entry for every axis."""
        assert isinstance(type, MemRefType)
        dynamic = [self.index(s) for s, n in zip(sizes, type.get_shape()) if n == DYNAMIC_INDEX]
        alignment = IntegerAttr(self.options.alignment, i64) if self.options.alignment else None
        buffer = self.value(memref.AllocOp(dynamic, [], type, alignment), "alloc", optional=True)
        self.ownership.own(buffer)
        return buffer

    def allocate_unranked(self, like: SSAValue) -> tuple[SSAValue, SSAValue]:
        """An allocation, and the unranked view of it that has the shape of `like`."""
        if (ranked := _ranked(like)) is not like:
            buffer = self.allocate(layouts.dense_type(ranked.type), self.sizes(ranked))
            return buffer, self.cast(buffer, like.type)
        rank = self.rank(like)
        sizes = self.allocate(MemRefType(IndexType(), [DYNAMIC_INDEX]), [rank])
        self.store_sizes(like, sizes)
        count = self.allocate(MemRefType(IndexType(), []), [])
        self.store(self.index(1), count, [])
        with self.loop(rank) as axis:
            product = self.multiply(self.load(count, []), self.load(sizes, [axis]))
            self.store(self.index(product), count, [])
        flat = MemRefType(get_element_type_or_self(like.type), [DYNAMIC_INDEX])
        buffer = self.allocate(flat, [self.load(count, [])])
        return buffer, self.value(ReshapeOp(buffer, sizes, like.type))

    def subview(
        self,
        source: SSAValue,
        part: Slice,
        shape: Sequence[int] | None = None,
        *,
        optional: bool = False,
    ) -> SSAValue:
        type = layouts.sliced(source.type, part, as_shape(part.sizes) if shape is None else shape)
        op = memref.SubviewOp.build(
            operands=[source, *part.operands], properties=part.properties, result_types=[type]
        )
        return self.value(op, "subview", optional=optional)

    def cast(self, source: SSAValue, type: Attribute) -> SSAValue:
        if source.type == type:
            return source
        before = shape_of(source)
        after = type.get_shape() if isinstance(type, MemRefType) else before
        only_forgets = isinstance(source.type, MemRefType) and all(
            b in (a, DYNAMIC_INDEX) for a, b in zip(before, after)
        )
        op = memref.CastOp.create(operands=[source], result_types=[type])
        return self.value(op, "cast", optional=only_forgets)

    def load(self, buffer: SSAValue, indices: Sequence[Mixed]) -> SSAValue:
        return self.value(memref.LoadOp.get(buffer, [*map(self.index, indices)]))

    def store(self, element: SSAValue, buffer: SSAValue, indices: Sequence[Mixed]) -> None:
        self.insert(memref.StoreOp.get(element, buffer, [*map(self.index, indices)]))

    def copy(self, source: SSAValue, dest: SSAValue) -> None:
        if _ranked(source) is not source and _ranked(dest) is not dest:
            source, dest = _ranked(source), _ranked(dest)
        if self.options.linalg_copy and isinstance(source.type, MemRefType):
            self.insert(linalg.NAMED_OPS["copy"]([source], [dest]))
        else:
            self.insert(memref.CopyOp(source, dest))

    def fill(self, element: SSAValue, buffer: SSAValue) -> None:
        self.insert(linalg.NAMED_OPS["fill"]([element], [buffer]))

    @contextmanager
    def elementwise(
        self, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]
    ) -> Generator[Sequence[SSAValue]]:
        """Build inside a `linalg.generic` on buffers of one shape, whose elements this gives."""
        operands, rank = [*inputs, *outputs], len(shape_of(outputs[0]))
        body = Block(arg_types=map(element_type_of, operands))
        maps = [AffineMapAttr(AffineMap.identity(rank))] * len(operands)
        iterators = [IteratorTypeAttr.parallel()] * rank
        self.insert(linalg.GenericOp(inputs, outputs, Region(body), maps, iterators))
        with self.at(InsertPoint.at_end(body)):
            yield body.args


def _ranked(buffer: SSAValue) -> SSAValue:
    """The ranked memref that an unranked one was cast from, or else the buffer itself."""
    op, is_ranked = buffer.owner, isinstance(buffer.type, MemRefType)
    return op.source if isinstance(op, memref.CastOp) and not is_ranked else buffer
