"""Lowering `vector.contract`: a strategy keeps some loops for one step, and the rest are unrolled.

Each strategy combines the terms of an element in the order of the loops, from the accumulator,
unless it may reassociate them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import prod

from xdsl.dialects.builtin import AnyFloat, IntegerType
from xdsl.ir import Attribute, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.dialects.folding import width_of
from xdsl_ext.dialects.vector import ContractionOp, OuterProductOp
from xdsl_ext.dialects.vector.kinds import Kind, combiner_of
from xdsl_ext.rewrites.canonicalization.vector import VectorPatterns
from xdsl_ext.rewrites.vectorization.contraction import Contraction
from xdsl_ext.rewrites.vectorization.lowering import MAX_ROWS, multiply_add
from xdsl_ext.rewrites.vectors import Lanes, VectorBuilder, element_of, may_reassociate, positions


@dataclass
class _Unrolled:
    """A factor, from which each part that a step needs is extracted once."""

    builder: VectorBuilder
    lanes: Lanes
    """The loops that are unrolled come first."""
    depth: int
    parts: dict[tuple[int, ...], SSAValue] = field(default_factory=dict[tuple[int, ...], SSAValue])

    def at(self, point: dict[int, int]) -> Lanes:
        position = tuple(point[loop] for loop in self.lanes.loops[: self.depth])
        if position not in self.parts:
            self.parts[position] = self.builder.extract(self.lanes.value, position)
        return Lanes(self.parts[position], self.lanes.loops[self.depth :])


_Step = Callable[[VectorBuilder, Kind, Contraction], SSAValue]
"""Lowers what is left of a contraction once the other loops are unrolled."""


def _elementwise(builder: VectorBuilder, kind: Kind, rest: Contraction) -> SSAValue:
    lhs, rhs = (builder.arrange(factor, rest.acc.extents) for factor in rest[:2])
    return multiply_add(builder, kind, lhs, rhs, rest.acc.value, may_reassociate(lhs))


def _outer_product(builder: VectorBuilder, kind: Kind, rest: Contraction) -> SSAValue:
    first, second = rest[:2] if rest.lhs.loops == rest.acc.loops[:1] else (rest.rhs, rest.lhs)
    acc = rest.acc.value
    if kind is Kind.ADD and (may_reassociate(acc) or not isinstance(element_of(acc), AnyFloat)):
        return builder.build(OuterProductOp(first.value, second.value, acc))
    return builder.combine(kind, acc, builder.build(OuterProductOp(first.value, second.value)))


def _dot_product(builder: VectorBuilder, kind: Kind, rest: Contraction) -> SSAValue:
    lhs, rhs = (builder.arrange(factor, rest.reduced) for factor in rest[:2])
    return builder.reduce(kind, builder.combine(Kind.MUL, lhs, rhs), rest.acc.value)


def by_dot_products(whole: Contraction) -> tuple[Sequence[int], _Step]:
    """A strategy gives the loops that are not unrolled, and the step that takes them."""
    return (list(whole.reduced)[-1:], _dot_product) if whole.reduced else in_parallel(whole)


def in_parallel(whole: Contraction) -> tuple[Sequence[int], _Step]:
    return whole.acc.loops, _elementwise


def by_outer_products(whole: Contraction) -> tuple[Sequence[int], _Step]:
    lhs, rhs, kept = whole.lhs.loops, whole.rhs.loops, whole.acc.loops
    sides = [(loop in lhs, loop in rhs) for loop in kept[-2:]]
    if sorted(sides) == [(False, True), (True, False)]:
        return kept[-2:], _outer_product
    if sides and sum(sides[-1]) == 1:
        return kept[-1:], _outer_product
    if not kept or lhs[-1:] == rhs[-1:] == tuple(whole.reduced)[-1:]:
        return by_dot_products(whole)
    return kept[-1:], _elementwise


Strategy = Callable[[Contraction], tuple[Sequence[int], _Step]]


def _extends_to(narrow: Attribute, wide: Attribute) -> bool:
    is_alike = any(isinstance(narrow, k) and isinstance(wide, k) for k in (AnyFloat, IntegerType))
    return narrow == wide or (is_alike and width_of(narrow) < width_of(wide))


def _lower_contraction(strategy: Strategy, op: ContractionOp, rewriter: PatternRewriter) -> None:
    whole, kind, element = Contraction.of(op), op.kind.data, element_of(op.acc)
    extents, (inner, step) = whole.extents, strategy(whole)
    outer = [loop for loop in whole.acc.loops if loop not in inner]
    serial = [loop for loop in whole.reduced if loop not in inner]
    if (
        prod(extents[loop] for loop in (*outer, *serial, *inner[:-1])) > MAX_ROWS
        or not combiner_of(kind, element)
        or not all(_extends_to(element_of(factor), element) for factor in (op.lhs, op.rhs))
    ):
        return
    builder = VectorBuilder.before(op, rewriter)

    def unrolled(factor: Lanes) -> _Unrolled:
        loops = tuple(loop for loop in (*outer, *serial, *inner) if loop in factor.loops)
        extended = Lanes(builder.extend(factor.value, element), factor.loops)
        value = builder.arrange(extended, {loop: extents[loop] for loop in loops})
        return _Unrolled(builder, Lanes(value, loops), len(set(loops).difference(inner)))

    lhs, rhs = unrolled(whole.lhs), unrolled(whole.rhs)

    def part(position: Sequence[int]) -> SSAValue:
        acc = builder.extract(op.acc, position)
        for iteration in positions([extents[loop] for loop in serial]):
            point = dict(zip((*outer, *serial), (*position, *iteration)))
            start = Lanes(acc, whole.acc.loops[len(outer) :])
            acc = step(builder, kind, Contraction(lhs.at(point), rhs.at(point), start))
        return acc

    result = builder.assemble([extents[loop] for loop in outer], part)
    builder.replace(op, builder.as_type(result, op.result.type))


def lower_contraction(strategy: Strategy) -> VectorPatterns:
    patterns = VectorPatterns()
    patterns.on(ContractionOp)(partial(_lower_contraction, strategy))
    return patterns
