"""In which iterations the accesses in loops may meet in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from xdsl.dialects import affine, memref, vector
from xdsl.dialects.builtin import AffineMapAttr, VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.utils.hints import isa

from xdsl_ext.analysis.aliasing import conflicts, uses
from xdsl_ext.analysis.dominance import between, is_smaller
from xdsl_ext.analysis.effects import Effect
from xdsl_ext.analysis.indices import Index, at_most, extents, read
from xdsl_ext.analysis.indices.bounds import INDEX, Interval
from xdsl_ext.analysis.indices.reading import results_of
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.slices import ONE, Box, Span, box_of
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.partition import is_disjoint

_TRANSFERS = vector.TransferReadOp, vector.TransferWriteOp


def check_independent(target: Loop, source: Loop, memory: MemoryAnalysis) -> None:
    """Refuse unless `target` can move to `source`, and they meet only in equal iterations."""
    effects = cache(memory.effects)

    def dependences(ops: Iterable[Operation]) -> Iterator[tuple[Effect, Effect]]:
        related = (op for op in ops if not _are_unrelated(target.op, op, effects, memory))
        for a, b in (pair for op in related for pair in conflicts(effects(target.op), effects(op))):
            stays_in_view = not (_may_overrun(a) or _may_overrun(b))
            assume = memory.assume_disjoint if stays_in_view else memory.assume_distinct
            if not assume(a.target, b.target):
                yield a, b

    for _, crossed in dependences(between(target.op, source.op)):
        reason = "target cannot move past an op that may use the same memory"
        raise Refusal(target.op, reason).note(crossed.op, "the op in between")
    for a, b in dependences([source.op]):
        if not _is_loop_independent(a, target, b, source, memory):
            refusal = Refusal(target.op, "the loops are not independent")
            raise refusal.note(a.op, "this access").note(b.op, "may conflict with this one")


def _are_unrelated(
    a: Operation, b: Operation, effects: Callable[[Operation], list[Effect]], memory: MemoryAnalysis
) -> bool:
    """Whether the smaller op touches only temporaries that the larger, which is not read, lacks."""
    small, large = (a, b) if is_smaller(a, b) else (b, a)
    return all(
        buffer
        and memory.is_temporary(buffer)
        and not any(large.is_ancestor(use.operation) for use in uses(buffer))
        for buffer in {effect.target for effect in effects(small)}
    )


def _is_loop_independent(
    a: Effect, in_a: Loop, b: Effect, in_b: Loop, memory: MemoryAnalysis
) -> bool:
    """Whether two accesses share memory only in iterations that fusion makes one."""
    x, y = _footprint(a, in_a), _footprint(b, in_b)
    if x is None or y is None or x[0] is not y[0] or not memory.assume_injective(x[0]):
        return False
    rename: dict[SSAValue, Index] = dict(zip(in_a.variables, map(Index.of, in_b.variables)))
    renamed = (Span(s.offset.substitute(rename), s.size.substitute(rename), s.stride) for s in x[1])
    return is_disjoint(tuple(s for s, t in zip(y[1], renamed, strict=True) if s == t), [in_b])


def distances(a: Effect, b: Effect, nest: Sequence[Loop], memory: MemoryAnalysis) -> list[Interval]:
    """For each loop around both, how many iterations after `a` the access `b` may meet it.

    The bounds for a loop hold where those around it, but for the outermost, are in one iteration.
    """
    x, y = _footprint(a, nest[0]), _footprint(b, nest[0])
    if x is None or y is None or x[0] is not y[0] or not memory.assume_injective(x[0]):
        return [INDEX] * len(nest)
    axes = list(zip(x[1], y[1], strict=True))
    return [_distance(axes, loop, nest[0]) for loop in nest]


def _distance(axes: Sequence[tuple[Span, Span]], loop: Loop, outermost: Loop) -> Interval:
    if not loop.ranges:
        return INDEX
    if loop == outermost and is_disjoint(tuple(s for s, t in axes if s == t), [loop]):
        return Interval(0, 0)
    (least, greatest), (variable,), step = INDEX, loop.variables, loop.ranges[0].step.static
    for s, t in axes if step else ():
        gap, slope = s.offset - t.offset, s.offset.terms.get(variable, 0)
        others = (s.offset - Index.of(variable) * slope).values()
        if any(index.terms for index in (gap, s.size, t.size)) or {s.stride, t.stride} != {ONE}:
            continue
        if any(outermost.op.is_ancestor(value.owner) for value in others):
            continue
        # They meet if `t` has moved on by a number of elements in this range.
        low, high = gap.constant - t.size.constant + 1, gap.constant + s.size.constant - 1
        if pitch := slope * (step or 0):
            low, high, pitch = (low, high, pitch) if pitch > 0 else (-high, -low, -pitch)
            least, greatest = max(least, -(-low // pitch)), min(greatest, high // pitch)
        elif not low <= 0 <= high:
            return Interval(1, 0)
    return Interval(least, greatest)


def _accessed(op: Operation) -> Box | None:
    """The box that a load or a store touches in its buffer."""
    match op:
        case memref.LoadOp() | memref.StoreOp():
            return tuple(Span(read(index), ONE) for index in op.indices)
        case affine.LoadOp() | affine.StoreOp():
            return tuple(Span(index, ONE) for index in results_of(op.map.data, op.indices))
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


def _may_overrun(effect: Effect, first_axis: int = 0) -> bool:
    """Whether the lanes of a vector may run past the end of an axis, and on into other memory.

    Those of a transfer cannot: they are masked off there, or declared to be in bounds.
    """
    op, buffer = effect.op, effect.target
    types = (*op.operand_types, *op.result_types)
    if buffer is None or isinstance(op, _TRANSFERS) or not any(isa(t, VectorType) for t in types):
        return False
    if (box := _accessed(op)) is None:
        return True
    axes = zip(box[first_axis:], extents(buffer)[first_axis:], strict=True)
    return not all(span.size == ONE or at_most(span.end, size) for span, size in axes)


def _footprint(effect: Effect, loop: Loop) -> tuple[SSAValue, Box] | None:
    """A buffer from outside the loop, and a box in it that holds what one iteration touches."""
    buffer, box = effect.target, _accessed(effect.op)
    while buffer is not None and loop.op.is_ancestor(view := buffer.owner):
        if not isinstance(view, memref.SubviewOp) or _may_overrun(effect):
            return None
        buffer, box = view.source, box_of(view)
    return None if buffer is None or box is None or _may_overrun(effect, 1) else (buffer, box)
