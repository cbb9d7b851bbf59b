"""Local copies: dense ones of the subviews that a structured op takes, and those of tensors."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from xdsl.dialects import bufferization, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, NoneAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue, Use
from xdsl.ir.affine import AffineDimExpr, AffineExpr
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.effects import READ, has_fixed_body, is_buffer
from xdsl_ext.analysis.indices import Index, extents, static_bound
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.slices import ZERO, Span
from xdsl_ext.dialects.interfaces import LoopLike, RegionBranch, lookup
from xdsl_ext.dialects.linalg import NAMED_OPS
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.operands import element_type_of
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.layout.neutral import padding_element, padding_values
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import Axis, axes_of
from xdsl_ext.rewrites.tiling.ordering import output_dependence_loops
from xdsl_ext.rewrites.tiling.tileable import extract_box


@dataclass(frozen=True)
class Allocator:
    on_stack: bool = False
    alignment: int | None = None
    memory_space: Attribute | None = None

    def allocate(
        self, builder: IndexBuilder, element: Attribute, sizes: Sequence[Index]
    ) -> SSAValue:
        shape = [Axis.of(size).declared for size in sizes]
        dynamic = [builder.value(size) for size in sizes if size.terms]
        kind, space = memref.AllocaOp if self.on_stack else memref.AllocOp, self.memory_space
        op = kind.get(element, self.alignment, shape, dynamic, memory_space=space or NoneAttr())
        return builder.insert(op, "local").memref


@dataclass(frozen=True)
class Promotion:
    op: Operation
    sizes: Mapping[int, Sequence[Index]]
    """Those of the local buffer of each promoted operand."""
    padding: Mapping[int, Attribute | None]
    """The constant for each operand that the op gets whole, however little of it is data."""
    noalias: Collection[SSAValue]

    def apply(self, rewriter: PatternRewriter, allocator: Allocator) -> Operation:
        op, model = self.op, Structured.of(self.op)
        assert model is not None
        mark_noalias(self.noalias, rewriter)
        before = IndexBuilder.before(op, rewriter)
        after = before.at(InsertPoint.after(op))
        for position, sizes in self.sizes.items():
            view = model.operands[position]
            local = part = allocator.allocate(before, element_type_of(view), sizes)
            if tuple(sizes) != extents(view):
                part = extract_box(before, local, tuple(Span(ZERO, n) for n in extents(view)))
            if position in self.padding:
                value = padding_element(before, view, self.padding[position])
                before.insert(NAMED_OPS["fill"]([value], [local]))
            before.insert(NAMED_OPS["copy"]([view], [part]))
            op.operands[position] = local if position in self.padding else part
            if position >= len(model.inputs):
                after.insert(NAMED_OPS["copy"]([part], [view]))
            if not allocator.on_stack:
                after.insert(memref.DeallocOp.get(local))
        rewriter.notify_op_modified(op)
        return op


def plan_promotion(
    op: Operation, operands: Collection[int], full: Collection[int], exact: bool
) -> Promotion:
    """Plan to promote those of these operands that are subviews.

    A buffer has the static bounds of its subview's sizes, unless `exact`. The op gets the whole
    buffer, with padding, for the operands in `full`.
    """
    model = Structured.of(op)
    assert model is not None
    sizes = {
        position: extents(view) if exact else [*map(_capacity, extents(view))]
        for position, view in enumerate(model.operands)
        if position in operands and isinstance(view.owner, memref.SubviewOp)
    }
    if not sizes:
        raise Refusal(op, "failed to apply: none of the operands to promote is a 'memref.subview'")
    memory = MemoryAnalysis(op)
    _check_operands(model, sizes, memory)
    _check_body(model, sizes, memory)
    _check_threads(model, sizes)
    whole = {position: shape for position, shape in sizes.items() if position in full}
    values = padding_values(model, _lengthened_loops(model, whole))
    return Promotion(op, sizes, {n: values.get(n) for n in whole}, memory.assumed)


def _capacity(size: Index) -> Index:
    return size if (bound := static_bound(size)) is None else Index(bound)


def _lengthened_loops(model: Structured, sizes: Mapping[int, Sequence[Index]]) -> set[int]:
    """The loops that run on into padding, on whose length all operands must then agree."""
    lengths: dict[AffineExpr, Index] = {
        index: new
        for n, shape in sizes.items()
        for index, old, new in zip(model.maps[n].results, extents(model.operands[n]), shape)
        if new != old and isinstance(index, AffineDimExpr)
    }
    loops = {loop for index in lengths for loop in index.used_dims()}
    for n, (operand, map) in enumerate(zip(model.operands, model.maps)):
        for index, size in zip(map.results, sizes.get(n, extents(operand))):
            if index.used_dims() & loops and lengths.get(index) != size:
                reason = f"a full tile makes a loop longer, and operand #{n} does not grow with it"
                raise Refusal(model.op, reason)
    return loops


def _check_operands(model: Structured, promoted: Collection[int], memory: MemoryAnalysis) -> None:
    """A copy misses what is written to its original meanwhile, and the other way round."""
    operands, maps = model.operands, model.maps
    outputs = range(len(model.inputs), len(operands))
    inputs = [n for n, value in enumerate(model.inputs) if is_buffer(value) and model.reads(n)]
    for written, other in product(outputs, [*inputs, *outputs]):
        if written not in promoted and other not in promoted:
            continue
        is_same = (operands[other], maps[other]) == (operands[written], maps[written])
        is_pointwise = other in inputs and not output_dependence_loops(model, maps[written])
        if other == written or (is_same and is_pointwise):
            if not memory.assume_injective(operands[written]):
                raise Refusal(model.op, f"the elements of operand #{written} may overlap")
        elif not memory.assume_disjoint(operands[other], operands[written]):
            reason = f"operand #{written} is written and may overlap operand #{other}"
            raise Refusal(model.op, reason)


def _check_body(model: Structured, promoted: Collection[int], memory: MemoryAnalysis) -> None:
    for n, (kind, target, op) in product(promoted, memory.body_effects(model.op)):
        is_written = n >= len(model.inputs) or kind is not READ
        if is_written and not memory.assume_disjoint(target, model.operands[n]):
            refusal = Refusal(model.op, f"its body may reach operand #{n} in another way")
            raise refusal.note(op, "this op has the effect")


def _check_threads(model: Structured, promoted: Collection[int]) -> None:
    """To copy back an element that the op skips could undo what another thread has written."""
    loop = model.op
    while loop and not _is_parallel(loop):
        loop = loop.parent_op()
    for n in promoted:
        if loop and n >= len(model.inputs) and not model.maps[n].is_projected_permutation():
            refusal = Refusal(model.op, f"it may write only a part of operand #{n}")
            raise refusal.note(loop, "another iteration of this parallel loop may write the rest")


def _is_parallel(op: Operation) -> bool:
    """Whether it is a loop in which control does not flow from one iteration to the next."""
    return bool(lookup(op, LoopLike)) and not lookup(op, RegionBranch)


def promote_tensor(value: SSAValue, space: Attribute | None, rewriter: PatternRewriter) -> SSAValue:
    """Give the users of a ranked tensor a new allocation, with its elements unless none looks."""
    owner, uses = value.owner, set(value.uses)
    if isinstance(owner, Block):
        assert owner.first_op is not None
        builder = IndexBuilder.before(owner.first_op, rewriter)
        # The terminator of an `scf.forall` names the shared tensors themselves.
        uses = {use for use in uses if not has_fixed_body(use.operation.parent_op())}
    else:
        builder = IndexBuilder(rewriter, InsertPoint.after(owner), owner.location)
    sizes = [builder.value(size) for declared, size in axes_of(value) if declared == DYNAMIC_INDEX]
    allocation = bufferization.AllocTensorOp(value.type, sizes)
    if space is not None:
        allocation.properties["memory_space"] = space
    local = builder.insert(allocation, "local").tensor
    if not all(map(_overwrites, uses)):
        copy = bufferization.MaterializeInDestinationOp.create(
            operands=[value, local], result_types=[value.type]
        )
        local = builder.insert(copy).results[0]
    rewriter.replace_uses_with_if(value, local, uses.__contains__)
    return local


def _overwrites(use: Use) -> bool:
    model = Structured.of(use.operation)
    if model is None or use.index < len(model.inputs) or model.reads(use.index):
        return False
    map = model.maps[use.index]
    return map.is_projected_permutation() and len(map.results) == model.num_loops
