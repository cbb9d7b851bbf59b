"""Vectorising a structured op: read the operands, evaluate the body, reduce, and write."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import NoneAttr, ShapedType, TensorType, VectorType
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.effects import is_speculatable
from xdsl_ext.analysis.indices import Index, evaluate, extent
from xdsl_ext.analysis.indices.reading import Reader
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.vector import MultiReductionOp
from xdsl_ext.dialects.vector.elements import Scalable
from xdsl_ext.dialects.vector.kinds import Kind, identity_of, kind_of
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.ordering import check, check_aliases
from xdsl_ext.rewrites.vectorization.accesses import Access
from xdsl_ext.rewrites.vectorization.body import Body, check_body, is_element
from xdsl_ext.rewrites.vectorization.contraction import contract
from xdsl_ext.rewrites.vectorization.domain import Domain, in_strips, replace_by
from xdsl_ext.rewrites.vectorization.masks import neutral, neutral_factors
from xdsl_ext.rewrites.vectors import Lanes, VectorBuilder

MAX_TRANSFERS = 1024
"""Into how many transfers one operand may be unrolled."""


@dataclass(frozen=True)
class _Reduction:
    """The body yields `combiner(old element, term)`, and nothing else sees the running value."""

    combiner: Operation
    kind: Kind
    term: SSAValue
    loops: Sequence[int]
    product: Operation | None
    """The multiplication that gives the term, if this is a contraction."""


@dataclass(frozen=True)
class Vectorization:
    model: Structured
    domain: Domain
    strips: Sequence[int]
    """The loops that one vector may not cover, or that must not run if they are empty."""
    reductions: Sequence[_Reduction | None]
    """That of each output, if it has one."""
    noalias: Collection[SSAValue]

    @property
    def accesses(self) -> list[Access]:
        return [*filter(None, _accesses(self.model, self.model.operands, self.domain))]

    def apply(self, rewriter: PatternRewriter) -> None:
        mark_noalias(self.noalias, rewriter)
        arguments = self.domain, self.strips, self.model.outputs, self._step
        replace_by(self.model.op, rewriter, lambda builder: in_strips(builder, *arguments))

    def _step(
        self, builder: VectorBuilder, domain: Domain, arrays: Sequence[SSAValue]
    ) -> list[SSAValue]:
        model = self.model
        operands = [*model.inputs, *arrays]
        accesses = _accesses(model, operands, domain)
        outputs = [access for access in accesses[len(model.inputs) :] if access]
        kept = outputs[0].loops if outputs else ()
        order = [*(loop for loop in range(model.num_loops) if loop not in kept), *kept]
        body = Body(builder, domain, order)
        for argument, operand, access in zip(model.body.args, operands, accesses):
            if model.reads(argument.index):
                body.define(argument, access.read(builder) if access else Lanes(operand))
        reductions = [reduction for reduction in self.reductions if reduction]
        absorbed = {op for each in reductions for op in (each.combiner, each.product)}
        for op in model.body.ops:
            if op not in absorbed and op is not model.body.last_op:
                body.evaluate(op)
        olds = model.body.args[len(model.inputs) :]
        return [
            access.write(builder, _reduce(body, reduction, body[old]) if reduction else body[new])
            for access, reduction, old, new in zip(outputs, self.reductions, olds, model.yielded)
        ]


def _reduce(body: Body, reduction: _Reduction, start: Lanes) -> Lanes:
    builder, domain, reduced = body.builder, body.domain, reduction.loops
    if reduction.product:
        lhs, rhs = factors = [body[factor] for factor in reduction.product.operands]
        if not domain.masked.isdisjoint(reduced):
            masks = [domain.mask(builder, factor.loops, reduced) for factor in factors]
            lhs, rhs = neutral_factors(builder, factors, masks)
        if (result := contract(builder, lhs, rhs, start, domain.over(reduced))) is not None:
            return Lanes(result, start.loops)
        body.evaluate(reduction.product)
    if not (repeating := domain.repeating(reduced)):
        body.evaluate(reduction.combiner)
        return body[reduction.combiner.results[0]]
    # The term keeps its layout if that combines the iterations in their own order.
    term = body[reduction.term]
    loops = term.loops
    in_order = [loop for loop in loops if loop in repeating] == repeating
    if not in_order or not set(start.loops) <= set(loops):
        loops = (*repeating, *start.loops)
    kept = tuple(loop for loop in loops if loop not in reduced)
    terms = builder.arrange(term, domain.over(loops))
    op = MultiReductionOp(
        reduction.kind,
        neutral(builder, reduction.kind, terms, domain.mask(builder, loops, reduced)),
        builder.arrange(start, domain.over(kept)),
        [dim for dim, loop in enumerate(loops) if loop in reduced],
    )
    return Lanes(builder.build(op), kept)


def plan_vectorization(
    op: Operation, sizes: Sequence[int] = (), *, nd_extract: bool = False, contractions: bool = True
) -> Vectorization:
    """With `contractions` false, a sum of products is reduced like any other term."""
    if (model := Structured.of(op)) is None:
        raise Refusal(op, "it is not a structured op")
    domain = _plan_domain(model, sizes)
    accesses = _accesses(model, model.operands, domain)
    for position, access in enumerate(accesses):
        _check_operand(model, position, access)
    pairs = zip(model.body.args, accesses)
    varying: set[SSAValue] = {value for value, access in pairs if access and access.loops}
    check_body(model, domain, varying, nd_extract)
    reductions = [
        _plan_update(model, output, access, contractions)
        for output, access in enumerate(accesses[len(model.inputs) :])
        if access
    ]
    check_aliases(model, memory := MemoryAnalysis(op))
    if overflowing := domain.overflowing:
        check(model, [*overflowing, *range(model.num_loops)], memory)
    is_total = _is_total(model)
    guarded = (loop for loop in domain.maybe_empty if not (is_total and domain.repeating([loop])))
    strips = [*(loop for loop in guarded if loop not in overflowing), *overflowing]
    return Vectorization(model, domain, strips, reductions, memory.assumed)


def _plan_domain(model: Structured, sizes: Sequence[int]) -> Domain:
    """Any operand may tell a loop's extent: the one of which most is known, or else the last."""
    known: list[list[Index]] = [[] for _ in range(model.num_loops)]
    for operand, map in reversed(list(zip(model.operands, model.maps))):
        for dim, result in enumerate(map.results):
            if isinstance(result, AffineDimExpr):
                known[result.position].append(extent(operand, dim))
    reader = Reader()
    counts = [
        min(each, key=lambda n: (bool(n.terms), reader.interval(n).greatest)) for each in known
    ]
    domain = Domain.of(model.op, counts, sizes, model.static_extents)
    if sizes and any(each and each.unrolled for each in _accesses(model, model.operands, domain)):
        # Each further lane could cost a transfer.
        extents = [static or size for static, size in zip(model.static_extents, sizes)]
        return replace(domain, extents=extents)
    return domain


def _is_total(model: Structured) -> bool:
    """Whether masks alone keep the vector ops from failing where the op has no iteration."""
    ops = (op for op in model.body.ops if op not in (model.body.last_op, *model.index_ops))
    return all(m.is_projected_permutation() for m in model.maps) and all(map(is_speculatable, ops))


def _accesses(
    model: Structured, operands: Sequence[SSAValue], domain: Domain
) -> list[Access | None]:
    """That of each operand; None for a scalar."""
    return [
        Access(operand, [evaluate(result, domain.indices) for result in map.results], domain)
        if isinstance(operand.type, ShapedType)
        else None
        for operand, map in zip(operands, model.maps)
    ]


def _check_operand(model: Structured, position: int, access: Access | None) -> None:
    type, element = model.operands[position].type, model.body.args[position].type
    is_dense = not isinstance(type, TensorType) or isinstance(type.encoding, NoneAttr)
    if not is_element(element) or isinstance(type, VectorType) or not is_dense:
        raise Refusal(model.op, f"operand #{position} is a '{type}', which no transfer can move")
    if access is None:
        return
    if any(isinstance(access.domain.extents[loop], Scalable) for loop in access.unrolled):
        raise Refusal(model.op, f"operand #{position} is not contiguous along a scalable loop")
    if access.transfers > MAX_TRANSFERS:
        reason = (
            f"operand #{position} is not contiguous, and would take {access.transfers} transfers; "
            f"tile it to need at most {MAX_TRANSFERS}"
        )
        raise Refusal(model.op, reason)


def _plan_update(
    model: Structured, output: int, access: Access, contractions: bool
) -> _Reduction | None:
    """How the iterations that write one element of the output combine, if there are several."""
    if not access.is_injective:
        raise Refusal(model.op, f"different lanes may write the same element of output #{output}")
    reduced = [loop for loop in range(model.num_loops) if loop not in access.loops]
    old, new = model.body.args[len(model.inputs) + output], model.yielded[output]
    combiner = old.get_user_of_unique_use()
    if reduced and combiner is new.owner and new.has_one_use() and (kind := kind_of(combiner)):
        assert combiner is not None
        ragged = {*access.domain.masked, *access.domain.overflowing}
        if not ragged.isdisjoint(reduced) and identity_of(kind, old.type) is None:
            raise Refusal(
                model.op, f"'{old.type}' has no identity for the lanes that are masked off"
            )
        (term,) = (operand for operand in combiner.operands if operand is not old)
        product = term.op if isinstance(term, OpResult) and term.op.parent is model.body else None
        is_sum_of_products = (kind, kind_of(product)) == (Kind.ADD, Kind.MUL) and term.has_one_use()
        fused = product if contractions and is_sum_of_products else None
        return _Reduction(combiner, kind, term, reduced, fused)
    if access.domain.repeating(reduced):
        reason = (
            f"output #{output} is not reduced by one sum, product, minimum, maximum or bitwise op "
            "whose running value has no other use"
        )
        raise Refusal(model.op, reason)
    return None
