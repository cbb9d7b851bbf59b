"""Proofs that a slice lies in its buffer, for a program that no longer changes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from xdsl.dialects import affine
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.indices.reading import Reader

if TYPE_CHECKING:
    from xdsl_ext.analysis.polyhedral.indexing import Indexing

_AFFINE = affine.ForOp, affine.IfOp, affine.ParallelOp


class Proofs:
    def __init__(self) -> None:
        self.reader = Reader()
        self._nests: dict[Block, Indexing | None] = {}
        self._indexings: dict[Block, Indexing] = {}

    def is_within(
        self, op: Operation, buffer: SSAValue, axis: int, offset: Index, size: Index
    ) -> bool:
        """Where an op runs. The ranges of loops mostly show it; isl also sees guards and skews."""
        goals = offset, size, self.reader.extent(buffer, axis) - offset - size
        goals = [goal for goal in goals if self.reader.interval(goal).least < 0]
        if goals and op.parent and (indexing := self._static_nest(op.parent)):
            from xdsl_ext.analysis.polyhedral.sets import Unsupported, bounded_work

            with suppress(Unsupported), bounded_work():
                points = indexing.domain(op.parent).points
                return all(points.is_subset(indexing.index(goal).nonneg_set()) for goal in goals)
        return all(map(self.reader.is_nonnegative, goals))

    def _static_nest(self, block: Block) -> "Indexing | None":
        """For a block in affine ops alone, and without symbols: isl takes those to be small."""
        if block not in self._nests:
            around: list[Operation] = []
            top = block
            while isinstance(op := top.parent_op(), _AFFINE) and op.parent:
                around.append(op)
                top = op.parent
            counters = {x for op in around for x in _counters(op)}
            is_static = all(counters.issuperset(_inputs(op)) for op in around)
            self._nests[block] = None
            if around and is_static and isinstance(top.parent_op(), FuncOp):
                from xdsl_ext.analysis.polyhedral.indexing import Indexing  # It loads isl.

                self._nests[block] = self._indexings.setdefault(top, Indexing(top))
        return self._nests[block]


def _counters(op: Operation) -> Sequence[SSAValue]:
    arguments = op.regions[0].block.args
    return arguments[:1] if isinstance(op, affine.ForOp) else arguments


def _inputs(op: Operation) -> Sequence[SSAValue]:
    """Those of its bounds or its condition."""
    carried = len(op.inits) if isinstance(op, affine.ForOp) else 0
    return op.operands[: len(op.operands) - carried]
