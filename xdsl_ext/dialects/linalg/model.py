"""The one view of a structured op that tiling, fusion and execution share."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from xdsl_ext.dialects.linalg.operands import shape_of
from xdsl_ext.dialects.linalg.structured import StructuredOp

__all__ = ["Structured", "shape_of"]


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
        if not isinstance(op, StructuredOp):
            return None
        operands = tuple(op.operands)
        split = len(operands) - len(op.get_outputs())
        maps, iterators = op.loop_nest()
        return Structured(
            op, operands[:split], operands[split:], maps, iterators, op.regions[0].block
        )

    @property
    def operands(self) -> tuple[SSAValue, ...]:
        return self.inputs + self.outputs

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
    def index_ops(self) -> tuple[IndexOp, ...]:
        """The `linalg.index` ops that read this op's loops. None lies deeper than the body."""
        return tuple(op for op in self.body.ops if isinstance(op, IndexOp))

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
