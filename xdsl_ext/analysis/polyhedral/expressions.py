"""From isl's functions to affine expressions, whose symbols are numbered like the parameters."""

import islpy as isl
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineExpr

from xdsl_ext.analysis.indices.bounds import INDEX
from xdsl_ext.analysis.polyhedral.indexing import SYMBOL, position_of
from xdsl_ext.analysis.polyhedral.sets import (
    CONTEXT,
    IN,
    PARAM,
    SET,
    Unsupported,
    only_piece,
    parameters,
    to_int,
)

_DIV = isl.dim_type.div
_TOO_WIDE = "a bound or a subscript would not fit in 64 bits"
_LARGEST = 2**63 - 2
"""This leaves room to make an upper bound exclusive."""


def expression(function: isl.Aff) -> AffineExpr:
    """The function, rounded down."""
    divisor = function.get_denominator_val()
    function = function.scale_val(divisor)
    total = AffineExpr.constant(number(function.get_constant_val()))
    for kind in (IN, PARAM, _DIV):
        for position in range(function.dim(kind)):
            if factor := number(function.get_coefficient_val(kind, position)):
                total += _atom(function, kind, position) * factor
    if divisor.is_one():
        return total
    by = AffineExpr.constant(number(divisor))
    return AffineBinaryOpExpr(AffineBinaryOpKind.FloorDiv, total, by)


def divisions(function: isl.Aff) -> int:
    """How many divisions its expression has, not counting those inside others."""
    factors = (function.get_coefficient_val(_DIV, at) for at in range(function.dim(_DIV)))
    return sum(not factor.is_zero() for factor in factors)


def is_symbolic(function: isl.Aff) -> bool:
    """Whether it depends on symbols alone."""
    return not function.involves_dims(IN, 0, function.dim(IN)) and all(
        name.startswith(SYMBOL) for name in parameters(function)
    )


def bounding_box(points: isl.Set) -> list[tuple[AffineExpr, AffineExpr]] | None:
    """The least and the greatest value of each dimension, if each is one expression in symbols."""
    dims = range(points.dim(SET))
    ends = [(only_piece(points.dim_min(dim)), only_piece(points.dim_max(dim))) for dim in dims]
    box = [(expression(a), expression(b)) for a, b in ends if a is not None and b is not None]
    return box if len(box) == len(ends) else None


def check_fits(times: isl.Set) -> None:
    """Raise `Unsupported` unless a loop can count through the last dimension, for any symbols."""
    least, greatest = (isl.Val(str(end), CONTEXT) for end in INDEX)
    for dim in range(times.dim(PARAM)):
        times = times.lower_bound_val(PARAM, dim, least).upper_bound_val(PARAM, dim, greatest)
    dim = times.dim(SET) - 1
    if times.dim_min_val(dim).lt(least) or times.dim_max_val(dim).ge(greatest):
        raise Unsupported(_TOO_WIDE)


def number(value: isl.Val) -> int:
    if abs(number := to_int(value)) > _LARGEST:
        raise Unsupported(_TOO_WIDE)
    return number


def _atom(function: isl.Aff, kind: isl.dim_type, position: int) -> AffineExpr:
    if kind == _DIV:
        return expression(function.get_div(position))
    if kind == IN:
        return AffineExpr.dimension(position)
    return AffineExpr.symbol(position_of(function.get_dim_name(PARAM, position)))
