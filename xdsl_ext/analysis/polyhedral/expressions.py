"""From isl's functions to affine expressions, whose symbols are numbered like the parameters."""

from collections.abc import Iterator
from functools import reduce
from operator import add

import islpy as isl
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineExpr

from xdsl_ext.analysis.polyhedral.indexing import SYMBOL, position_of
from xdsl_ext.analysis.polyhedral.sets import IN, PARAM, parameters

_DIV = isl.dim_type.div


def expression(function: isl.Aff) -> AffineExpr:
    """The function, rounded down."""
    divisor = function.get_denominator_val()
    whole = _whole(function.scale_val(divisor))
    return whole if divisor.is_one() else _divide(AffineBinaryOpKind.FloorDiv, whole, divisor)


def is_symbolic(function: isl.Aff) -> bool:
    """Whether it depends on symbols alone."""
    return not function.involves_dims(IN, 0, function.dim(IN)) and all(
        name.startswith(SYMBOL) for name in parameters(function)
    )


def _whole(function: isl.Aff) -> AffineExpr:
    """isl has no remainder, so take `x - 4 * floor(x / 4)` for one where that is shorter."""
    for position in reversed(range(function.dim(_DIV))):
        quotient = function.get_div(position)
        divisor = quotient.get_denominator_val()
        times = function.get_coefficient_val(_DIV, position).div(divisor)
        if times.is_int() and not times.is_zero():
            dividend = quotient.scale_val(divisor)
            rest = function.set_coefficient_val(_DIV, position, 0).add(dividend.scale_val(times))
            if len(list(_terms(rest))) + 1 < len(list(_terms(function))):
                remainder = _divide(AffineBinaryOpKind.Mod, _whole(dividend), divisor)
                return remainder * -times.to_python() + _whole(rest)
    terms = (
        _atom(function, kind, position) * factor for kind, position, factor in _terms(function)
    )
    return reduce(add, terms, AffineExpr.constant(0)) + function.get_constant_val().to_python()


def _terms(function: isl.Aff) -> Iterator[tuple[isl.dim_type, int, int]]:
    for kind in (IN, PARAM, _DIV):
        for position in range(function.dim(kind)):
            if factor := function.get_coefficient_val(kind, position).to_python():
                yield kind, position, factor


def _atom(function: isl.Aff, kind: isl.dim_type, position: int) -> AffineExpr:
    if kind == _DIV:
        return expression(function.get_div(position))
    if kind == IN:
        return AffineExpr.dimension(position)
    return AffineExpr.symbol(position_of(function.get_dim_name(PARAM, position)))


def _divide(kind: AffineBinaryOpKind, dividend: AffineExpr, divisor: isl.Val) -> AffineExpr:
    return AffineBinaryOpExpr(kind, dividend, AffineExpr.constant(divisor.to_python()))
