"""The index arithmetic of `affine`. It wraps at 64 bits, and divides rounding down."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from xdsl.dialects import affine
from xdsl.ir import SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

from xdsl_ext.dialects.affine.indexing import DelinearizeIndexOp, LinearizeIndexOp
from xdsl_ext.native.builder import Value
from xdsl_ext.native.emitter.arithmetic import ceiling_divide, floor_divide
from xdsl_ext.native.emitter.core import Emitter, rule

OPERATIONS: dict[str, Callable[[Value, Value], Value]] = {
    "add": operator.add,
    "mul": operator.mul,
    "floordiv": floor_divide,
    "ceildiv": ceiling_divide,
    "mod": lambda a, b: a - floor_divide(a, b) * b,
    "min": Value.min,
    "max": Value.max,
}


def apply_map(e: Emitter, map: AffineMap, operands: Sequence[SSAValue]) -> list[Value]:
    values = e.scalars(operands)

    def evaluate(expr: AffineExpr) -> Value:
        if isinstance(expr, AffineConstantExpr):
            return e.b.index(expr.value)
        if isinstance(expr, AffineDimExpr | AffineSymExpr):
            return values[expr.position + map.num_dims * isinstance(expr, AffineSymExpr)]
        assert isinstance(expr, AffineBinaryOpExpr)
        left, right, kind = evaluate(expr.lhs), evaluate(expr.rhs), expr.kind.name.lower()
        if kind not in ("add", "mul"):
            # MLIR leaves a negative divisor undefined, and the proofs of bounds rule it out.
            e.require(_divisor(e, right) > 0, "divides by {}, which is not positive", right)
        return OPERATIONS[kind](left, right)

    return [evaluate(result) for result in map.results]


def _divisor(e: Emitter, value: Value) -> Value:
    e.require(value.ne(0), "divides by zero")
    return value


def extreme(kind: str, values: Iterable[Value]) -> Value:
    return reduce(OPERATIONS[kind], values)


@rule("affine.apply", "affine.max", "affine.min")
def apply(op: affine.ApplyOp | affine.MinOp, e: Emitter) -> Value:
    kind = "min" if isinstance(op, affine.MinOp) else "max"
    return extreme(kind, apply_map(e, op.map.data, op.operands))


@rule("affine.linearize_index")
def linearize(op: LinearizeIndexOp, e: Emitter) -> Value:
    total, *digits = e.scalars(op.multi_index)
    for digit, radix in zip(digits, _radices(op, e)):
        total = total * radix + digit
    return total


@rule("affine.delinearize_index")
def delinearize(op: DelinearizeIndexOp, e: Emitter) -> list[Value]:
    digits = [e.scalar(op.linear_index)]
    for radix in reversed(_radices(op, e)):
        quotient = floor_divide(digits[0], _divisor(e, radix))
        digits[:1] = quotient, digits[0] - quotient * radix
    return digits


def _radices(op: LinearizeIndexOp | DelinearizeIndexOp, e: Emitter) -> list[Value]:
    """The basis without its outermost entry, which is optional and only a promise."""
    return e.scalars(op.basis[len(op.basis) - len(op.multi_index) + 1 :])
