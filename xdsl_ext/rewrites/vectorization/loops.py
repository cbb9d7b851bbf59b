"""Vectorising an `affine.for`: each iteration takes several of the old ones, under a mask."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from xdsl.dialects import affine, arith
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.dominance import outside_uses
from xdsl_ext.analysis.effects import is_pure
from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.indices.reading import results_of
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.dialects.vector import StepOp
from xdsl_ext.rewrites.cleanup.dce import erase_dead_ops
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.vectorization.accesses import Access
from xdsl_ext.rewrites.vectorization.body import Body, has_vector_form, is_element
from xdsl_ext.rewrites.vectorization.domain import Domain
from xdsl_ext.rewrites.vectors import Lanes, VectorBuilder, element_of

_Access = affine.LoadOp | affine.StoreOp


@dataclass(frozen=True)
class LoopVectorization:
    loop: Loop
    domain: Domain
    varying: dict[Operation, Access | None]
    """The ops that differ from lane to lane, in order, with the elements that they move."""
    noalias: Collection[SSAValue]

    def apply(self, rewriter: PatternRewriter) -> None:
        mark_noalias(self.noalias, rewriter)
        loop, (lanes,), (first,) = self.loop.op, self.domain.extents, self.loop.variables
        assert isinstance(loop, affine.ForOp) and self.loop.body.first_op is not None
        builder = VectorBuilder.before(self.loop.body.first_op, rewriter)
        body = Body(builder, self.domain, [0])
        indices = arith.AddiOp(builder.build(StepOp(lanes)), builder.broadcast(first, [lanes]))
        body.define(first, Lanes(builder.build(indices), (0,)))
        for op, access in self.varying.items():
            body.builder = VectorBuilder.before(op, rewriter)
            if access is None:
                body.evaluate(op)
            elif isinstance(op, affine.StoreOp):
                access.write(body.builder, body[op.value])
            else:
                body.define(op.results[0], access.read(body.builder))
        for op in [op for op in self.varying if isinstance(op, affine.StoreOp)]:
            rewriter.erase(op)
        loop.step = IntegerAttr(lanes, IndexType())
        rewriter.notify_op_modified(loop)
        erase_dead_ops(loop, rewriter)


def plan_loop_vectorization(op: affine.ForOp, lanes: int) -> LoopVectorization:
    loop = Loop(op)
    (range,), (variable,) = loop.ranges, loop.variables
    if range.step != Index(1) or op.results or range.trips in (0, 1):
        raise Refusal(op, "it does not count in several steps of 1, or it carries values")
    is_even = range.trips is not None and range.trips % lanes == 0
    left = Index(lanes) if is_even else range.upper - Index.of(variable)
    domain = Domain([lanes], [left], [Index.of(variable)])
    values: set[SSAValue] = {variable}
    varying: dict[Operation, Access | None] = {}
    accesses: dict[Operation, Access] = {}
    for inner in list(op.walk())[1:]:
        used = (
            inner.operands
            if isinstance(inner, affine.ForOp)
            else [v for _, v in outside_uses(inner)]
        )
        varies = not values.isdisjoint(used)
        if isinstance(inner, _Access):
            accesses[inner] = _plan_access(inner, domain, variable, values)
            varies = bool(accesses[inner].loops)
        elif isinstance(inner, affine.ForOp) and not varies and not inner.results:
            continue
        elif not is_pure(inner) or (varies and not (inner.results and has_vector_form(inner))):
            raise Refusal(inner, "this op has no vector form")
        if varies:
            varying[inner] = accesses.get(inner)
            values.update(inner.results)
    memory = MemoryAnalysis(op)
    for store, written in accesses.items():
        if isinstance(store, affine.StoreOp):
            _check_independent(store, written, accesses.values(), memory)
    return LoopVectorization(loop, domain, varying, memory.assumed)


def _plan_access(op: _Access, domain: Domain, variable: SSAValue, varying: set[SSAValue]) -> Access:
    subscripts = results_of(op.map.data, op.indices)
    used = {value for index in subscripts for value in index.values()} - {variable}
    lane = {variable: domain.indices[0]}
    access = Access(op.memref, [index.substitute(lane) for index in subscripts], domain)
    if used & varying or access.unrolled or not is_element(element_of(op.memref)):
        raise Refusal(op, "this access is not contiguous")
    return access


def _check_independent(
    store: Operation, written: Access, accesses: Collection[Access], memory: MemoryAnalysis
) -> None:
    """Each iteration must have its own index along one axis of the buffer, in every access."""
    if 0 not in written.along or not memory.assume_injective(written.array):
        raise Refusal(store, "several iterations may write one element")
    axis, (variable,) = written.along.index(0), written.domain.origin
    own, loop = written.subscripts[axis], next(variable.values()).owner.parent_op()
    rest = own - written.domain.indices[0]
    if loop is None or any(loop.is_ancestor(value.owner) for value in rest.values()):
        raise Refusal(store, "several iterations may write one element")
    for other in accesses:
        if other.array is written.array:
            is_apart = other.subscripts[axis] == own
        else:
            is_apart = memory.assume_disjoint(other.array, written.array)
        if not is_apart:
            raise Refusal(store, "another iteration may use the element that this writes")


def vectorize_loops(root: Operation, lanes: int, rewriter: PatternRewriter) -> None:
    """Take the innermost loop of each nest that can be. No loop around a vector op can."""
    for op in [op for op in root.walk(region_first=True) if isinstance(op, affine.ForOp)]:
        with suppress(Refusal):
            plan_loop_vectorization(op, lanes).apply(rewriter)
