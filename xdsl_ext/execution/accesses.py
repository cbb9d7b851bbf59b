"""One model of the ops that read or write a single element."""

from dataclasses import dataclass
from typing import Self, cast

from xdsl.dialects import affine
from xdsl.ir import Operation, SSAValue

from xdsl_ext.execution.arrays import out_of_bounds
from xdsl_ext.execution.formulas import Formula
from xdsl_ext.execution.machine import Frame
from xdsl_ext.execution.ownership import MEMREFS
from xdsl_ext.execution.staging import Staged, Stager, together

LOADS = ("affine.load", "memref.load", "tensor.extract")
STORES = ("affine.store", "memref.store")
ACCESSES = frozenset({*LOADS, *STORES, "tensor.insert"})


@dataclass(frozen=True)
class Access:
    op: Operation
    array: SSAValue
    subscripts: tuple[Formula, ...]
    stored: SSAValue | None

    @classmethod
    def of(cls, op: Operation) -> Self:
        """For an op whose operands are the value that it stores, if any, an array and indices."""
        stores = not isinstance(op.operands[0].type, MEMREFS) and op.name != "tensor.extract"
        array, *indices = op.operands[stores:]
        if op.dialect_name() == "affine":
            subscripts = Formula.each(cast(affine.LoadOp, op).map.data, indices)
        else:
            subscripts = tuple(map(Formula.of, indices))
        return cls(op, array, subscripts, op.operands[0] if stores else None)

    def stage_index(self, stager: Stager) -> Staged:
        """The position of the element, checked against the bounds of the array."""
        slot = stager.slot(self.array)
        parts = [subscript.stage(stager) for subscript in self.subscripts]
        position = together(parts)

        def any_rank(frame: Frame) -> tuple[int, ...]:
            index = position(frame)
            for i, extent in zip(index, frame[slot].shape, strict=False):
                if not 0 <= i < extent:
                    raise out_of_bounds(frame[slot], index)
            return index

        if len(parts) != 2:
            return any_rank
        row, column = parts

        def matrix(frame: Frame) -> tuple[int, int]:
            i, j, shape = row(frame), column(frame), frame[slot].shape
            if 0 <= i < shape[0] and 0 <= j < shape[1]:
                return i, j
            raise out_of_bounds(frame[slot], (i, j))

        return matrix
