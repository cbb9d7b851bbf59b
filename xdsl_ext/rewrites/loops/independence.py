"""Whether two loops with one range can run as one, as far as memory goes."""

from collections.abc import Iterable, Iterator
from itertools import product

from xdsl.dialects import memref, vector
from xdsl.dialects.builtin import AffineMapAttr, VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.utils.hints import isa

from xdsl_ext.analysis.aliasing import conflict
from xdsl_ext.analysis.effects import Effect, effects
from xdsl_ext.analysis.indices import Index, read
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.position import precedes
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.layouts import overlaps_itself
from xdsl_ext.rewrites.tiling.memory import Surroundings
from xdsl_ext.rewrites.tiling.partition import is_disjoint
from xdsl_ext.rewrites.tiling.slices import ONE, Box, Span, box_of


def check_independent(target: Loop, source: Loop) -> None:
    """Refuse unless `target` can move to `source`, and they meet only in equal iterations."""
    surroundings, moved = Surroundings(target.op), effects(target.op)

    def conflicts(ops: Iterable[Operation]) -> Iterator[tuple[Effect, Effect]]:
        for a, b in product(moved, (effect for op in ops for effect in effects(op))):
            may_conflict = conflict([a], [b], distinct_arguments=False)
            if may_conflict and surroundings.may_overlap(a.target, b.target):
                yield a, b

    for _, crossed in conflicts(_between(target.op, source.op)):
        reason = "target cannot move past an op that may use the same memory"
        raise Refusal(target.op, reason).note(crossed.op, "the op in between")
    for a, b in conflicts([source.op]):
        if not _meet_in_one_iteration(a, target, b, source):
            refusal = Refusal(target.op, "the loops are not independent")
            raise refusal.note(a.op, "this access").note(b.op, "may conflict with this one")


def _between(a: Operation, b: Operation) -> Iterator[Operation]:
    first, last = (a, b) if precedes(a, b) else (b, a)
    op = first.next_op
    while op is not None and op is not last:
        yield op
        op = op.next_op


def _meet_in_one_iteration(a: Effect, in_a: Loop, b: Effect, in_b: Loop) -> bool:
    """Whether two accesses share memory only in iterations that fusion makes one."""
    x, y = _footprint(a, in_a), _footprint(b, in_b)
    if x is None or y is None or x[0] is not y[0] or overlaps_itself(x[0]):
        return False
    rename: dict[SSAValue, Index] = dict(zip(in_a.variables, map(Index.of, in_b.variables)))
    renamed = (Span(s.offset.substitute(rename), s.size.substitute(rename), s.stride) for s in x[1])
    return is_disjoint(tuple(s for s, t in zip(y[1], renamed, strict=True) if s == t), [in_b])


def _accessed(op: Operation) -> Box | None:
    """The box that a load or a store touches in its buffer."""
    match op:
        case memref.LoadOp() | memref.StoreOp():
            return tuple(Span(read(index), ONE) for index in op.indices)
        case vector.LoadOp() | vector.TransferReadOp():
            type = op.result.type
        case vector.StoreOp() | vector.TransferWriteOp():
            type = op.vector.type
        case _:
            return None
    assert isa(type, VectorType)
    rank, shape = len(op.indices), type.get_shape()
    if len(shape) > rank or type.get_num_scalable_dims():
        return None
    straight = AffineMapAttr(AffineMap.minor_identity(rank, len(shape)))
    if op.properties.get("permutation_map", straight) != straight:
        return None
    sizes = [1] * (rank - len(shape)) + list(shape)
    return tuple(Span(read(at), Index(size)) for at, size in zip(op.indices, sizes, strict=True))


def _footprint(effect: Effect, loop: Loop) -> tuple[SSAValue, Box] | None:
    """A buffer from outside the loop, and a box in it that holds what one iteration touches."""
    buffer, box = effect.target, _accessed(effect.op)
    while buffer is not None and loop.op.is_ancestor(view := buffer.owner):
        if not isinstance(view, memref.SubviewOp):
            return None
        buffer, box = view.source, box_of(view)
    return None if buffer is None or box is None else (buffer, box)
