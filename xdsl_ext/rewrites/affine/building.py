"""Builds `affine.for`, `affine.parallel` and `affine.if` from bounds and guards."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from xdsl.dialects import affine
from xdsl.dialects.builtin import (
    AffineSetAttr,
    ArrayAttr,
    DenseIntElementsAttr,
    IndexType,
    IntegerAttr,
    TensorType,
    i32,
    i64,
)
from xdsl.ir import Block, Region, SSAValue
from xdsl.ir.affine import AffineConstraintExpr, AffineConstraintKind, AffineExpr, AffineSet
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Index, evaluate
from xdsl_ext.analysis.indices.algebra import Kind, combine
from xdsl_ext.analysis.polyhedral.scanning import Bound, Guard, Loop, Step
from xdsl_ext.rewrites.affine.maps import applied_map, with_remainders
from xdsl_ext.rewrites.indices import IndexBuilder

Values: TypeAlias = Sequence[SSAValue]


@dataclass(frozen=True)
class Position:
    """A point in a new nest, and what is known there."""

    builder: IndexBuilder
    dims: tuple[Index, ...]
    symbols: Sequence[Index]

    def index(self, expr: AffineExpr) -> Index:
        return evaluate(expr, self.dims, self.symbols)

    def inside(self, block: Block, *dims: Index) -> "Position":
        return Position(self.builder.at(InsertPoint.at_end(block)), self.dims + dims, self.symbols)


BuildBody: TypeAlias = Callable[[Position, Values], Values]
"""Builds ops at a position: from the values carried so far to their next values."""


def descend(
    steps: Sequence[Step],
    templates: Sequence[affine.ForOp | None],
    build_body: BuildBody,
    position: Position,
    carried: Values,
) -> Values:
    """Build the steps, each inside the last. There is a template for each that is not a guard."""
    if not steps:
        return build_body(position, carried)
    step = steps[0]
    rest = partial(descend, steps[1:], templates[not isinstance(step, Guard) :], build_body)
    if isinstance(step, Guard):
        return build_guard(step, rest, position, carried).results
    if isinstance(step, Loop):
        return build_loop(step, templates[0], rest, position, carried).results
    return rest(
        Position(position.builder, (*position.dims, position.index(step)), position.symbols),
        carried,
    )


def build_loop(
    loop: Loop,
    template: affine.ForOp | None,
    build_body: BuildBody,
    position: Position,
    carried: Values = (),
) -> affine.ForOp:
    """It takes over the place, the attributes and the name of the template."""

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
    return op


def build_guard(
    guard: Guard, build_body: BuildBody, position: Position, carried: Values = ()
) -> affine.IfOp:
    zeros = [with_remainders(position.index(expr)) for expr in guard.zero]
    zeros = [zero * -1 if max(zero.terms.values(), default=0) < 0 else zero for zero in zeros]
    op = empty_guard([*map(position.index, guard.nonnegative)], zeros, position.builder, carried)
    inside = position.inside(op.then_region.block)
    inside.builder.insert(affine.YieldOp.get(*build_body(inside, carried)))
    return op


def empty_guard(
    nonnegative: Sequence[Index], zeros: Sequence[Index], builder: IndexBuilder, carried: Values
) -> affine.IfOp:
    """An `affine.if` whose first block is still to be filled. The other yields `carried`."""
    kinds = [AffineConstraintKind.ge] * len(nonnegative) + [AffineConstraintKind.eq] * len(zeros)
    operands, tests = applied_map([*nonnegative, *zeros], builder)
    constraints = tuple(
        AffineConstraintExpr(kind, expr, AffineExpr.constant(0), canonicalize=False)
        for kind, expr in zip(kinds, tests.data.results)
    )
    otherwise = [Block([affine.YieldOp.get(*carried)])] if carried else []
    condition = AffineSet(tests.data.num_dims, tests.data.num_symbols, constraints)
    op = affine.IfOp.create(
        operands=operands,
        result_types=[value.type for value in carried],
        properties={"condition": AffineSetAttr(condition)},
        regions=[Region(Block()), Region(otherwise)],
    )
    return builder.insert(op)


def make_parallel(loop: affine.ForOp, builder: IndexBuilder) -> affine.ParallelOp:
    """Replace a loop that carries nothing by an `affine.parallel` with its body."""
    groups = {
        f"{side}BoundsGroups": DenseIntElementsAttr.from_list(TensorType(i32, [1]), [len(exprs)])
        for side, exprs in (
            ("lower", loop.lowerBoundMap.data.results),
            ("upper", loop.upperBoundMap.data.results),
        )
    }
    op = affine.ParallelOp.create(
        operands=loop.operands,
        properties={
            "lowerBoundsMap": loop.lowerBoundMap,
            "upperBoundsMap": loop.upperBoundMap,
            **groups,
            "steps": ArrayAttr([IntegerAttr(loop.step.value.data, i64)]),
            "reductions": ArrayAttr([]),
        },
        attributes=loop.attributes,
        regions=[builder.rewriter.move_region_contents_to_new_regions(loop.body)],
    )
    op.location = loop.location
    builder.rewriter.replace(loop, op)
    return op
