"""One model of the ops that read or write a single element."""

from dataclasses import dataclass
from operator import index
from typing import Any, Self, cast

from xdsl.dialects import affine
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineConstantExpr

from xdsl_ext.execution.arrays import out_of_bounds
from xdsl_ext.execution.formulas import Formula
from xdsl_ext.execution.machine import Frame
from xdsl_ext.execution.ownership import MEMREFS
from xdsl_ext.execution.staging import Stager, together
from xdsl_ext.execution.steps import Staged, after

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
        array = stager.read(self.array)
        subscripts = together([subscript.stage(stager) for subscript in self.subscripts])

        def run(frame: Frame) -> tuple[int, ...]:
            position = subscripts(frame)
            for i, extent in zip(position, array(frame).shape):
                if not 0 <= i < extent:
                    raise out_of_bounds(array(frame), position)
            return position

        return run

    def stage(self, stager: Stager) -> Staged:
        """The load, or the store, which gives the array.

        Loops that run in order spend most of their time here. So the common ranks are written
        out, on Python's integers, and leave the upper bounds to NumPy.
        """
        array, position = stager.slot(self.array), self.stage_index(stager)
        value = None if self.stored is None else stager.slot(self.stored)

        def any_rank(frame: Frame) -> Any:
            if value is None:
                return frame[array][position(frame)]
            frame[array][position(frame)] = frame[value]
            return frame[array]

        parts = [_split(subscript) for subscript in self.subscripts]
        sums = [(stager.slot(base.value or base), offset) for base, offset in parts]
        (a, p), (b, q), (c, r), *_ = [*sums, *[(0, 0)] * 3]
        rank = len(parts)

        def rank_1(frame: Frame) -> Any:
            try:
                if (i := index(frame[a]) + p) >= 0:
                    if value is None:
                        return frame[array][i]
                    (target := frame[array])[i] = frame[value]
                    return target
            except IndexError:
                pass
            return any_rank(frame)

        def rank_2_or_3(frame: Frame) -> Any:
            i, j = index(frame[a]) + p, index(frame[b]) + q
            at = (i, j) if rank == 2 else (i, j, index(frame[c]) + r)
            try:
                if i >= 0 and j >= 0 and at[-1] >= 0:
                    if value is None:
                        return frame[array][at]
                    (target := frame[array])[at] = frame[value]
                    return target
            except IndexError:
                pass
            return any_rank(frame)

        if not 1 <= rank <= 3:
            return any_rank
        access = rank_1 if rank == 1 else rank_2_or_3
        for base, _ in parts:
            if base.value is None:
                access = after(stager.slot(base), base.stage(stager), access)
        return access


def _split(subscript: Formula) -> tuple[Formula, int]:
    """A subscript without the constant that it adds last, and that constant."""
    match subscript.expr:
        case AffineBinaryOpExpr(AffineBinaryOpKind.Add, base, AffineConstantExpr(offset)):
            return subscript.part(base), offset
        case _:
            return subscript, 0
