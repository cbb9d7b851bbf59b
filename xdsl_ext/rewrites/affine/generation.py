"""Builds a fused nest. The bodies of the old nests are moved into it, never copied."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from xdsl.dialects import affine
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineExpr
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.polyhedral.accesses import AffineAccess
from xdsl_ext.analysis.polyhedral.scanning import Body, Guard, Step
from xdsl_ext.rewrites.affine.building import Position, Values, descend
from xdsl_ext.rewrites.affine.maps import (
    applied_map,
    can_rewrite,
    set_subscripts,
    subscripts,
)
from xdsl_ext.rewrites.affine.planning import Plan
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.noalias import mark_noalias


def fuse(plan: Plan, rewriter: PatternRewriter) -> None:
    mark_noalias(plan.noalias, rewriter)
    fused = plan.fused
    anchor = fused.bodies[-1]
    inits = [init for body in fused.bodies for init in body.loops[0].inits]
    position = Position(
        IndexBuilder.before(anchor.op, rewriter), (), [*map(Index.of, fused.symbols)]
    )
    templates = [_template(anchor, dim) for dim in range(len(fused.loops))]
    results = iter(descend(fused.loops, templates, partial(_bodies, fused.bodies), position, inits))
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


def _bodies(bodies: Sequence[Body], position: Position, carried: Values) -> Values:
    """Neighbours with the same guard share it."""
    inputs, outputs = iter(carried), list[SSAValue]()
    for guard, run in groupby(bodies, _entry):
        guarded = list(run)
        own = [next(inputs) for body in guarded for _ in body.op.results]
        outputs += descend(guard, (), partial(_unguarded, guarded), position, own)
    return outputs


def _entry(body: Body) -> Sequence[Step]:
    return body.steps[: isinstance(body.steps[0], Guard)]


def _unguarded(bodies: Sequence[Body], position: Position, carried: Values) -> Values:
    inputs, outputs = iter(carried), list[SSAValue]()
    for body in bodies:
        steps, own = body.steps[len(_entry(body)) :], [next(inputs) for _ in body.op.results]
        outputs += descend(steps, body.loops, partial(_move_in, body), position, own)
    return outputs


def _move_in(body: Body, position: Position, carried: Values) -> Values:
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
