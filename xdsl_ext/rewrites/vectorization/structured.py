"""Vectorising a structured op: read the operands, evaluate the body, reduce, and write."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from xdsl.dialects.builtin import NoneAttr, ShapedType, TensorType, VectorType
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xdsl_ext.analysis.effects import is_dead
from xdsl_ext.analysis.indices import evaluate
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.vector import MultiReductionOp
from xdsl_ext.dialects.vector.kinds import Kind, kind_of
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.ordering import check_aliases
from xdsl_ext.rewrites.vectorization.accesses import Access, Domain
from xdsl_ext.rewrites.vectorization.body import Body, check_body, is_element
from xdsl_ext.rewrites.vectorization.contraction import contract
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
    accesses: Sequence[Access | None]
    """That of each operand; None for a scalar."""
    reductions: Sequence[_Reduction | None]
    """That of each output, if it has one."""
    noalias: Collection[SSAValue]

    def apply(self, rewriter: PatternRewriter) -> None:
        mark_noalias(self.noalias, rewriter)
        model, last_old = self.model, self.model.op.prev_op
        builder = VectorBuilder.before(model.op, rewriter)
        outputs = [access for access in self.accesses[len(model.inputs) :] if access]
        kept = outputs[0].loops if outputs else ()
        order = [*(loop for loop in range(model.num_loops) if loop not in kept), *kept]
        body = Body(builder, self.domain, order)
        for argument, access in zip(model.body.args, self.accesses):
            if model.reads(argument.index):
                operand = model.op.operands[argument.index]
                body.define(argument, access.read(builder) if access else Lanes(operand))
        reductions = [reduction for reduction in self.reductions if reduction]
        absorbed = {op for each in reductions for op in (each.combiner, each.product)}
        for op in model.body.ops:
            if op not in absorbed and op is not model.body.last_op:
                body.evaluate(op)
        olds = model.body.args[len(model.inputs) :]
        written = [
            access.write(builder, _reduce(body, reduction, body[old]) if reduction else body[new])
            for access, reduction, old, new in zip(outputs, self.reductions, olds, model.yielded)
        ]
        newest = model.op.prev_op
        rewriter.replace(model.op, (), written if model.op.results else [])
        while newest is not None and newest is not last_old:
            op, newest = newest, newest.prev_op
            if is_dead(op):
                rewriter.erase(op)


def _reduce(body: Body, reduction: _Reduction, start: Lanes) -> Lanes:
    builder, domain, reduced = body.builder, body.domain, reduction.loops
    if reduction.product:
        lhs, rhs = (body[factor] for factor in reduction.product.operands)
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
    op = MultiReductionOp(
        reduction.kind,
        builder.arrange(term, domain.over(loops)),
        builder.arrange(start, domain.over(kept)),
        [dim for dim, loop in enumerate(loops) if loop in reduced],
    )
    return Lanes(builder.build(op), kept)


def plan_vectorization(
    op: Operation, *, nd_extract: bool = False, contractions: bool = True
) -> Vectorization:
    """With `contractions` false, a sum of products is reduced like any other term."""
    if (model := Structured.of(op)) is None:
        raise Refusal(op, "it is not a structured op")
    if None in model.static_extents:
        raise Refusal(op, "its shape is dynamic; tile it, and peel the loops, to make it static")
    if 0 in model.static_extents:
        raise Refusal(op, "it has no iterations, and a vector cannot be empty")
    domain = Domain([extent for extent in model.static_extents if extent])
    accesses = [_plan_access(model, position, domain) for position in range(len(op.operands))]
    varying = zip(model.body.args, accesses)
    check_body(model, {value for value, access in varying if access and access.loops}, nd_extract)
    reductions = [
        _plan_update(model, output, access, contractions)
        for output, access in enumerate(accesses[len(model.inputs) :])
        if access
    ]
    check_aliases(model, memory := MemoryAnalysis(op))
    return Vectorization(model, domain, accesses, reductions, memory.assumed)


def _plan_access(model: Structured, position: int, domain: Domain) -> Access | None:
    operand, element = model.operands[position], model.body.args[position].type
    type = operand.type
    is_dense = not isinstance(type, TensorType) or isinstance(type.encoding, NoneAttr)
    if not is_element(element) or isinstance(type, VectorType) or not is_dense:
        raise Refusal(model.op, f"operand #{position} is a '{type}', which no transfer can move")
    if not isinstance(type, ShapedType):
        return None
    subscripts = [evaluate(result, domain.indices) for result in model.maps[position].results]
    access = Access(operand, subscripts, domain)
    if access.transfers > MAX_TRANSFERS:
        reason = (
            f"operand #{position} is not contiguous, and would take {access.transfers} transfers; "
            f"tile it to need at most {MAX_TRANSFERS}"
        )
        raise Refusal(model.op, reason)
    return access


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


@dataclass(frozen=True)
class Vectorize(RewritePattern):
    """Leaves the ops that must be refused, and most of those whose transfers must be unrolled.

    As in MLIR, a schedule may count on that to leave a whole convolution for later. A named op may
    be unrolled along one dimension of each operand.
    """

    nd_extract: bool = False
    contractions: bool = True

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if Structured.of(op) is None:
            return
        with suppress(Refusal):
            plan = plan_vectorization(
                op, nd_extract=self.nd_extract, contractions=self.contractions
            )
            limit = 0 if isinstance(op, GenericOp) else 1
            if all(access.unrolled_dims <= limit for access in plan.accesses if access):
                plan.apply(rewriter)
