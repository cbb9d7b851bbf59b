"""One model of the ops that read or write a single element."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self, cast

from xdsl.dialects import affine
from xdsl.ir import Operation, SSAValue

from xdsl_ext.calling.dtypes import MEMREFS
from xdsl_ext.execution.core.arrays import out_of_bounds
from xdsl_ext.execution.core.indices import IndexExpr
from xdsl_ext.execution.core.liveness import is_tensor
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.staging import Stager, tupled
from xdsl_ext.execution.core.steps import Staged

LOADS = ("affine.load", "memref.load", "tensor.extract")
STORES = ("affine.store", "memref.store")
ACCESSES = frozenset({*LOADS, *STORES, "tensor.insert"})


@dataclass(frozen=True)
class Access:
    op: Operation
    array: SSAValue
    subscripts: tuple[IndexExpr, ...]
    stored: SSAValue | None

    @classmethod
    def of(cls, op: Operation) -> Self:
        """For an op whose operands are the value that it stores, if any, an array and indices."""
        stores = not isinstance(op.operands[0].type, MEMREFS) and op.name != "tensor.extract"
        array, *indices = op.operands[stores:]
        if op.dialect_name() == "affine":
            subscripts = IndexExpr.each(cast(affine.LoadOp, op).map.data, indices)
        else:
            subscripts = tuple(map(IndexExpr.of, indices))
        return cls(op, array, subscripts, op.operands[0] if stores else None)

    def stage_index(self, stager: Stager) -> Staged:
        """The position of the element, checked against the bounds of the array."""
        array = stager.read(self.array)
        subscripts = tupled([subscript.stage(stager) for subscript in self.subscripts])

        def run(frame: Frame) -> tuple[int, ...]:
            position = subscripts(frame)
            for i, extent in zip(position, array(frame).shape):
                if not 0 <= i < extent:
                    raise out_of_bounds(array(frame), position)
            return position

        return run

    def stage(self, stager: Stager) -> Staged:
        """The load, or the store, which gives the array."""
        array, position = stager.slot(self.array), self.stage_index(stager)
        value = None if self.stored is None else stager.slot(self.stored)

        def run(frame: Frame) -> Any:
            if value is None:
                return frame[array][position(frame)]
            frame[array][position(frame)] = frame[value]
            return frame[array]

        return run

    def watched(self, run: Staged, stager: Stager) -> Staged:
        """`run`, which makes this access, as the race detector must see it."""
        if (races := stager.machine.races) is None:
            return run
        array, index = stager.read(self.array), self.stage_index(stager)
        note = races.write if self.stored else partial(races.read, tensor=is_tensor(self.array))

        def watched(frame: Frame) -> Any:
            if races.is_watching:
                note(self.op, array(frame), index(frame))
            return run(frame)

        return watched
