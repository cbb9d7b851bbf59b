"""The folders of the floating-point ops.

They compute in double precision and round once more, which for these ops gives the correctly
rounded `f16`, `bf16` or `f32`. A NaN, and a result of any other type but `f64`, is left to the run.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from math import copysign, fmod, inf, isfinite, isnan
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import Float8E8M0FNUType, bf16, f16, f32, f64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.dialects.folding import Folded, evaluate, folder, number_of, width_of

_EXACT_INTEGERS = 2**53


def _rounded(op: Operation, function: Callable[..., float | None]) -> Attribute | None:
    element: Any = get_element_type_or_self(op.result_types[0])

    def compute(*numbers: float) -> float | None:
        number = None if any(map(isnan, numbers)) else function(*numbers)
        return None if number is None else element.round(number)

    return evaluate(op, compute) if element in (f16, bf16, f32, f64) else None


def _ordered(number: float) -> tuple[float, float]:
    """A key by which the two zeros differ."""
    return number, copysign(1, number)


@dataclass(frozen=True)
class _Binary:
    compute: Callable[[float, float], float | None]
    identity: float | None = None
    """The right operand that gives the left one, be that a zero of either sign or a NaN."""
    commutes: bool = True
    idempotent: bool = False

    def __call__(self, op: Operation) -> Folded:
        left, right = op.operands
        if self.idempotent and left is right:
            return left
        for kept, other in ((left, right), (right, left))[: 1 + self.commutes]:
            number = number_of(other)
            if None not in (number, self.identity) and repr(number) == repr(self.identity):
                return kept
        return _rounded(op, self.compute)


def _of_distinct(choose: Callable[[float, float], float]) -> Callable[..., float | None]:
    """`maxnumf` and `minnumf` may give either of two zeros."""
    return lambda a, b: None if a == b == 0 else choose(a, b)


_BINARY: dict[type[Operation], _Binary] = {
    arith.AddfOp: _Binary(operator.add, -0.0),
    arith.SubfOp: _Binary(operator.sub, 0.0, commutes=False),
    arith.MulfOp: _Binary(operator.mul, 1.0),
    arith.DivfOp: _Binary(lambda a, b: a / b if b else a * copysign(inf, b), 1.0, commutes=False),
    arith.MaximumfOp: _Binary(lambda a, b: max(a, b, key=_ordered), -inf, idempotent=True),
    arith.MinimumfOp: _Binary(lambda a, b: min(a, b, key=_ordered), inf, idempotent=True),
    arith.MaxnumfOp: _Binary(_of_distinct(max), idempotent=True),
    arith.MinnumfOp: _Binary(_of_distinct(min), idempotent=True),
}

for _op_type, _binary in _BINARY.items():
    folder(_op_type)(_binary)


def fold_remainder(op: Operation) -> Folded:
    return _rounded(op, lambda a, b: fmod(a, b) if b and isfinite(a) else None)


def _undone(op: Operation, inverse: type[Operation]) -> SSAValue | None:
    inner = op.operands[0].owner
    if isinstance(inner, inverse) and inner.operand_types == op.result_types:
        return inner.operands[0]
    return None


@folder(arith.NegfOp)
def fold_negation(op: arith.NegfOp) -> Folded:
    return _undone(op, arith.NegfOp) or _rounded(op, lambda number: -number)


@folder(arith.CmpfOp)
def fold_comparison(op: arith.CmpfOp) -> Folded:
    predicate = arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data]

    def compare(a: float, b: float) -> bool:
        if predicate in ("true", "false"):
            return predicate == "true"
        if isnan(a) or isnan(b):
            return predicate.startswith("u")
        if predicate in ("ord", "uno"):
            return predicate == "ord"
        return getattr(operator, predicate[1:])(a, b)

    return evaluate(op, compare)


def is_lossless(op: object) -> bool:
    """Whether an op is an `arith.extf` that keeps every number. More bits may hold fewer."""
    if not isinstance(op, arith.ExtFOp):
        return False
    narrow, wide = map(get_element_type_or_self, (op.input.type, op.result.type))
    return width_of(wide) >= 16 and not (wide == f16 and isinstance(narrow, Float8E8M0FNUType))


@folder(arith.ExtFOp)
def fold_extension(op: arith.ExtFOp) -> Folded:
    return _rounded(op, float)


@folder(arith.TruncFOp)
def fold_truncation(op: arith.TruncFOp) -> Folded:
    if is_lossless(op.input.owner) and (original := _undone(op, arith.ExtFOp)):
        return original
    return None if "roundingmode" in op.properties else _rounded(op, float)


@folder(arith.SIToFPOp, arith.UIToFPOp)
def fold_from_integer(op: Operation) -> Folded:
    def convert(number: int) -> float | None:
        if isinstance(op, arith.UIToFPOp):
            number %= 1 << width_of(op.operand_types[0])
        return float(number) if abs(number) <= _EXACT_INTEGERS else None

    return _rounded(op, convert) if width_of(op.operand_types[0]) <= 64 else None


@folder(arith.FPToSIOp, arith.FPToUIOp)
def fold_to_integer(op: Operation) -> Folded:
    count = 1 << width_of(op.result_types[0])
    least = 0 if isinstance(op, arith.FPToUIOp) else -count // 2
    return evaluate(
        op, lambda x: int(x) if isfinite(x) and least <= int(x) < least + count else None
    )


@folder(arith.BitcastOp)
def fold_bitcast(op: arith.BitcastOp) -> Folded:
    return op.input if op.input.type == op.result.type else _undone(op, arith.BitcastOp)
