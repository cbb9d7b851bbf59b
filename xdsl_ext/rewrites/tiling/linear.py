"""Affine expressions that neither divide nor take a remainder."""

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
)


@dataclass(frozen=True)
class Linear:
    """An index that is a constant plus a multiple of each of some loops."""

    factors: Mapping[int, int]
    constant: int = 0


def as_linear(index: AffineExpr) -> Linear | None:
    """None if the index divides or takes a remainder."""
    match index:
        case AffineDimExpr(loop):
            return Linear({loop: 1})
        case AffineConstantExpr(constant):
            return Linear({}, constant)
        case AffineBinaryOpExpr(kind, lhs, rhs) if (a := as_linear(lhs)) and (b := as_linear(rhs)):
            if kind is AffineBinaryOpKind.Add:
                sums = {
                    d: a.factors.get(d, 0) + b.factors.get(d, 0) for d in {**a.factors, **b.factors}
                }
                return Linear({d: f for d, f in sums.items() if f}, a.constant + b.constant)
            if kind is AffineBinaryOpKind.Mul and not (a.factors and b.factors):
                factors, by = (a.factors, b.constant) if a.factors else (b.factors, a.constant)
                return Linear(
                    {d: f * by for d, f in factors.items() if by}, a.constant * b.constant
                )
            return None
        case _:
            return None
