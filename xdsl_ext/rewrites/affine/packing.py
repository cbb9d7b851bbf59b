"""Packing: what an inner loop loads anew in each iteration of an outer one is copied once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.dialects import affine, memref
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.utils.hints import isa

from xdsl_ext.analysis.effects import READ, is_buffer, is_dead, is_movable
from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.polyhedral.overlap import Overlaps, Sweep
from xdsl_ext.analysis.polyhedral.scanning import Loop
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.affine.building import Position, Values, descend
from xdsl_ext.rewrites.affine.instances import is_lane, is_number
from xdsl_ext.rewrites.affine.maps import applied_map
from xdsl_ext.rewrites.affine.remarks import buffer_name
from xdsl_ext.rewrites.affine.reordering import refusing
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.vectors import element_of

_Load = affine.LoadOp | affine.VectorLoadOp
_CACHE_LINE = 64


@dataclass(frozen=True)
class Packing:
    inner: affine.ForOp
    outer: affine.ForOp
    invariant: Sequence[Operation]
    """The ops of the inner loop that give the same in each iteration of the outer one."""
    packed: Sequence[SSAValue]
    """Those of their results that come from memory, and that other ops use."""
    sweep: Sweep
    symbols: Sequence[SSAValue]
    noalias: Collection[SSAValue]

    def apply(self, rewriter: PatternRewriter) -> None:
        mark_noalias(self.noalias, rewriter)
        builder, buffers = IndexBuilder.before(self.outer, rewriter), list[SSAValue]()
        for value in self.packed:
            shape = [self.sweep.width, *shape_of(value)]
            allocation = memref.AllocOp.get(element_of(value), _CACHE_LINE, shape)
            buffers.append(builder.insert(allocation, "packed").memref)
            builder.at(InsertPoint.after(self.outer)).insert(memref.DeallocOp.get(allocation))
        position = Position(builder, (), [*map(Index.of, self.symbols)])
        descend(self.sweep.steps, [self.inner], partial(self._copy, buffers), position, ())
        counter = Index.of(self.inner.body.block.args[0])
        for value, buffer in zip(self.packed, buffers):
            assert isinstance(value.owner, Operation)
            at = Position(IndexBuilder.before(value.owner, rewriter), (counter,), position.symbols)
            rewriter.replace_all_uses_with(value, self._access(buffer, value, at).results[0])
        _erase_dead(self.invariant, rewriter)

    def _copy(self, buffers: Sequence[SSAValue], position: Position, _: Values) -> Values:
        builder = position.builder
        counter = self.inner.body.block.args[0]
        copies: dict[SSAValue, SSAValue] = {counter: builder.value(position.dims[0])}
        ops = [builder.insert(op.clone(copies)) for op in self.invariant]
        for value, buffer in zip(self.packed, buffers):
            self._access(buffer, copies[value], position, stores=True)
        _erase_dead(ops, builder.rewriter)
        return ()

    def _access(
        self, buffer: SSAValue, value: SSAValue, position: Position, stores: bool = False
    ) -> Operation:
        """To the row of an iteration: by its distance from the first, if that is one expression."""
        (counter,), rank = position.dims, len(shape_of(value))
        match next(step for step in self.sweep.steps if isinstance(step, Loop)).lower:
            case ((first,),):
                row = counter - position.index(first)
            case _:
                row = counter % self.sweep.width
        operands, map = applied_map([row, *[Index(0)] * rank], position.builder)
        kinds = (
            (affine.VectorLoadOp, affine.VectorStoreOp) if rank else (affine.LoadOp, affine.StoreOp)
        )
        op = kinds[stores].create(
            operands=[*[value] * stores, buffer, *operands],
            result_types=[] if stores else [value.type],
            properties={"map": map},
        )
        return position.builder.insert(op)


def _erase_dead(ops: Sequence[Operation], rewriter: PatternRewriter) -> None:
    for op in filter(is_dead, reversed(ops)):
        rewriter.erase(op)


def _fits_a_row(type: Attribute) -> bool:
    if not isa(type, VectorType):
        return is_number(type)
    return bool(type.shape) and not type.get_num_scalable_dims() and is_lane(type.element_type)


def plan_packing(inner: Operation, memory: MemoryAnalysis) -> Packing:
    outer = inner.parent_op()
    while isinstance(outer, affine.IfOp):
        outer = outer.parent_op()
    if not isinstance(inner, affine.ForOp) or not isinstance(outer, affine.ForOp):
        raise Refusal(inner, "expected an 'affine.for' inside another")
    assert outer.parent is not None
    memory.assumed.clear()
    overlaps, counter = Overlaps(outer.parent, memory), inner.body.block.args[0]
    writes = [effect for effect in memory.effects(outer) if effect.kind is not READ]
    refusal = Refusal(
        inner, "each load of the loop depends on the loop around it, or not on this one"
    )
    invariant, moving, loaded = dict[Operation, None](), set[SSAValue]([counter]), set[SSAValue]()
    for op in inner.body.block.ops:
        if not (isinstance(op, _Load) or (is_movable(op) and not op.regions)) or not all(
            value is counter or value.owner in invariant or not outer.is_ancestor(value.owner)
            for value in op.operands
        ):
            continue
        if isinstance(op, _Load):
            (read,) = memory.effects(op)
            if write := next((w for w in writes if overlaps.may_overlap(read, w, True)), None):
                reason = (
                    f"the outer loop may write what the inner reads of {buffer_name(op.memref)}"
                )
                refusal = Refusal(inner, reason).note(op, "the load").note(write.op, "the write")
                continue
            overlaps.assume_apart(op.memref, {write.target for write in writes})
        invariant[op] = None
        if moving.intersection(op.operands):
            moving.update(op.results)
            if isinstance(op, _Load) or loaded.intersection(op.operands):
                loaded.update(op.results)
    packed = [
        value
        for op in invariant
        for value in op.results
        if value in loaded and not is_buffer(value)
        if any(use.operation not in invariant for use in value.uses)
    ]
    if not packed:
        raise refusal
    if odd := next((value for value in packed if not _fits_a_row(value.type)), None):
        raise Refusal(inner, f"a buffer cannot hold a row of {odd.type}").note(odd, "the value")
    with refusing(inner):
        sweep = overlaps.sweep(inner)
    symbols = overlaps.indexing.values
    return Packing(inner, outer, [*invariant], packed, sweep, symbols, set(memory.assumed))
