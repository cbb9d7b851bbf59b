"""The folders of the integer ops. They wrap at the type's width, and leave what is undefined."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from xdsl_ext.dialects.folding import (
    Folded,
    constant_like,
    evaluate,
    folder,
    integer_of,
    width_of,
    wrap,
)


@dataclass(frozen=True)
class Binary:
    """The folder of an op on two integers, from what it computes and the laws that it obeys."""

    compute: Callable[[int, int], int]
    unsigned: bool = False
    commutes: bool = False
    identity: int | None = None
    """The right operand that gives the left one."""
    absorbing: int | None = None
    """The right operand that gives itself."""
    idempotent: bool = False
    inverse: type[Operation] | None = None
    """The op that this one undoes, given the same right operand."""
    defined: Callable[[int, int, int], bool] = lambda a, b, width: True

    def __call__(self, op: Operation) -> Folded:
        width = width_of(op.result_types[0])

        def compute(a: int, b: int) -> int | None:
            if self.unsigned:
                a, b = a % (1 << width), b % (1 << width)
            return self.compute(a, b) if self.defined(a, b, width) else None

        if (constant := evaluate(op, compute)) is not None:
            return constant
        if op.operands[0] is op.operands[1]:
            if self.idempotent:
                return op.operands[0]
            if self.compute in (operator.sub, operator.xor):
                return constant_like(op.result_types[0], [0])
        for left, right in self._orders(op):
            number = integer_of(right)
            if self.identity is not None and number == wrap(self.identity, width):
                return left
            if self.absorbing is not None and number == wrap(self.absorbing, width):
                return right
            if self.inverse and isinstance(inner := left.owner, self.inverse):
                for kept, undone in BINARY[self.inverse]._orders(inner):
                    if undone is right:
                        return kept
        return None

    def _orders(self, op: Operation) -> list[tuple[SSAValue, SSAValue]]:
        left, right = op.operands
        return [(left, right), (right, left)] if self.commutes else [(left, right)]


def _truncating_divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _ceiling_divide(a: int, b: int) -> int:
    return -(-a // b)


def _division(compute: Callable[[int, int], int], **laws: Any) -> Binary:
    return Binary(compute, defined=lambda a, b, w: b != 0 and (a, b) != (-1 << w >> 1, -1), **laws)


def _extreme(compute: Callable[[int, int], int], **laws: Any) -> Binary:
    return Binary(compute, commutes=True, idempotent=True, **laws)


def _shift(compute: Callable[[int, int], int], **laws: Any) -> Binary:
    return Binary(compute, identity=0, defined=lambda a, b, width: 0 <= b < width, **laws)


BINARY: dict[type[Operation], Binary] = {
    arith.AddiOp: Binary(operator.add, commutes=True, identity=0, inverse=arith.SubiOp),
    arith.SubiOp: Binary(operator.sub, identity=0, inverse=arith.AddiOp),
    arith.MuliOp: Binary(operator.mul, commutes=True, identity=1, absorbing=0),
    arith.AndIOp: Binary(operator.and_, commutes=True, identity=-1, absorbing=0, idempotent=True),
    arith.OrIOp: Binary(operator.or_, commutes=True, identity=0, absorbing=-1, idempotent=True),
    arith.XOrIOp: Binary(operator.xor, commutes=True, identity=0, inverse=arith.XOrIOp),
    arith.MinSIOp: _extreme(min),
    arith.MaxSIOp: _extreme(max),
    arith.MinUIOp: _extreme(min, unsigned=True, identity=-1, absorbing=0),
    arith.MaxUIOp: _extreme(max, unsigned=True, identity=0, absorbing=-1),
    arith.DivSIOp: _division(_truncating_divide, identity=1),
    arith.DivUIOp: _division(operator.floordiv, unsigned=True, identity=1),
    arith.FloorDivSIOp: _division(operator.floordiv, identity=1),
    arith.CeilDivSIOp: _division(_ceiling_divide, identity=1),
    arith.CeilDivUIOp: _division(_ceiling_divide, unsigned=True, identity=1),
    arith.RemSIOp: _division(lambda a, b: a - b * _truncating_divide(a, b)),
    arith.RemUIOp: _division(operator.mod, unsigned=True),
    arith.ShLIOp: _shift(operator.lshift),
    arith.ShRSIOp: _shift(operator.rshift),
    arith.ShRUIOp: _shift(operator.rshift, unsigned=True),
}

for _op_type, _binary in BINARY.items():
    folder(_op_type)(_binary)


def fold_comparison(op: Operation, predicate: str) -> Folded:
    """Fold a comparison by a predicate of `arith.cmpi`, such as "slt"."""
    compare, width = getattr(operator, predicate[-2:]), width_of(op.operand_types[0])
    if op.operands[0] is op.operands[1]:
        return constant_like(op.result_types[0], [compare(0, 0)])
    if predicate.startswith("u"):
        return evaluate(op, lambda a, b: compare(a % (1 << width), b % (1 << width)))
    return evaluate(op, compare)


@folder(arith.CmpiOp)
def fold_cmpi(op: arith.CmpiOp) -> Folded:
    return fold_comparison(op, arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data])


@folder(arith.SelectOp)
def fold_select(op: arith.SelectOp) -> Folded:
    if (condition := integer_of(op.cond)) is not None:
        return op.lhs if condition else op.rhs
    if op.cond.type == op.result.type and (integer_of(op.lhs), integer_of(op.rhs)) == (-1, 0):
        return op.cond
    return op.lhs if op.lhs is op.rhs else None


def _widened(op: Operation, *extensions: type[Operation]) -> SSAValue | None:
    """The value that one of these ops widened, if `op` casts it back to its type."""
    inner = op.operands[0].owner
    if isinstance(inner, extensions) and inner.operand_types == op.result_types:
        keeps_bits = width_of(inner.result_types[0]) >= width_of(op.result_types[0])
        return inner.operands[0] if keeps_bits else None
    return None


@folder(arith.ExtSIOp, arith.IndexCastOp)
def fold_signed_cast(op: Operation) -> Folded:
    return _widened(op, type(op)) or evaluate(op, int)


@folder(arith.ExtUIOp)
def fold_unsigned_cast(op: Operation) -> Folded:
    width = width_of(op.operand_types[0])
    return _widened(op, type(op)) or evaluate(op, lambda a: a % (1 << width))


@folder(arith.TruncIOp)
def fold_truncation(op: arith.TruncIOp) -> Folded:
    return _widened(op, arith.ExtSIOp, arith.ExtUIOp) or evaluate(op, int)
