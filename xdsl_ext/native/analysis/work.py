"""How long ops run, roughly. That decides where a call polls, and which loops are worth threads."""

from math import prod

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Block, Operation, SSAValue

from xdsl_ext.analysis.indices import range_of
from xdsl_ext.dialects.func import CallIndirectOp
from xdsl_ext.dialects.interfaces import LoopLike, lookup
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.native.runtime.state import FUEL

LANES = 8
"""How many elements count as one op."""
_UNKNOWN_SIZE = 1 << 10


class Work:
    """Counts ops. An op is *long* if it may run more than `FUEL`; it then pays for itself."""

    def __init__(self) -> None:
        self._known: dict[Operation, int | None] = {}

    def of(self, op: Operation) -> int | None:
        """A bound for the op with all that it holds, or None if only a run tells."""
        if op not in self._known:
            self._known[op] = self._count(op)
        return self._known[op]

    def is_long(self, op: Operation) -> bool:
        return (work := self.of(op)) is None or work > FUEL

    def unpaid(self, block: Block) -> int:
        """The work of one pass through a block, less that of the long loops and calls in it."""
        return sum(map(self._unpaid, block.ops))

    def _unpaid(self, op: Operation) -> int:
        if not self.is_long(op):
            return self.of(op) or 1
        if not op.regions:
            return min(self.of(op) or 1, FUEL)
        return 1 if lookup(op, LoopLike) else sum(map(self.unpaid, _blocks(op)), 1)

    def _count(self, op: Operation) -> int | None:
        if isinstance(op, func.CallOp | CallIndirectOp) or op.successors:
            return None
        if isinstance(op, memref.CopyOp | memref.AllocOp):
            shape = shape_of((*op.results, *op.operands)[0])
            return 1 + prod(size if size >= 0 else _UNKNOWN_SIZE for size in shape) // LANES
        vectors = [v for v in (*op.operands, *op.results) if isinstance(v.type, VectorType)]
        total = 1 + max((prod(shape_of(vector)) for vector in vectors), default=0) // LANES
        for inner in (inner for block in _blocks(op) for inner in block.ops):
            if (work := self.of(inner)) is None:
                return None
            total += work
        if (loop := lookup(op, LoopLike)) is None:
            return total
        if (bounds := loop.bounds(op)) is None:
            return None
        trips = [most_trips(variable) for variable in op.regions[0].block.args[: len(bounds)]]
        return None if None in trips else total * prod(filter(None, trips))


def most_trips(variable: SSAValue) -> int | None:
    if (range := range_of(variable)) is None:
        return None
    uppers, lowers = range.upper.choices("min"), range.lower.choices("max")
    counts = ((upper - lower).ceildiv(range.step).static for upper in uppers for lower in lowers)
    return min((max(count, 0) for count in counts if count is not None), default=None)


def _blocks(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]
