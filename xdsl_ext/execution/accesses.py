"""One model of the ops that read or write a single element."""

from dataclasses import dataclass, replace
from operator import index
from typing import Any, Self, TypeGuard, cast

from xdsl.dialects import affine, arith
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Block, Operation, SSAValue, Use
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineConstantExpr, AffineExpr

from xdsl_ext.calling.dtypes import MEMREFS, wrap_index
from xdsl_ext.execution.arrays import out_of_bounds
from xdsl_ext.execution.formulas import Formula
from xdsl_ext.execution.machine import Frame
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

    def with_shifts(self, stager: Stager) -> Self:
        """With each operand that `is_shift` replaced by the sum that it stands for."""
        subscripts = [
            _shift(s.value.owner) if s.value and is_shift(s.value.owner, stager) else s
            for s in self.subscripts
        ]
        return replace(self, subscripts=tuple(subscripts))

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

        def rank_1(frame: Frame) -> Any:
            try:
                if (i := index(frame[a]) + p) >= 0:
                    if value is None:
                        return frame[array][i]
                    (target := frame[array])[i] = frame[value]
                    return target
            except (IndexError, OverflowError):
                pass
            return any_rank(frame)

        def rank_2(frame: Frame) -> Any:
            try:
                if (i := index(frame[a]) + p) >= 0 and (j := index(frame[b]) + q) >= 0:
                    if value is None:
                        return frame[array][i, j]
                    (target := frame[array])[i, j] = frame[value]
                    return target
            except (IndexError, OverflowError):
                pass
            return any_rank(frame)

        def rank_3(frame: Frame) -> Any:
            i, j, k = index(frame[a]) + p, index(frame[b]) + q, index(frame[c]) + r
            try:
                if i >= 0 and j >= 0 and k >= 0:
                    if value is None:
                        return frame[array][i, j, k]
                    (target := frame[array])[i, j, k] = frame[value]
                    return target
            except (IndexError, OverflowError):
                pass
            return any_rank(frame)

        if not 1 <= len(parts) <= 3:
            return any_rank
        access = (rank_1, rank_2, rank_3)[len(parts) - 1]
        for base, _ in parts:
            if base.value is None:
                access = after(stager.slot(base), base.stage(stager), access)
        return access


def is_shift(op: Operation | Block, stager: Stager) -> TypeGuard[Operation]:
    """Whether this only adds a constant for accesses beside it, which can do so themselves."""
    return (
        isinstance(op, arith.AddiOp | arith.SubiOp)
        and op is not (scope := stager.ownership.scope)
        and scope.is_ancestor(op)
        and _constant(op.rhs) is not None
        and all(
            _is_subscript(use)
            and use.operation.dialect_name() != "affine"
            and use.operation.parent is op.parent
            for use in op.result.uses
        )
    )


def only_subscripts(value: SSAValue, stager: Stager) -> bool:
    """Whether nothing but accesses read an index, so that it may be a Python integer."""
    return all(_is_subscript(use) or is_shift(use.operation, stager) for use in value.uses)


def _is_subscript(use: Use) -> bool:
    return use.operation.name in ACCESSES and use.index > 0


def _constant(value: SSAValue) -> int | None:
    match value.owner:
        case arith.ConstantOp(value=IntegerAttr() as number):
            return number.value.data
        case _:
            return None


def _shift(op: Operation) -> Formula:
    base, amount = op.operands
    offset = cast(int, _constant(amount)) * (-1 if op.name == "arith.subi" else 1)
    return Formula(AffineExpr.dimension(0) + wrap_index(offset), (base,))


def _split(subscript: Formula) -> tuple[Formula, int]:
    """A subscript without the constant that it adds last, and that constant."""
    match subscript.expr:
        case AffineBinaryOpExpr(AffineBinaryOpKind.Add, base, AffineConstantExpr(offset)):
            return subscript.part(base), offset
        case _:
            return subscript, 0
