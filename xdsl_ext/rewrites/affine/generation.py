"""Builds a fused nest. The bodies of the old nests are moved into it, never copied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import TypeAlias

from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineSetAttr, IndexType
from xdsl.ir import Block, Region, SSAValue
from xdsl.ir.affine import AffineConstraintExpr, AffineConstraintKind, AffineExpr, AffineSet
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Index, evaluate
from xdsl_ext.analysis.indices.algebra import Kind, combine
from xdsl_ext.analysis.polyhedral.accesses import AffineAccess
from xdsl_ext.analysis.polyhedral.scanning import Body, Bound, Guard, Loop, Step
from xdsl_ext.rewrites.affine.maps import (
    applied_map,
    can_rewrite,
    set_subscripts,
    subscripts,
    with_remainders,
)
from xdsl_ext.rewrites.affine.planning import Plan
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.noalias import mark_noalias

Values: TypeAlias = Sequence[SSAValue]


@dataclass(frozen=True)
class _Position:
    """A point in the new nest, and what is known there."""

    builder: IndexBuilder
    dims: tuple[Index, ...]
    symbols: Sequence[Index]

    def index(self, expr: AffineExpr) -> Index:
        return evaluate(expr, self.dims, self.symbols)

    def inside(self, block: Block, *dims: Index) -> "_Position":
        return _Position(self.builder.at(InsertPoint.at_end(block)), self.dims + dims, self.symbols)


_BuildBody: TypeAlias = Callable[[_Position, Values], Values]
"""Builds ops at a position: from the values carried so far to their next values."""


def fuse(plan: Plan, rewriter: PatternRewriter) -> None:
    mark_noalias(plan.noalias, rewriter)
    fused = plan.fused
    anchor = fused.bodies[-1]
    inits = [init for body in fused.bodies for init in body.loops[0].inits]
    position = _Position(
        IndexBuilder.before(anchor.op, rewriter), (), [*map(Index.of, fused.symbols)]
    )
    templates = [_template(anchor, dim) for dim in range(len(fused.loops))]
    results = iter(
        _descend(fused.loops, templates, partial(_bodies, fused.bodies), position, inits)
    )
    for op in plan.displaced:
        op.detach()
        rewriter.insert(op, InsertPoint.before(anchor.op))
    for body in fused.bodies:
        rewriter.replace(body.op, (), [next(results) for _ in body.op.results])


def _template(anchor: Body, dim: int) -> affine.ForOp | None:
    """The old loop whose name and attributes a shared loop takes over."""
    values = (step for step in anchor.steps if not isinstance(step, Guard))
    same = (loop for loop, step in zip(anchor.loops, values) if step == AffineExpr.dimension(dim))
    return next(same, None)


def _bodies(bodies: Sequence[Body], position: _Position, carried: Values) -> Values:
    """Neighbours with the same guard share it."""
    inputs, outputs = iter(carried), list[SSAValue]()
    for guard, run in groupby(bodies, _entry):
        guarded = list(run)
        own = [next(inputs) for body in guarded for _ in body.op.results]
        outputs += _descend(guard, (), partial(_unguarded, guarded), position, own)
    return outputs


def _entry(body: Body) -> Sequence[Step]:
    return body.steps[: isinstance(body.steps[0], Guard)]


def _unguarded(bodies: Sequence[Body], position: _Position, carried: Values) -> Values:
    inputs, outputs = iter(carried), list[SSAValue]()
    for body in bodies:
        steps, own = body.steps[len(_entry(body)) :], [next(inputs) for _ in body.op.results]
        outputs += _descend(steps, body.loops, partial(_move_in, body), position, own)
    return outputs


def _descend(
    steps: Sequence[Step],
    templates: Sequence[affine.ForOp | None],
    build_body: _BuildBody,
    position: _Position,
    carried: Values,
) -> Values:
    """Build the steps, each inside the last. There is a template for each that is not a guard."""
    if not steps:
        return build_body(position, carried)
    step = steps[0]
    rest = partial(_descend, steps[1:], templates[not isinstance(step, Guard) :], build_body)
    if isinstance(step, Guard):
        return _guard(step, rest, position, carried)
    if isinstance(step, Loop):
        return _loop(step, templates[0], rest, position, carried)
    return rest(
        _Position(position.builder, (*position.dims, position.index(step)), position.symbols),
        carried,
    )


def _loop(
    loop: Loop,
    template: affine.ForOp | None,
    build_body: _BuildBody,
    position: _Position,
    carried: Values,
) -> Values:
    def bound(alternatives: Bound, tightest: Kind, loosest: Kind) -> list[Index]:
        options = [list(map(position.index, exprs)) for exprs in alternatives]
        if len(options) == 1:
            return options[0]
        return [combine(loosest, *(combine(tightest, *option) for option in options))]

    lower_operands, lower = applied_map(bound(loop.lower, "max", "min"), position.builder)
    upper_operands, upper = applied_map(bound(loop.upper, "min", "max"), position.builder)
    types = [value.type for value in carried]
    block = Block(arg_types=[IndexType(), *types])
    op = affine.ForOp.from_region(
        lower_operands, upper_operands, carried, types, lower, upper, Region(block), loop.step
    )
    position.builder.insert(op)
    counter, *arguments = block.args
    if template is not None:
        op.location, op.attributes = template.location, dict(template.attributes)
        counter.name_hint = template.body.block.args[0].name_hint
    inside = position.inside(block, Index.of(counter))
    inside.builder.insert(affine.YieldOp.get(*build_body(inside, arguments)))
    return op.results


def _guard(guard: Guard, build_body: _BuildBody, position: _Position, carried: Values) -> Values:
    zeros = [with_remainders(position.index(expr)) for expr in guard.zero]
    zeros = [zero * -1 if max(zero.terms.values(), default=0) < 0 else zero for zero in zeros]
    indices = [*map(position.index, guard.nonnegative), *zeros]
    kinds = [AffineConstraintKind.ge] * len(guard.nonnegative)
    kinds += [AffineConstraintKind.eq] * len(zeros)
    operands, tests = applied_map(indices, position.builder)
    constraints = tuple(
        AffineConstraintExpr(kind, expr, AffineExpr.constant(0), canonicalize=False)
        for kind, expr in zip(kinds, tests.data.results)
    )
    then, otherwise = Block(), [Block([affine.YieldOp.get(*carried)])] if carried else []
    condition = AffineSet(tests.data.num_dims, tests.data.num_symbols, constraints)
    op = affine.IfOp.create(
        operands=operands,
        result_types=[value.type for value in carried],
        properties={"condition": AffineSetAttr(condition)},
        regions=[Region(then), Region(otherwise)],
    )
    position.builder.insert(op)
    inside = position.inside(then)
    inside.builder.insert(affine.YieldOp.get(*build_body(inside, carried)))
    return op.results


def _move_in(body: Body, position: _Position, carried: Values) -> Values:
    builder, block = position.builder, body.loops[-1].body.block
    counters: dict[SSAValue, Index] = {
        loop.body.block.args[0]: index
        for loop, index in zip(body.loops, position.dims[-len(body.loops) :])
    }
    # Subscripts absorb a shift. Only other users need an `affine.apply`.
    shifted = [
        counter for counter, index in counters.items() if not isinstance(index.atom, SSAValue)
    ]
    for user in dict.fromkeys(use.operation for counter in shifted for use in counter.uses):
        if isinstance(user, AffineAccess) and can_rewrite(user):
            set_subscripts(user, [x.substitute(counters) for x in subscripts(user)], builder)
    for old, new in zip(block.args[1:], carried):
        new.name_hint = new.name_hint or old.name_hint
        builder.rewriter.replace_all_uses_with(old, new)
    for counter, index in counters.items():
        if any(block.is_ancestor(use.operation) for use in counter.uses):
            if index.static is not None or isinstance(index.atom, SSAValue):
                value = builder.value(index)
            else:
                apply = affine.ApplyOp(*applied_map([index], builder))
                value = builder.insert(apply, counter.name_hint).result
            builder.rewriter.replace_all_uses_with(counter, value)
    *ops, terminator = block.ops
    for op in ops:
        op.detach()
    builder.rewriter.insert(ops, builder.point)
    return list(terminator.operands)
