"""The one view of a structured op that tiling, fusion and execution share."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, TensorType
from xdsl.dialects.linalg import ops
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap


def shape_of(value: SSAValue) -> tuple[int, ...]:
    """The shape that an indexing map addresses. Scalars and vectors have none."""
    type = value.type
    return type.get_shape() if isinstance(type, TensorType | MemRefType) else ()


@dataclass(frozen=True)
class Structured:
    """A perfect loop nest, given by indexing maps, iterator types and a scalar body.

    The op's operands are `inputs` then `outputs`, and `body` is its own region, so
    a clone with other operands and result types is the same computation on them.
    """

    op: Operation
    inputs: tuple[SSAValue, ...]
    outputs: tuple[SSAValue, ...]
    maps: tuple[AffineMap, ...]
    """From loop indices to the element of each operand."""
    iterators: tuple[IteratorType, ...]
    body: Block
    """Takes one element of each operand and yields one for each output."""

    @staticmethod
    def of(op: Operation | Block) -> Structured | None:
        """The model of a verified op, or None if it is not a structured op."""
        if isinstance(op, LinalgStructuredOperation):
            return Structured(
                op,
                tuple(op.inputs),
                tuple(op.outputs),
                tuple(map.data for map in op.get_indexing_maps()),
                tuple(iterator.data for iterator in op.get_iterator_types()),
                op.body.block,
            )
        if isinstance(op, ops.BroadcastOp | ops.ReduceOp):
            reduces = isinstance(op, ops.ReduceOp)
            rank = len(shape_of(op.input if reduces else op.init))
            listed = op.dimensions.get_values()
            full = AffineMap.identity(rank)
            kept = tuple(AffineDimExpr(d) for d in range(rank) if d not in listed)
            part = AffineMap(rank, 0, kept)
            return Structured(
                op,
                (op.input,),
                (op.init,),
                (full, part) if reduces else (part, full),
                tuple(
                    IteratorType.REDUCTION
                    if reduces and d in listed
                    else IteratorType.PARALLEL
                    for d in range(rank)
                ),
                op.regions[0].block,
            )
        return None

    @property
    def operands(self) -> tuple[SSAValue, ...]:
        return self.inputs + self.outputs

    @property
    def input_maps(self) -> tuple[AffineMap, ...]:
        return self.maps[: len(self.inputs)]

    @property
    def output_maps(self) -> tuple[AffineMap, ...]:
        return self.maps[len(self.inputs) :]

    @property
    def num_loops(self) -> int:
        return len(self.iterators)

    @property
    def reduction_loops(self) -> tuple[int, ...]:
        """The loops whose iterations are not independent."""
        return tuple(
            loop
            for loop, iterator in enumerate(self.iterators)
            if iterator != IteratorType.PARALLEL
        )

    @property
    def on_tensors(self) -> bool:
        """Whether the op returns its outputs rather than writing to memory."""
        return not any(isinstance(v.type, MemRefType) for v in self.operands)

    @property
    def yielded(self) -> tuple[SSAValue, ...]:
        """The new element of each output."""
        terminator = self.body.last_op
        assert terminator is not None
        return tuple(terminator.operands)

    @property
    def index_ops(self) -> tuple[ops.IndexOp, ...]:
        """The `linalg.index` ops that read this op's loops, at any depth."""
        return tuple(
            op
            for op in self.body.walk()
            if isinstance(op, ops.IndexOp) and enclosing_structured_op(op) is self.op
        )

    def reads(self, operand: int) -> bool:
        """Whether the body uses the element of the operand at this position."""
        return self.body.args[operand].first_use is not None

    @property
    def extent_sources(self) -> tuple[tuple[int, int], ...]:
        """For each loop, an (operand position, dimension) that has its extent.

        It is the first static dimension that the loop indexes alone, or else the
        first dynamic one.
        """
        static: dict[int, tuple[int, int]] = {}
        dynamic: dict[int, tuple[int, int]] = {}
        for position, (operand, map) in enumerate(zip(self.operands, self.maps)):
            for dim, (size, index) in enumerate(zip(shape_of(operand), map.results)):
                if isinstance(index, AffineDimExpr):
                    sources = dynamic if size == DYNAMIC_INDEX else static
                    sources.setdefault(index.position, (position, dim))
        sources = dynamic | static
        return tuple(sources[loop] for loop in range(self.num_loops))

    @property
    def static_extents(self) -> tuple[int | None, ...]:
        """The trip count of each loop, None where only the run tells."""
        operands = self.operands
        sizes = (shape_of(operands[i])[dim] for i, dim in self.extent_sources)
        return tuple(None if size == DYNAMIC_INDEX else size for size in sizes)


def enclosing_structured_op(op: Operation) -> Operation | None:
    """The innermost structured op whose body holds `op`."""
    parent = op.parent_op()
    while parent is not None and Structured.of(parent) is None:
        parent = parent.parent_op()
    return parent
