"""Unrolling a loop so that the copies of its body share their inner loops.

A body is a sequence of *stages*: an inner `scf.for` or `affine.for`, or a run of other ops. The new
body takes the stages in turn. It repeats a run for each copy, and does the same in an inner loop.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import NamedTuple, TypeAlias

from xdsl.dialects import affine, scf
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.aliasing import Origin, base, conflict, origin
from xdsl_ext.analysis.dominance import outside_uses
from xdsl_ext.analysis.effects import Effect, is_pure
from xdsl_ext.analysis.indices import Index
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.loops.counted import empty_like, from_index, to_index
from xdsl_ext.rewrites.loops.independence import distances
from xdsl_ext.rewrites.loops.unroll import Unrolling, plan_unrolling
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.carried import updated_by_box
from xdsl_ext.rewrites.tiling.partition import is_disjoint

_FAILED = "failed to unroll and jam"

_Copy: TypeAlias = dict[SSAValue, SSAValue]
"""What each value of the old body is in one copy."""


def _is_for(op: Operation) -> bool:
    return isinstance(op, scf.ForOp | affine.ForOp)


def _stages(loop: Loop) -> Iterator[Loop | list[Operation]]:
    for are_loops, group in groupby(list(loop.body.ops)[:-1], _is_for):
        ops = list(group)
        yield from map(Loop, ops) if are_loops else [ops]


@dataclass(frozen=True)
class Jamming(Unrolling):
    chained: Collection[SSAValue]
    """The carried values that each copy hands to the next. Of the others, each has its own."""
    noalias: Collection[SSAValue]

    def apply(self, rewriter: PatternRewriter) -> None:
        mark_noalias(self.noalias, rewriter)
        super().apply(rewriter)

    def repeat(self, builder: IndexBuilder, step: Index) -> None:
        loop, rewriter = self.loop, builder.rewriter
        *old, terminator = loop.body.ops
        stages, (variable,) = list(_stages(loop)), loop.variables
        copies: list[_Copy] = [{x: x for x in loop.carried} for _ in range(self.factor)]
        if variable.uses:
            start = to_index(builder, variable)
            for number, copy in enumerate(copies[1:], 1):
                copy[variable] = from_index(builder, start + step * number, variable.type)
        self._interleave(builder, loop, stages, copies)
        terminator.operands = [copies[-1].get(value, value) for value in terminator.operands]
        rewriter.notify_op_modified(terminator)
        for op in reversed(old):
            rewriter.erase(op)

    def _interleave(
        self,
        builder: IndexBuilder,
        loop: Loop,
        stages: Sequence[Loop | list[Operation]],
        copies: Sequence[_Copy],
    ) -> None:
        yields = zip(loop.carried, loop.terminator.operands, strict=True)
        chains = [(old, new) for old, new in yields if old in self.chained]

        def hand_on(earlier: _Copy, later: _Copy) -> None:
            """Until the next value is there, the plan lets nothing tell it from the last."""
            for old, new in chains:
                is_pending = new.owner.parent is loop.body
                later[old] = earlier.get(new, earlier[old] if is_pending else new)

        for stage in [*stages, []]:
            for number, copy in enumerate(copies):
                if number:
                    hand_on(copies[number - 1], copy)
                if not isinstance(stage, Loop):
                    builder.rewriter.insert([op.clone(copy) for op in stage], builder.point)
            if isinstance(stage, Loop):
                self._share(builder, stage, copies)

    def _share(self, builder: IndexBuilder, loop: Loop, copies: Sequence[_Copy]) -> None:
        """Build one loop that runs the body of `loop` for all the copies."""
        # For each new carried value: the position of the old one, and the copies that it serves.
        slots = [
            (position, copies if old in self.chained else [copy])
            for copy in copies
            for position, old in enumerate(loop.carried)
            if copy is copies[0] or old not in self.chained
        ]
        inits = [served[0].get(loop.inits[n], loop.inits[n]) for n, served in slots]
        shared = empty_like(loop, inits, copies[0])
        builder.rewriter.insert(shared.op, builder.point)
        for copy in copies:
            copy[loop.variables[0]] = shared.variables[0]
        for (n, served), argument, result in zip(slots, shared.carried, shared.op.results):
            argument.name_hint = loop.carried[n].name_hint
            for copy in served:
                copy |= {loop.carried[n]: argument, loop.op.results[n]: result}
        inside = builder.at(InsertPoint.before(shared.terminator))
        self._interleave(inside, loop, list(_stages(loop)), copies)
        nexts = loop.terminator.operands
        shared.terminator.operands = [served[-1].get(nexts[n], nexts[n]) for n, served in slots]


def plan_unroll_and_jam(op: Operation, factor: int) -> Jamming:
    """Plan to run `factor` iterations of an `scf.for` or an `affine.for` interleaved."""
    (unrolling,) = plan_unrolling([op], factor, _FAILED, clamp=True)
    loop, factor, memory = unrolling.loop, unrolling.factor, MemoryAnalysis(op)
    chained: set[SSAValue] = set()
    if factor > 1:
        _check_bounds(loop, set(loop.body.args))
        chained = _chained(loop)
        _check_memory(loop, factor, memory)
    return Jamming(loop, factor, chained, memory.assumed)


def _check_bounds(loop: Loop, varying: set[SSAValue]) -> None:
    """Refuse an inner loop whose range may differ between the copies."""
    for op in loop.body.ops:
        if _is_for(op):
            inner = Loop(op)
            if not varying.isdisjoint(op.operands[: inner.first_init]):
                reason = f"{_FAILED}: the range of an inner loop may change with the iteration"
                raise Refusal(loop.op, reason).note(op, "the inner loop")
            varying.update(inner.carried, op.results)
            _check_bounds(inner, varying)
        elif not is_pure(op) or any(value in varying for _, value in outside_uses(op)):
            varying.update(op.results)


def _chained(loop: Loop) -> set[SSAValue]:
    """The carried values, with those of inner loops that only pass one of them through."""
    stage_of: dict[object, int] = {}
    for number, stage in enumerate(_stages(loop)):
        stage_of |= dict.fromkeys([stage.op] if isinstance(stage, Loop) else stage, number)
    nexts: dict[SSAValue, SSAValue] = dict(zip(loop.carried, loop.terminator.operands, strict=True))

    def early_user(value: BlockArgument) -> Operation | None:
        """An op that would need the value before the previous copy has computed it."""
        source: SSAValue = value
        for _ in nexts:
            source = nexts.get(source, source)
        if isinstance(op := source.owner, Operation) and op in stage_of:
            ready = stage_of[op] + _is_for(op)
            for use in value.uses:
                if stage_of.get(loop.body.find_ancestor_op_in_block(use.operation), ready) < ready:
                    return use.operation
        return None

    chained: set[SSAValue] = set(nexts)
    for position, value in enumerate(loop.carried):
        if user := early_user(value):
            tensor = updated_by_box(loop, position)
            if tensor is None or not is_disjoint(tensor.box, [loop]):
                reason = f"{_FAILED}: an iteration needs what the one before computes later on"
                raise Refusal(loop.op, reason).note(user, "it needs the carried value here")
            for inner in tensor.nest[1:]:
                chained.add(value := inner.carried[inner.inits.index(value)])
    return chained


class _Access(NamedTuple):
    effect: Effect
    loops: tuple[Loop, ...]
    """The shared loops around it."""
    stages: tuple[int, ...]
    """Its stage in the outermost body, and then in that of each of those."""


def _accesses(loop: Loop, memory: MemoryAnalysis) -> Iterator[_Access]:
    for number, stage in enumerate(_stages(loop)):
        if isinstance(stage, Loop):
            for effect, loops, stages in _accesses(stage, memory):
                yield _Access(effect, (stage, *loops), (number, *stages))
        else:
            yield from (_Access(each, (), (number,)) for op in stage for each in memory.effects(op))


def _check_memory(loop: Loop, factor: int, memory: MemoryAnalysis) -> None:
    for first, second in product(_accesses(loop, memory), repeat=2):
        if _may_overtake(first, second, loop, factor, memory) and not _is_cleared_exactly(
            first, second, loop, factor, memory
        ):
            reason = f"{_FAILED}: an iteration may depend on an earlier one that it would overtake"
            refusal = Refusal(loop.op, reason).note(first.effect.op, "this access")
            raise refusal.note(second.effect.op, "may conflict with this one in a later iteration")


def _is_cleared_exactly(
    first: _Access, second: _Access, loop: Loop, factor: int, memory: MemoryAnalysis
) -> bool:
    """In affine loops isl decides what distances cannot, and names the iterations of a refusal."""
    shared = [x.op for x, y in zip(first.loops, second.loops) if x == y]
    op, a, b = loop.op, first.effect, second.effect
    if not isinstance(op, affine.ForOp) or not all(isinstance(x, affine.ForOp) for x in shared):
        return False
    from xdsl_ext.analysis.polyhedral.overlap import Overlaps  # These load isl.
    from xdsl_ext.analysis.polyhedral.sets import Unsupported
    from xdsl_ext.rewrites.affine.remarks import forbidden_by

    assert op.parent is not None
    overlaps, reach = Overlaps(op.parent, memory), factor * op.step.value.data
    is_earlier = second.stages[len(shared)] < first.stages[len(shared)]
    try:
        witness = overlaps.overtaking(a, b, 1 + len(shared), reach, is_earlier)
    except Unsupported:
        return False
    if witness and witness.example:
        raise forbidden_by(op, witness, prefix=f"{_FAILED}: ")
    if witness is None and a.target:
        overlaps.assume_apart(a.target, [b.target])
    return witness is None


def _may_overtake(
    first: _Access, second: _Access, loop: Loop, factor: int, memory: MemoryAnalysis
) -> bool:
    """Whether `second`, in a later copy, may run before a `first` with which it conflicts."""
    shared = [x for x, y in zip(first.loops, second.loops) if x == y]
    is_earlier = second.stages[len(shared)] < first.stages[len(shared)]
    a, b = first.effect, second.effect
    if not (shared or is_earlier) or conflict([a], [b]) is None:
        return False
    if a.target and b.target and base(a.target) is base(b.target):
        if origin(a.target) is Origin.ALLOCATION and loop.op.is_ancestor(base(a.target).owner):
            return False
    elif memory.assume_distinct(a.target, b.target):
        return False
    outer, *inner = distances(a, b, [loop, *shared], memory)
    if outer.greatest < 1 or outer.least >= factor or outer.least > outer.greatest:
        return False
    for distance in inner:
        if distance.least > min(0, distance.greatest):
            return False
        if distance.least < 0:
            return True
    return is_earlier
