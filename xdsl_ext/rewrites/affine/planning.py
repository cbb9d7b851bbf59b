"""Which of the nests before an anchor fuse with it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from xdsl_ext.analysis.affine_values import band
from xdsl_ext.analysis.effects import READ
from xdsl_ext.analysis.memory import MemoryAnalysis, ModRef
from xdsl_ext.analysis.polyhedral.scanning import FusedNest
from xdsl_ext.analysis.polyhedral.search import Fusion, Policy, Rejected
from xdsl_ext.analysis.polyhedral.sets import Unsupported
from xdsl_ext.rewrites.affine.intervening import InterveningOps, displaced
from xdsl_ext.rewrites.affine.remarks import explain
from xdsl_ext.rewrites.refusal import Refusal

REACH = 32
"""After this many nests in a row that do not fuse, those further back are not tried."""


@dataclass(frozen=True)
class Plan:
    fused: FusedNest
    displaced: Sequence[Operation]
    """The ops between the nests that move behind the fused nest."""
    noalias: Collection[SSAValue]


def plan_fusion(anchor: Operation, memory: MemoryAnalysis, policy: Policy) -> Plan | list[Refusal]:
    """Gather nests greedily, the nearest first. If none joins, say why for each that was tried."""
    if not band(anchor) or not any(map(band, _before(anchor))):
        return []
    intervening, fusion = InterveningOps(anchor, memory), Fusion(anchor, memory, policy)
    nests, refusals = {anchor: None}, list[Refusal]()
    passed, misses = list[Operation](), 0
    for op in _before(anchor):
        if not band(op):
            passed.append(op)
            continue
        try:
            if intervening.shares_buffer(op):
                for other in passed:
                    intervening.add_other(other)
                passed.clear()
                intervening.check(op, anchor)
                _join(fusion, op, anchor, memory)
                intervening.add_nest(op)
                nests[op], misses = None, 0
                continue
            if not misses:
                raise _unrelated(anchor, passed, intervening)
        except Refusal as refusal:
            refusal.notes.insert(0, (op, "the first loop"))
            refusals.append(refusal)
        passed.append(op)
        if (misses := misses + 1) == REACH:
            break
    if len(nests) == 1:
        return refusals
    try:
        fused = fusion.finish()
    except Unsupported as failure:
        return [Refusal(anchor, str(failure))]
    moved = displaced(next(reversed(nests)), nests, memory)
    return Plan(fused, moved, _relied_on(fused, moved, memory))


def _relied_on(
    fused: FusedNest, moved: Collection[Operation], memory: MemoryAnalysis
) -> set[SSAValue]:
    """The arguments that must be distinct, because accesses to them may trade places."""
    memory.assumed.clear()
    bodies = {body.op: body for body in fused.bodies}
    # What the nests so far touch, and the displaced ops: a later op that is neither overtakes both.
    in_nests, in_moved = set[ModRef](), set[ModRef]()
    op = fused.bodies[0].op
    while bodies:
        assert op is not None
        bases = (ModRef(memory.base(e.target), e.kind is not READ) for e in memory.effects(op))
        own = {
            modref for modref in bases if not (modref.buffer and memory.is_temporary(modref.buffer))
        }
        if op in moved:
            in_moved |= own
        else:
            body = bodies.pop(op, None)
            reordered = in_nests | in_moved | (own if body and not body.in_order else set())
            for a, b in product(own, reordered):
                if a.writes or b.writes:
                    memory.assume_distinct(a.buffer, b.buffer)
                    if a.buffer and a.buffer is b.buffer:
                        memory.assume_injective(a.buffer)
            in_nests |= own if body else set()
        op = op.next_op
    return set(memory.assumed)


def _unrelated(
    anchor: Operation, between: Sequence[Operation], intervening: InterveningOps
) -> Refusal:
    for op in between:
        if isinstance(op, func.CallOp) and intervening.shares_buffer(op):
            reason = "the loops share no buffer, and fusion does not see into a call"
            return Refusal(anchor, reason).note(op, "the call")
    return Refusal(anchor, "the loops share no buffer")


def _join(fusion: Fusion, nest: Operation, anchor: Operation, memory: MemoryAnalysis) -> None:
    try:
        fusion.join(nest)
    except Rejected as rejected:
        raise explain(anchor, rejected, memory) from None
    except Unsupported as failure:
        raise Refusal(anchor, str(failure)) from None


def _before(op: Operation) -> Iterator[Operation]:
    earlier = op.prev_op
    while earlier is not None:
        yield earlier
        earlier = earlier.prev_op
