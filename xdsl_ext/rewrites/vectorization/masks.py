"""Taking an op out of its `vector.mask`.

An op that touches memory takes the mask as an operand. In a reduction, the lanes that are off hold
the identity.
"""

from collections.abc import Sequence
from functools import singledispatch

from xdsl.dialects import vector
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.masks import mask_sizes
from xdsl_ext.analysis.subsets import TransferOp
from xdsl_ext.dialects.folding import constant_like
from xdsl_ext.dialects.vector import (
    ContractionOp,
    GatherOp,
    MaskOp,
    MultiReductionOp,
    OuterProductOp,
    YieldOp,
)
from xdsl_ext.dialects.vector.elements import lanes_of
from xdsl_ext.dialects.vector.kinds import Kind, combiner_of, identity_of
from xdsl_ext.rewrites.canonicalization.editing import with_groups
from xdsl_ext.rewrites.canonicalization.patterns import PatternSet
from xdsl_ext.rewrites.vectorization.contraction import Contraction
from xdsl_ext.rewrites.vectors import Lanes, VectorBuilder, element_of


def neutral(builder: VectorBuilder, kind: Kind, terms: SSAValue, mask: SSAValue | None) -> SSAValue:
    """The terms of a reduction, with its identity in the lanes that are off."""
    if mask is None:
        return terms
    return builder.select(mask, terms, builder.constant(identity_of(kind, element_of(terms))))


def neutral_factors(
    builder: VectorBuilder, factors: Sequence[Lanes], masks: Sequence[SSAValue | None]
) -> list[Lanes]:
    """Two factors with -0 and 0 in the lanes that are off, since adding -0 changes no bit."""
    return [
        Lanes(builder.select(mask, value, builder.number(element_of(value), zero)), loops)
        for (value, loops), mask, zero in zip(factors, masks, (-0.0, 0.0))
    ]


def _with(builder: VectorBuilder, op: Operation, **groups: SSAValue) -> Sequence[SSAValue]:
    """The results of a copy of an op, with some other operands."""
    operands, properties = with_groups(op, **{name: [value] for name, value in groups.items()})
    copy = type(op).create(
        operands=operands,
        result_types=op.result_types,
        properties=op.properties | properties,
        attributes=dict(op.attributes),
    )
    return builder.insert(copy).results


@singledispatch
def _unmasked(op: Operation, mask: SSAValue, builder: VectorBuilder) -> Sequence[SSAValue] | None:
    """What an op gives under a mask. None, with nothing built, if no other ops can give that."""
    return op.operands if isinstance(op, YieldOp) else None


@_unmasked.register
def _transfer(op: TransferOp, mask: SSAValue, builder: VectorBuilder) -> Sequence[SSAValue] | None:
    """The transfer of one element takes no mask as an operand."""
    if not op.permutation_map.data.used_dims():
        return None
    return _with(builder, op, mask=builder.combine(Kind.AND, mask, op.mask) if op.mask else mask)


@_unmasked.register
def _gather(op: GatherOp, mask: SSAValue, builder: VectorBuilder) -> Sequence[SSAValue]:
    return _with(builder, op, mask=builder.combine(Kind.AND, mask, op.mask))


def _has_identity(kind: Kind, value: SSAValue) -> bool:
    return bool(combiner_of(kind, value.type)) and identity_of(kind, element_of(value)) is not None


@_unmasked.register
def _reduction(
    op: MultiReductionOp | vector.ReductionOp, mask: SSAValue, builder: VectorBuilder
) -> Sequence[SSAValue] | None:
    kind, terms = op.kind.data, op.operands[0]
    if not _has_identity(kind, terms):
        return None
    copy = op.clone()
    copy.operands[0] = neutral(builder, kind, terms, mask)
    return builder.insert(copy).results


@_unmasked.register
def _outer_product(
    op: OuterProductOp, mask: SSAValue, builder: VectorBuilder
) -> Sequence[SSAValue]:
    result = builder.build(op.clone())
    return [builder.select(mask, result, op.acc) if op.acc else result]


@_unmasked.register
def _contract(
    op: ContractionOp, mask: SSAValue, builder: VectorBuilder
) -> Sequence[SSAValue] | None:
    """Under a box it stays a contraction. Under any other mask, each product needs its own lane."""
    whole, kind, sizes = Contraction.of(op), op.kind.data, mask_sizes(mask)
    reduced, kept = whole.reduced, whole.acc.loops
    if not _has_identity(kind, op.acc):
        return None
    is_plain = all(
        set(reduced) <= set(loops) and constant_like(element_of(value), [0]) is not None
        for value, loops in whole[:2]
    )
    if sizes and is_plain and kind is Kind.ADD:

        def box(lanes: Lanes, only: Sequence[int]) -> SSAValue | None:
            counts = [sizes[loop] if loop in only else None for loop in lanes.loops]
            return builder.mask(counts, lanes_of(lanes.value))

        lhs, rhs = neutral_factors(builder, whole[:2], [box(f, [*reduced]) for f in whole[:2]])
        (result,) = _with(builder, op, lhs=lhs.value, rhs=rhs.value)
        return [builder.select(box(whole.acc, kept), result, op.acc)]
    extents = reduced | whole.acc.extents
    lhs, rhs = (
        builder.arrange(Lanes(builder.extend(value, element_of(op.acc)), loops), extents)
        for value, loops in whole[:2]
    )
    mask = builder.arrange(Lanes(mask, tuple(whole.extents)), extents)
    terms = neutral(builder, kind, builder.combine(Kind.MUL, lhs, rhs), mask)
    return [builder.build(MultiReductionOp(kind, terms, op.acc, range(len(reduced))))]


def unmask(op: MaskOp, rewriter: PatternRewriter) -> None:
    builder = VectorBuilder.before(op, rewriter)
    if (results := _unmasked(op.masked, op.mask, builder)) is not None:
        if op.passthru:
            results = [builder.select(op.mask, results[0], op.passthru)]
        rewriter.replace(op, (), results)


def unmasking(*classes: type[Operation]) -> PatternSet:
    """The pattern that takes ops of these classes out of their masks."""
    patterns = PatternSet()
    patterns.on(MaskOp)(lambda op, r: unmask(op, r) if isinstance(op.masked, classes) else None)
    return patterns


def lower_masks(root: Operation, rewriter: PatternRewriter) -> None:
    """Leave no `vector.mask` inside `root` that other ops can stand for."""
    for op in [op for op in root.walk() if isinstance(op, MaskOp)]:
        unmask(op, rewriter)
