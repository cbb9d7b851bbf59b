"""isl's abstract syntax tree, in the terms of `affine.for` and `affine.if`.

The dimensions of an expression are the counters of the loops around it, the outermost first.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import islpy as isl
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineExpr

from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.polyhedral.expressions import number
from xdsl_ext.analysis.polyhedral.indexing import position_of
from xdsl_ext.analysis.polyhedral.scanning import Guard, Loop
from xdsl_ext.analysis.polyhedral.scop import Statement
from xdsl_ext.analysis.polyhedral.sets import CONTEXT, Unsupported, budgeted
from xdsl_ext.dialects.transform.times import Mark

CONTEXT.set_ast_build_scale_strides(0)

# islpy's stubs lack the members that end in an underscore.
_Op: Any = isl.ast_expr_op_type
_NodeType: Any = isl.ast_node_type
_BINARY = {
    _Op.add: AffineBinaryOpKind.Add,
    _Op.mul: AffineBinaryOpKind.Mul,
    _Op.div: AffineBinaryOpKind.FloorDiv,
    _Op.fdiv_q: AffineBinaryOpKind.FloorDiv,
    _Op.pdiv_q: AffineBinaryOpKind.FloorDiv,
    _Op.pdiv_r: AffineBinaryOpKind.Mod,
    _Op.zdiv_r: AffineBinaryOpKind.Mod,
}
_NOT_AFFINE = "the new loops would have a bound that is not affine"


@dataclass(frozen=True)
class Role:
    """What a loop stands for."""

    depth: int
    """The position of its counter in a time."""
    mark: Mark | None
    is_kernel: bool
    """Whether each of its iterations is a full tile."""
    counter: Sequence[Index]
    """In the terms of each of its statements."""


@dataclass(frozen=True)
class For:
    loop: Loop
    role: Role
    body: Sequence[Node]


@dataclass(frozen=True)
class If:
    guard: Guard
    then: Sequence[Node]
    otherwise: Sequence[Node]


@dataclass(frozen=True)
class Instance:
    statement: Statement
    counters: Sequence[AffineExpr]


Node: TypeAlias = For | If | Instance


def generate(
    schedule: isl.Schedule,
    context: isl.Set,
    statements: Mapping[str, Statement],
    roles: Sequence[Role],
) -> list[Node]:
    """Above each band of the schedule stands a mark with the number of its role."""
    tree = isl.AstBuild.from_context(context).node_from_schedule(schedule)
    return list(_Scope(statements, roles).nodes(tree))


@dataclass(frozen=True)
class _Scope:
    statements: Mapping[str, Statement]
    roles: Sequence[Role]
    role: Role | None = None
    """That of the nearest mark. Where strides differ, isl makes two nested loops of one band."""
    values: Mapping[str, AffineExpr] = field(default_factory=dict[str, AffineExpr])
    """By isl's name for the counter."""
    depth: int = 0

    def nodes(self, node: isl.AstNode) -> Iterator[Node]:
        match node.get_type():
            case _NodeType.block:
                children = node.block_get_children()
                for child in budgeted(map(children.get_at, range(children.n_ast_node()))):
                    yield from self.nodes(child)
            case _NodeType.mark:
                role = self.roles[int(node.mark_get_id().get_name())]
                yield from replace(self, role=role).nodes(node.mark_get_node())
            case _NodeType.for_:
                yield from self._loop(node)
            case _NodeType.if_:
                otherwise = [*self.nodes(node.if_get_else_node())] if node.if_has_else() else []
                then = [*self.nodes(node.if_get_then_node())]
                yield from self._branch(node.if_get_cond(), then, otherwise)
            case _:
                name, *point = _arguments(node.user_get_expr())
                statement = self.statements[name.get_id().get_name()]
                yield Instance(statement, [*map(self._value, point[-len(statement.loops) :])])

    def _loop(self, node: isl.AstNode) -> Iterator[Node]:
        name, first = node.for_get_iterator().get_id().get_name(), node.for_get_init()
        if node.for_is_degenerate():
            inside = replace(self, values={**self.values, name: self._value(first)})
            yield from inside.nodes(node.for_get_body())
            return
        kind, (_, last) = _kind(node.for_get_cond()), _arguments(node.for_get_cond())
        if kind not in (_Op.le, _Op.lt):
            raise Unsupported(_NOT_AFFINE)
        upper = tuple(bound + int(kind == _Op.le) for bound in self._choices(last, _Op.min))
        step = number(node.for_get_inc().get_val())
        values = {**self.values, name: AffineExpr.dimension(self.depth)}
        body = replace(self, values=values, depth=self.depth + 1).nodes(node.for_get_body())
        assert self.role is not None
        yield For(Loop((self._choices(first, _Op.max),), (upper,), step), self.role, [*body])

    def _choices(self, expr: isl.AstExpr, kind: int) -> tuple[AffineExpr, ...]:
        if _kind(expr) != kind:
            return (self._value(expr),)
        return tuple(choice for each in _arguments(expr) for choice in self._choices(each, kind))

    def _branch(
        self, condition: isl.AstExpr, then: Sequence[Node], otherwise: Sequence[Node]
    ) -> Sequence[Node]:
        """An `affine.if` has no "or". isl's own option to do without it loses iterations."""
        if _kind(condition) in (_Op.or_, _Op.or_else):
            first, second = _arguments(condition)
            return self._branch(first, then, self._branch(second, then, otherwise))
        if _has_or(condition):
            first, second = _arguments(condition)
            return self._branch(first, self._branch(second, then, otherwise), otherwise)
        return [If(self._guard(condition), then, otherwise)]

    def _guard(self, condition: isl.AstExpr) -> Guard:
        kind = _kind(condition)
        if kind in (_Op.and_, _Op.and_then):
            a, b = map(self._guard, _arguments(condition))
            return Guard(a.nonnegative + b.nonnegative, a.zero + b.zero)
        if kind is None:
            return Guard((self._value(condition) - 1,), ())
        if kind not in (_Op.eq, _Op.ge, _Op.gt, _Op.le, _Op.lt):
            raise Unsupported(_NOT_AFFINE)
        lhs, rhs = map(self._value, _arguments(condition))
        excess = rhs - lhs if kind in (_Op.le, _Op.lt) else lhs - rhs
        if kind == _Op.eq:
            return Guard((), (excess,))
        return Guard((excess - int(kind in (_Op.gt, _Op.lt)),), ())

    def _value(self, expr: isl.AstExpr) -> AffineExpr:
        if expr.get_type() == isl.ast_expr_type.int:
            return AffineExpr.constant(number(expr.get_val()))
        if (kind := _kind(expr)) is None:
            name = expr.get_id().get_name()
            return self.values.get(name) or AffineExpr.symbol(position_of(name))
        operands = [*map(self._value, _arguments(expr))]
        if kind in _BINARY:
            return AffineBinaryOpExpr(_BINARY[kind], *operands)
        if kind not in (_Op.minus, _Op.sub):
            raise Unsupported(_NOT_AFFINE)
        return -operands[0] if kind == _Op.minus else operands[0] - operands[1]


def _kind(expr: isl.AstExpr) -> int | None:
    return expr.get_op_type() if expr.get_type() == isl.ast_expr_type.op else None


def _has_or(expr: isl.AstExpr) -> bool:
    if _kind(expr) in (_Op.and_, _Op.and_then):
        return any(map(_has_or, _arguments(expr)))
    return _kind(expr) in (_Op.or_, _Op.or_else)


def _arguments(expr: isl.AstExpr) -> list[isl.AstExpr]:
    return [*map(expr.get_op_arg, range(expr.get_op_n_arg()))]
