"""Affine expressions as MLIR has them.

xDSL raises `NotImplementedError` on a product, quotient or remainder whose right side is a symbol,
and its parser multiplies out sums, so that MLIR takes the printed map for another than was read.
The operators and the parsers here close these gaps.
"""

# pyright: reportPrivateUsage=false

from collections.abc import Callable
from typing import TypeAlias

from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineConstraintExpr,
    AffineConstraintKind,
    AffineExpr,
)
from xdsl.parser.affine_parser import AffineParser
from xdsl.utils.exceptions import ParseError
from xdsl.utils.mlir_lexer import MLIRToken

MAX_DEPTH = 300
"""Of operators, each applied to the result of another. xDSL prints and compares by recursion."""

Leaf: TypeAlias = Callable[[], AffineExpr | None]
"""Parses a dimension or a symbol, if one is next."""


_OPERATORS: dict[AffineBinaryOpKind, Callable[[AffineExpr, AffineExpr | int], AffineExpr]] = {
    AffineBinaryOpKind.Mul: AffineExpr.__mul__,
    AffineBinaryOpKind.Mod: AffineExpr.__mod__,
    AffineBinaryOpKind.FloorDiv: AffineExpr.__floordiv__,
    AffineBinaryOpKind.CeilDiv: AffineExpr.ceil_div,
}
"""xDSL's own."""
_KINDS = {kind.get_token(): kind for kind in _OPERATORS}

_create_binop_expr = AffineParser._create_binop_expr


def _allowing_symbols(kind: AffineBinaryOpKind) -> Callable[..., AffineExpr]:
    """The operator that builds a node where xDSL's can neither simplify nor fold."""
    simplifying = _OPERATORS[kind]

    def operator(lhs: AffineExpr, rhs: AffineExpr | int) -> AffineExpr:
        try:
            return simplifying(lhs, rhs)
        except (NotImplementedError, ZeroDivisionError):
            rhs = AffineExpr.constant(rhs) if isinstance(rhs, int) else rhs
            return AffineBinaryOpExpr(kind, lhs, rhs)

    return operator


SEMI_AFFINE_OPERATORS = {
    operator.__name__: _allowing_symbols(kind) for kind, operator in _OPERATORS.items()
}


def create_pure_binop(
    self: AffineParser, lhs: AffineExpr, rhs: AffineExpr, binop: MLIRToken
) -> AffineExpr:
    """Parse with xDSL's own operators, which raise on what is not affine."""
    if kind := _KINDS.get(binop.text):
        return _OPERATORS[kind](lhs, rhs)
    return _create_binop_expr(self, lhs, rhs, binop)


def scaled(expr: AffineExpr, factor: int) -> AffineExpr:
    """`expr * factor`, with sums left whole."""
    match expr:
        case AffineBinaryOpExpr(AffineBinaryOpKind.Mul, inner, AffineConstantExpr(value)):
            return scaled(inner, value * factor)
        case AffineBinaryOpExpr(AffineBinaryOpKind.Add) if factor != 1:
            return AffineBinaryOpExpr(AffineBinaryOpKind.Mul, expr, AffineExpr.constant(factor))
        case _:
            return expr * factor


class SemiAffineParser(AffineParser):
    """Also reads products, quotients and remainders by symbols."""

    def _create_binop_expr(self, lhs: AffineExpr, rhs: AffineExpr, binop: MLIRToken) -> AffineExpr:
        if binop.text == "*" and lhs.used_dims() and rhs.used_dims():
            culprit = "at least one of the multiply operands"
        elif binop.text in ("mod", "floordiv", "ceildiv") and rhs.used_dims():
            culprit = f"right operand of {binop.text}"
        else:
            return _create_binop_expr(self, lhs, rhs, binop)
        message = f"non-affine expression: {culprit} has to be either a constant or symbolic"
        raise ParseError(binop.span, message)


class ExactAffineParser(SemiAffineParser):
    """Simplifies only in ways that MLIR's parser does too."""

    def parse_expression(self, leaf: Leaf) -> AffineExpr:
        return self._parse_affine_expr(leaf)

    def _parse_affine_expr(self, parse_optional_bare_id: Leaf) -> AffineExpr:
        start = self.pos
        level = [expr := super()._parse_affine_expr(parse_optional_bare_id)]
        for _ in range(MAX_DEPTH + 1):
            nodes = [each for each in level if isinstance(each, AffineBinaryOpExpr)]
            if not (level := [side for node in nodes for side in (node.lhs, node.rhs)]):
                return expr
        reason = f"has more than the limit of {MAX_DEPTH} terms or nested operators"
        self.raise_error(f"the affine expression {reason}; split it into several", start)

    def _parse_primary(self, parse_optional_bare_id: Leaf) -> AffineExpr:
        if self.parse_optional_punctuation("-"):
            return scaled(self._parse_primary(parse_optional_bare_id), -1)
        return super()._parse_primary(parse_optional_bare_id)

    def _create_binop_expr(self, lhs: AffineExpr, rhs: AffineExpr, binop: MLIRToken) -> AffineExpr:
        """A constant that is folded wraps, as an index does."""
        match expr := self._combine(lhs, rhs, binop):
            case AffineConstantExpr(value):
                return AffineExpr.constant((value + 2**63) % 2**64 - 2**63)
            case _:
                return expr

    def _combine(self, lhs: AffineExpr, rhs: AffineExpr, binop: MLIRToken) -> AffineExpr:
        match binop.text, lhs, rhs:
            case "-", _, _:
                return lhs + scaled(rhs, -1)
            case ("*", AffineConstantExpr(factor), expr) | ("*", expr, AffineConstantExpr(factor)):
                return scaled(expr, factor)
            case _:
                return super()._create_binop_expr(lhs, rhs, binop)

    def _parse_affine_constraint(self, parse_optional_bare_id: Leaf) -> AffineConstraintExpr:
        """Gives `expression >= 0` or `expression == 0`."""
        lhs = self._parse_affine_expr(parse_optional_bare_id)
        relation = self.parse_optional_punctuation(">") or self.parse_optional_punctuation("<")
        relation = relation or self.parse_punctuation("=", " in an affine constraint")
        self.parse_punctuation("=", " in an affine constraint")
        rhs = self._parse_affine_expr(parse_optional_bare_id)
        if relation == "<":
            lhs, rhs = rhs, lhs
        kind = AffineConstraintKind.eq if relation == "=" else AffineConstraintKind.ge
        return AffineConstraintExpr(kind, lhs + scaled(rhs, -1), AffineExpr.constant(0))
