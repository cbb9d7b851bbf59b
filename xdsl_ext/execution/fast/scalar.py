"""Less work for each iteration of a loop that runs in order."""

from collections.abc import Sequence
from dataclasses import replace
from operator import index
from typing import Any, TypeGuard, cast

from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Block, Operation, SSAValue, Use
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineConstantExpr, AffineExpr

from xdsl_ext.calling.dtypes import wrap_index
from xdsl_ext.execution.core.accesses import ACCESSES, Access
from xdsl_ext.execution.core.indices import IndexExpr
from xdsl_ext.execution.core.liveness import is_tensor, is_writeable
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.staging import Rule, Stager, tupled
from xdsl_ext.execution.core.steps import Staged, Steps, after, nothing


class ScalarStager(Stager):
    """Folds constant offsets into accesses, and a loop's terminator into its body."""

    def rule_for(self, op: Operation) -> Rule:
        if op.name in ACCESSES:
            return _insert if op.name == "tensor.insert" else _load_or_store
        return (lambda *_: nothing) if is_shift(op, self) else super().rule_for(op)

    def loop_body(self, block: Block, carried: Sequence[SSAValue]) -> Steps:
        *ops, end = block.ops
        dead = self.releases(block)
        moves = [*zip(reversed(carried), reversed(end.operands))]
        if len(moves) == 1 and ops and self._is_only_yielded(ops[-1], end):
            last, moves = ops.pop(), []
            steps = self.steps(ops, dead)
            steps.add(self.op(last), self.slot(carried[0]), last)
            dead[end] = [*dead.get(last, ()), *dead.get(end, ())]
            dead[end] = [value for value in dead[end] if value not in last.results]
        else:
            steps = self.steps(ops, dead)
        values = [self.copy_if_live(end, value) for _, value in moves]
        slots = [self.slot(target) for target, _ in moves]
        if any(value in carried and value is not target for target, value in moves):
            at_once = tupled(values)
            steps.add(lambda frame: frame.update(zip(slots, at_once(frame))), source=end)
        else:
            for value, slot in zip(values, slots):
                steps.add(value, slot, end)
        steps.release(self.slot(value) for value in dead.get(end, ()) if value not in carried)
        return steps

    @staticmethod
    def _is_only_yielded(op: Operation, end: Operation) -> bool:
        """Whether `op` gives just what `end` yields, as a number or a tensor that needs no copy."""
        if op.regions or len(op.results) > 1 or op.results != tuple(end.operands):
            return False
        return not is_tensor(op.results[0]) or op.name in ("tensor.insert", "tensor.insert_slice")


def _load_or_store(op: Operation, stager: Stager) -> Staged:
    access = with_shifts(op, stager)
    return access.watched(_stage(access, stager), stager)


def _insert(op: tensor.InsertOp, stager: Stager) -> Staged:
    access = with_shifts(op, stager)
    if is_writeable(op.dest) and stager.liveness.may_overwrite(op, op.dest):
        return _stage(access, stager)
    store = _stage(replace(access, array=op.result), stager)
    return after(stager.slot(op.result), stager.copy_if_live(op, op.dest), store)


def _stage(access: Access, stager: Stager) -> Staged:
    """The common ranks are written out, on Python's integers, and leave upper bounds to NumPy."""
    array, any_rank = stager.slot(access.array), access.stage(stager)
    value = None if access.stored is None else stager.slot(access.stored)
    parts = [_split(subscript) for subscript in access.subscripts]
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
    run = (rank_1, rank_2, rank_3)[len(parts) - 1]
    for base, _ in parts:
        if base.value is None:
            run = after(stager.slot(base), base.stage(stager), run)
    return run


def with_shifts(op: Operation, stager: Stager) -> Access:
    """An access, with each operand that `is_shift` replaced by the sum that it stands for."""
    access = Access.of(op)
    subscripts = [
        _shift(s.value.owner) if s.value and is_shift(s.value.owner, stager) else s
        for s in access.subscripts
    ]
    return replace(access, subscripts=tuple(subscripts))


def is_shift(op: Operation | Block, stager: Stager) -> TypeGuard[Operation]:
    """Whether this only adds a constant for accesses beside it, which can do so themselves."""
    return (
        isinstance(op, arith.AddiOp | arith.SubiOp)
        and op is not (scope := stager.liveness.scope)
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


def _shift(op: Operation) -> IndexExpr:
    base, amount = op.operands
    offset = cast(int, _constant(amount)) * (-1 if op.name == "arith.subi" else 1)
    return IndexExpr(AffineExpr.dimension(0) + wrap_index(offset), (base,))


def _split(subscript: IndexExpr) -> tuple[IndexExpr, int]:
    """A subscript without the constant that it adds last, and that constant."""
    match subscript.expr:
        case AffineBinaryOpExpr(AffineBinaryOpKind.Add, base, AffineConstantExpr(offset)):
            return subscript.part(base), offset
        case _:
            return subscript, 0
