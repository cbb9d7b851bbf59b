"""Which of the nests before an anchor fuse with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.ir import Operation

from xdsl_ext.analysis.affine_values import band
from xdsl_ext.analysis.memory import Memory
from xdsl_ext.analysis.polyhedral.scanning import Layout
from xdsl_ext.analysis.polyhedral.search import Fusion, Policy, Rejected
from xdsl_ext.analysis.polyhedral.sets import Unsupported
from xdsl_ext.rewrites.affine.between import Between, displaced
from xdsl_ext.rewrites.affine.wording import explain
from xdsl_ext.rewrites.refusal import Refusal

REACH = 32
"""After this many nests in a row that do not fuse, those further back are not tried."""


@dataclass(frozen=True)
class Plan:
    layout: Layout
    displaced: Sequence[Operation]
    """The ops between the nests that move behind the fused nest."""


def plan_fusion(anchor: Operation, memory: Memory, policy: Policy) -> Plan | list[Refusal]:
    """Gather nests greedily, the nearest first. If none joins, say why for each that was tried."""
    if not band(anchor) or not any(map(band, _before(anchor))):
        return []
    between, fusion = Between(anchor, memory), Fusion(anchor, memory, policy)
    nests, refusals = {anchor: None}, list[Refusal]()
    passed, misses = list[Operation](), 0
    for op in _before(anchor):
        if not band(op):
            passed.append(op)
            continue
        try:
            if between.shares_buffer(op):
                for other in passed:
                    between.add_other(other)
                passed.clear()
                between.check(op, anchor)
                _join(fusion, op, anchor)
                between.add_nest(op)
                nests[op], misses = None, 0
                continue
            if not misses:
                raise Refusal(anchor, "the loops share no buffer")
        except Refusal as refusal:
            refusal.notes.insert(0, (op, "the first loop"))
            refusals.append(refusal)
        passed.append(op)
        if (misses := misses + 1) == REACH:
            break
    if len(nests) == 1:
        return refusals
    try:
        return Plan(fusion.finish(), displaced(next(reversed(nests)), nests, memory))
    except Unsupported as failure:
        return [Refusal(anchor, str(failure))]


def _join(fusion: Fusion, nest: Operation, anchor: Operation) -> None:
    try:
        fusion.join(nest)
    except Rejected as rejected:
        raise explain(anchor, rejected) from None
    except Unsupported as failure:
        raise Refusal(anchor, str(failure)) from None


def _before(op: Operation) -> Iterator[Operation]:
    earlier = op.prev_op
    while earlier is not None:
        yield earlier
        earlier = earlier.prev_op
