"""One view of the counted loops that carry values: `scf.for`, `scf.forall` and `affine.for`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from xdsl_ext.analysis.indices import Range, range_of
from xdsl_ext.dialects.interfaces import LoopLike, lookup


@dataclass(frozen=True)
class Loop:
    """A loop whose body takes its induction variables, then one value for each result."""

    op: Operation

    @staticmethod
    def of(op: Operation | Block) -> Loop | None:
        if isinstance(op, Operation) and (loop := lookup(op, LoopLike)) and loop.has_iter_args:
            return None if loop.bounds(op) is None else Loop(op)
        return None

    @property
    def body(self) -> Block:
        return self.op.regions[0].block

    @property
    def terminator(self) -> Operation:
        assert self.body.last_op is not None
        return self.body.last_op

    @property
    def variables(self) -> Sequence[BlockArgument]:
        return self.body.args[: len(self.body.args) - len(self.op.results)]

    @property
    def carried(self) -> Sequence[BlockArgument]:
        return self.body.args[len(self.variables) :]

    @property
    def first_init(self) -> int:
        """The position among the operands from which the carried values start."""
        return len(self.op.operands) - len(self.op.results)

    @property
    def inits(self) -> Sequence[SSAValue]:
        return self.op.operands[self.first_init :]

    @property
    def ranges(self) -> list[Range]:
        return [range for variable in self.variables if (range := range_of(variable))]
