"""Building vector ops. A step that would change nothing builds no op."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple, Self

from xdsl.dialects import arith, ub, vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyFloat,
    ArrayAttr,
    BoolAttr,
    TensorType,
    VectorType,
    f32,
    f64,
    i1,
)
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineMap
from xdsl.rewriter import InsertPoint
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.analysis.indices import Index, at_most
from xdsl_ext.analysis.masks import lane_count
from xdsl_ext.dialects.folding import constant_like
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.dialects.vector.elements import Scalable, lanes_of, sizes_of, vector_type
from xdsl_ext.dialects.vector.kinds import Kind, combiner_of
from xdsl_ext.dialects.vector.shaping import ConstantMaskOp, ShapeCastOp, TransposeOp, VectorScaleOp
from xdsl_ext.rewrites.indices import IndexBuilder

Shape = Sequence[int]


class Lanes(NamedTuple):
    """A vector in which each dimension stands for a loop, or a scalar, which follows no loop."""

    value: SSAValue
    loops: tuple[int, ...] = ()

    @property
    def extents(self) -> dict[int, int]:
        return dict(zip(self.loops, lanes_of(self.value)))


class TransferAccess(NamedTuple):
    """Where a transfer reads or writes. The last three fields are those of a `Subset`."""

    array: SSAValue
    start: Sequence[SSAValue]
    dims: Sequence[int | None]
    clipped: Sequence[int] = ()
    mask: SSAValue | None = None

    @property
    def in_bounds(self) -> ArrayAttr[BoolAttr]:
        return flags([dim not in self.clipped for dim in self.dims])

    @property
    def map(self) -> AffineMapAttr:
        results = (AffineConstantExpr(0) if d is None else AffineDimExpr(d) for d in self.dims)
        return AffineMapAttr(AffineMap(len(self.start), 0, tuple(results)))


def element_of(value: SSAValue) -> Attribute:
    return get_element_type_or_self(value.type)


def is_poison(value: SSAValue) -> bool:
    return isinstance(value.owner, ub.PoisonOp)


def may_reassociate(value: SSAValue) -> bool:
    """Whether a sum of such floats may be reordered, or fused with the products that it adds."""
    return element_of(value) in (f32, f64)


def shaped(element: Attribute, shape: Shape) -> Attribute:
    """A vector type, or the element type itself if the shape has no dimension."""
    return vector_type(element, shape) if shape else element


def positions(shape: Shape) -> list[tuple[int, ...]]:
    """Each position in a shape, in row-major order."""
    return list(product(*map(range, shape)))


def flags(values: Sequence[bool]) -> ArrayAttr[BoolAttr]:
    return ArrayAttr(map(BoolAttr.from_bool, values))


@dataclass(frozen=True)
class VectorBuilder(IndexBuilder):
    """Wherever a method takes a shape, the empty shape asks for a scalar."""

    _masks: dict[object, SSAValue] = field(default_factory=dict[object, SSAValue])

    def at(self, point: InsertPoint) -> Self:
        return replace(super().at(point), _masks=dict(self._masks))

    def build(self, op: Operation) -> SSAValue:
        return self.insert(op).results[0]

    def replace(self, op: Operation, value: SSAValue) -> None:
        """For a write to a memref, which has no result, `value` is ignored."""
        self.rewriter.replace(op, (), [value] if op.results else [])

    def constant(self, value: Any) -> SSAValue:
        """`value` is a typed attribute."""
        return self.build(arith.ConstantOp(value))

    def number(self, type: Attribute, number: float) -> SSAValue:
        return self.constant(constant_like(type, [number]))

    def lanes(self, size: int) -> Index:
        """How many lanes a dimension of this size has."""
        is_fixed = not isinstance(size, Scalable)
        return Index(size) if is_fixed else Index.of(self.build(VectorScaleOp())) * int(size)

    def mask(self, counts: Sequence[Index | None], shape: Shape) -> SSAValue | None:
        """The first `counts` lanes of each dimension, where None is all. None if all are on."""

        def is_partial(count: Index, size: int) -> bool:
            return (lanes := lane_count(size, count)) is None or not at_most(lanes, count)

        counts = [c if c is not None and is_partial(c, n) else None for c, n in zip(counts, shape)]
        if all(count is None for count in counts):
            return None
        if (key := (*counts, *shape)) not in self._masks:
            sizes = [count or self.lanes(size) for count, size in zip(counts, shape)]
            self._masks[key] = self.box(sizes, shape)
        return self._masks[key]

    def box(self, sizes: Sequence[Index], shape: Shape) -> SSAValue:
        """The mask that is true in a box of these sizes at its origin."""
        if any(size.terms or isinstance(n, Scalable) for size, n in zip(sizes, shape)):
            return self.build(
                vector.CreateMaskOp([*map(self.value, sizes)], vector_type(i1, shape))
            )
        known = [min(size.constant, n) for size, n in zip(sizes, shape)]
        return self.build(ConstantMaskOp(known if min(known) > 0 else [0] * len(shape), shape))

    def select(self, mask: SSAValue | None, value: SSAValue, otherwise: SSAValue) -> SSAValue:
        """`otherwise` may be a scalar. If it is poison, lanes that are off may hold anything."""
        if mask is None or is_poison(otherwise):
            return value
        if otherwise.type != value.type:
            otherwise = self.build(
                vector.BroadcastOp(otherwise, vector_type(element_of(value), lanes_of(value)))
            )
        return self.build(arith.SelectOp(mask, value, otherwise))

    def poison(self, type: Attribute) -> SSAValue:
        return self.build(ub.PoisonOp(type))

    def like(self, op: Operation, operands: Sequence[SSAValue]) -> Sequence[SSAValue]:
        """An elementwise op again, on operands of another shape."""
        shape = lanes_of(operands[-1])
        copy = type(op).create(
            operands=operands,
            result_types=[shaped(element_of(result), shape) for result in op.results],
            properties=dict(op.properties),
            attributes=dict(op.attributes),
        )
        return self.insert(copy).results

    def combine(self, kind: Kind, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
        combiner = combiner_of(kind, lhs.type)
        assert combiner is not None
        return self.build(combiner(lhs, rhs))

    def extend(self, value: SSAValue, element: Attribute) -> SSAValue:
        """As a contraction does with its factors: integers are signed."""
        if element_of(value) == element:
            return value
        kind = arith.ExtFOp if isinstance(element, AnyFloat) else arith.ExtSIOp
        op = kind.create(operands=[value], result_types=[shaped(element, lanes_of(value))])
        return self.build(op)

    def reduce(self, kind: Kind, row: SSAValue, acc: SSAValue) -> SSAValue:
        is_free = kind is Kind.ADD and may_reassociate(acc)
        fastmath = arith.FastMathFlagsAttr([FastMathFlag.REASSOC] if is_free else [])
        op = vector.ReductionOp.build(
            operands=[row, acc],
            result_types=[acc.type],
            properties={"kind": vector.CombiningKindAttr(kind), "fastmath": fastmath},
        )
        return self.build(op)

    def extract(self, source: SSAValue, position: Sequence[Mixed]) -> SSAValue:
        type = shaped(element_of(source), lanes_of(source)[len(position) :])
        if type == source.type:
            return source
        return self.build(vector.ExtractOp(source, position, type))

    def assemble(self, shape: Shape, part: Callable[[tuple[int, ...]], SSAValue]) -> SSAValue:
        """The vector with these leading dimensions that holds `part(position)` at each position."""
        first, *others = positions(shape)
        value = part(first)
        if not shape:
            return value
        empty = self.poison(vector_type(element_of(value), [*shape, *lanes_of(value)]))
        result = self.build(vector.InsertOp(value, empty, first))
        for position in others:
            result = self.build(vector.InsertOp(part(position), result, position))
        return result

    def broadcast(self, source: SSAValue, shape: Shape) -> SSAValue:
        if lanes_of(source) == tuple(shape):
            return source
        return self.build(vector.BroadcastOp(source, vector_type(element_of(source), shape)))

    def transpose(self, source: SSAValue, order: Sequence[int]) -> SSAValue:
        old = lanes_of(source)
        shape, moved = [old[dim] for dim in order], [dim for dim in order if old[dim] != 1]
        if moved == sorted(moved):
            return self.reshape(source, shape)
        return self.build(TransposeOp(source, order, vector_type(element_of(source), shape)))

    def reshape(self, source: SSAValue, shape: Shape) -> SSAValue:
        if not shape:
            return self.extract(source, [0] * len(lanes_of(source)))
        if lanes_of(source) == tuple(shape) or not isinstance(source.type, VectorType):
            return self.broadcast(source, shape)
        return self.build(ShapeCastOp(source, vector_type(element_of(source), shape)))

    def as_type(self, source: SSAValue, type: Attribute) -> SSAValue:
        """The same elements as a value of `type`, which may be a vector of rank 0."""
        if source.type == type:
            return source
        if isinstance(type, VectorType) and not type.shape:
            return self.build(vector.BroadcastOp(self.reshape(source, ()), type))
        return self.reshape(source, sizes_of(type))

    def arrange(self, lanes: Lanes, extents: Mapping[int, int]) -> SSAValue:
        """The value with a dimension for each of these loops, in their order.

        It is repeated along the loops that it does not follow, or follows for one iteration only.
        A loop that it follows may be left out if it has one iteration.
        """
        value, own = lanes.value, lanes.extents
        moving = [lanes.loops.index(loop) for loop in extents if own.get(loop, 1) != 1]
        if moving != sorted(moving):
            order = [loop for loop in own if loop not in extents]
            order += (loop for loop in extents if loop in own)
            value = self.transpose(value, [lanes.loops.index(loop) for loop in order])
        shape, full = [own.get(loop, 1) for loop in extents], list(extents.values())
        if shape == full or shape != [1] * (len(shape) - len(own)) + list(lanes_of(value)):
            value = self.reshape(value, shape)
        return self.broadcast(value, full)

    def read(
        self, place: TransferAccess, shape: Shape, padding: SSAValue | None = None
    ) -> SSAValue:
        element = element_of(place.array)
        op = vector.TransferReadOp(
            place.array,
            place.start,
            padding or self.poison(element),
            vector_type(element, shape),
            place.in_bounds,
            place.map,
            place.mask,
        )
        return self.build(op)

    def write(self, value: SSAValue, place: TransferAccess) -> SSAValue:
        """Returns the new tensor, or the same memref."""
        array = place.array
        result = array.type if isinstance(array.type, TensorType) else None
        op = vector.TransferWriteOp(
            value, array, place.start, place.in_bounds, place.mask, place.map, result
        )
        return self.insert(op).result or array
