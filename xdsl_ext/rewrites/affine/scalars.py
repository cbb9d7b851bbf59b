"""Scalar replacement: an element that is in a value already is not loaded, nor stored in vain."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from xdsl.dialects import affine, memref
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.traits import IsolatedFromAbove

from xdsl_ext.analysis.effects import READ, Effect
from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.indices.reading import results_of
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.polyhedral.accesses import AffineAccess
from xdsl_ext.analysis.polyhedral.overlap import Overlaps
from xdsl_ext.dialects.interfaces import LoopLike, RunsOneRegion, is_buffer, lookup
from xdsl_ext.rewrites.affine.building import empty_guard
from xdsl_ext.rewrites.affine.maps import bounds
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.loops.counted import with_inits
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.scopes import lower_for_lack_of_symbols

WINDOW = 64
"""How many elements are followed at a time."""

Follow: TypeAlias = Callable[[Operation, Operation], object]
"""Is told of each loop that another replaces."""


class _Element(NamedTuple):
    """Or a vector of them."""

    buffer: SSAValue
    subscripts: tuple[Index, ...]
    type: Attribute

    @staticmethod
    def of(op: Operation) -> "_Element | None":
        if not isinstance(op, AffineAccess) or is_buffer(moved := _moved(op)):
            return None
        return _Element(op.memref, tuple(results_of(op.map.data, op.indices)), moved.type)

    def is_beside(self, other: "_Element") -> bool:
        """Whether both are scalars at a constant distance, which needs no isl to see."""
        return (
            self.buffer is other.buffer
            and not any(isinstance(each.type, VectorType) for each in (self, other))
            and any((a - b).static for a, b in zip(self.subscripts, other.subscripts))
        )


def _is_isolated(op: Operation) -> bool:
    return op.has_trait(IsolatedFromAbove, value_if_unregistered=False)


def _blocks(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def _moved(op: Operation) -> SSAValue:
    return (op.results or op.operands)[0]


class _Known(NamedTuple):
    """An access that nothing has disturbed since."""

    effect: Effect
    passed: frozenset[SSAValue | None] = frozenset()
    """The buffers of the accesses since, which are other elements."""


@dataclass
class _Planner:
    overlaps: Overlaps
    forwarded: dict[Operation, Operation] = field(default_factory=dict[Operation, Operation])
    """From each load that can go to the access that has its value."""
    overwritten: list[Operation] = field(default_factory=list[Operation])
    _elements: dict[Operation, _Element | None] = field(
        default_factory=dict[Operation, _Element | None]
    )

    def element(self, op: Operation) -> _Element | None:
        if op not in self._elements:
            self._elements[op] = _Element.of(op)
        return self._elements[op]

    def undisturbed(
        self, table: Mapping[_Element, _Known], effects: Sequence[Effect]
    ) -> dict[_Element, _Known]:
        buffers = frozenset(effect.target for effect in effects)
        return {
            element: _Known(known.effect, known.passed | buffers)
            for element, known in table.items()
            if not any(self._may_overlap(element, known.effect, other) for other in effects)
        }

    def _may_overlap(self, element: _Element, effect: Effect, other: Effect) -> bool:
        if (theirs := self.element(other.op)) and element.is_beside(theirs):
            return self.overlaps.memory.may_overlap_itself(element.buffer)
        return element == theirs or self.overlaps.may_overlap(effect, other)

    def visit(self, block: Block, held: Mapping[_Element, _Known]) -> None:
        """`held` has the elements whose values are known at the start of the block."""
        unread: dict[_Element, _Known] = {}
        for op in block.ops:
            effects, element = self.overlaps.memory.effects(op), self.element(op)
            if element and (known := held.get(element) if op.results else unread.get(element)):
                self.overlaps.assume_apart(element.buffer, known.passed)
                if op.results:
                    self.forwarded[op] = known.effect.op
                    continue
                self.overwritten.append(known.effect.op)
            if effects:
                held = self.undisturbed(held, [each for each in effects if each.kind is not READ])
                unread = self.undisturbed(unread, [each for each in effects if each.kind is READ])
            is_inline = lookup(op, LoopLike) or lookup(op, RunsOneRegion)
            for inner in () if _is_isolated(op) else _blocks(op):
                self.visit(inner, held if is_inline else {})
            if element:
                held = dict([*held.items(), (element, _Known(effects[0]))][-WINDOW:])
                if not op.results:
                    unread = dict([*unread.items(), (element, _Known(effects[0]))][-WINDOW:])


@dataclass(frozen=True)
class Forwarding:
    forwarded: Mapping[Operation, Operation]
    overwritten: Sequence[Operation]
    noalias: Collection[SSAValue]

    def apply(self, rewriter: PatternRewriter) -> None:
        mark_noalias(self.noalias, rewriter)
        for load, source in self.forwarded.items():
            rewriter.replace(load, (), [_moved(source)])
        for store in self.overwritten:
            rewriter.erase(store)


def plan_forwarding(block: Block, memory: MemoryAnalysis) -> Forwarding:
    memory.assumed.clear()
    planner = _Planner(Overlaps(_around_nest(block), memory))
    planner.visit(block, {})
    return Forwarding(planner.forwarded, planner.overwritten, set(memory.assumed))


def _around_nest(block: Block) -> Block:
    """The block that holds the outermost affine op around this one."""
    while isinstance(op := block.parent_op(), affine.ForOp | affine.IfOp) and op.parent:
        block = op.parent
    return block


@dataclass(frozen=True)
class Promotion:
    """Loads elements before a loop, carries them through it, and stores them after it."""

    loop: affine.ForOp
    accesses: Sequence[Sequence[AffineAccess]]
    """All those to each element, in order."""
    always_runs: bool
    noalias: Collection[SSAValue]

    def apply(self, rewriter: PatternRewriter, follow: Follow) -> None:
        mark_noalias(self.noalias, rewriter)
        old, builder = self.loop, IndexBuilder.before(self.loop, rewriter)
        guard, body = None, old.body.block
        if not self.always_runs:
            lowers, uppers = bounds(old)
            tests = [upper - lower - 1 for lower in lowers for upper in uppers]
            guard = empty_guard(tests, (), builder, old.inits)
            builder = builder.at(InsertPoint.at_end(guard.then_region.block))
        inits, stores = list(old.inits), list[Operation]()
        for accesses in self.accesses:
            value = builder.insert(_load_of(accesses[0])).results[0]
            if store := next((op for op in accesses if not op.results), None):
                inits.append(value)
                stores.append(store.clone())
                value = rewriter.insert_block_argument(body, len(body.args), value.type)
            for op in accesses:
                value = value if op.results else op.operands[0]
                rewriter.replace(op, (), [value] * len(op.results))
            if store and (end := body.last_op):
                end.operands = [*end.operands, value]
        new = builder.insert(with_inits(Loop(old), inits, rewriter).op)
        results = new.results[: len(old.results)]
        for store, result in zip(stores, new.results[len(results) :]):
            store.operands[0] = result
            rewriter.insert(store, builder.point)
        if guard:
            builder.insert(affine.YieldOp.get(*results))
        follow(old, new)
        rewriter.replace(old, (), guard.results if guard else results)


def _load_of(op: AffineAccess) -> Operation:
    is_scalar = isinstance(op, affine.LoadOp | affine.StoreOp)
    return (affine.LoadOp if is_scalar else affine.VectorLoadOp).create(
        operands=[op.memref, *op.indices],
        result_types=[_moved(op).type],
        properties={"map": op.map},
    )


def plan_promotion(loop: affine.ForOp, memory: MemoryAnalysis) -> Promotion | None:
    """For the elements that each iteration touches, and that no other op of the loop may."""
    fixed = defaultdict[_Element, list[AffineAccess]](list)
    for op in loop.body.block.ops:
        if (
            isinstance(op, AffineAccess)
            and not any(loop.is_ancestor(value.owner) for value in (op.memref, *op.indices))
            and (element := _Element.of(op))
            and (element in fixed or len(fixed) < WINDOW)
        ):
            fixed[element].append(op)
    if not fixed:
        return None
    memory.assumed.clear()
    planner = _Planner(Overlaps(_around_nest(loop.body.block), memory))
    effects, promoted = memory.effects(loop), list[list[AffineAccess]]()
    for element, accesses in fixed.items():
        own, is_written = set[Operation](accesses), not all(op.results for op in accesses)
        others = [e for e in effects if e.op not in own and (is_written or e.kind is not READ)]
        if planner.undisturbed({element: _Known(memory.effects(accesses[0])[0])}, others):
            planner.overlaps.assume_apart(element.buffer, {effect.target for effect in others})
            promoted.append(accesses)
    always_runs = planner.overlaps.always_runs(loop)
    if not promoted or (not always_runs and planner.overlaps.indexing.has_far_bound(loop)):
        return None  # The test for whether it runs subtracts one bound from another.
    return Promotion(loop, promoted, always_runs, set(memory.assumed))


def replace_scalars(
    root: Operation, rewriter: PatternRewriter, follow: Follow = lambda old, new: None
) -> None:
    """All of it, inside `root` and on it."""
    memory = MemoryAnalysis(root)
    applies = [op for op in root.walk() if isinstance(op, affine.ApplyOp)]
    for op in [op for op in root.walk() if op is root or _is_isolated(op)]:
        for block in _blocks(op):
            plan_forwarding(block, memory).apply(rewriter)
    for allocation in list(_never_read(root)):
        for user in {use.operation: None for use in allocation.results[0].uses}:
            rewriter.erase(user)
        rewriter.erase(allocation)
    for loop in [op for op in root.walk(region_first=True) if isinstance(op, affine.ForOp)]:
        if plan := plan_promotion(loop, memory):
            plan.apply(rewriter, follow)
    lower_for_lack_of_symbols(applies, rewriter)  # What was loaded may now be a counter.


def _never_read(root: Operation) -> Iterator[Operation]:
    for op in root.walk():
        if isinstance(op, memref.AllocOp | memref.AllocaOp) and all(
            isinstance(use.operation, memref.DeallocOp)
            or (isinstance(use.operation, affine.StoreOp | affine.VectorStoreOp) and use.index == 1)
            for use in op.memref.uses
        ):
            yield op
