"""Whether a new buffer is written before it is read, so that it need not be cleared.

A walk through the ops keeps the boxes that are sure to have been written. When it leaves a loop, a
box that each iteration moves on by its own length becomes the box that all of them cover.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from xdsl.dialects import memref
from xdsl.ir import Block, Operation, SSAValue

from xdsl_ext.analysis.aliasing import uses
from xdsl_ext.analysis.indices import Index, Range, at_most, extents, range_of, read
from xdsl_ext.dialects.interfaces import LoopLike, ShapeQuery, lookup
from xdsl_ext.dialects.memref.views import TransposeOp
from xdsl_ext.dialects.mixed import Slice, as_shape, dropped_dims
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.native.analysis.accesses import Access

_MAX_BOXES = 8
_RESHAPES = (memref.CastOp, memref.CollapseShapeOp, memref.ExpandShapeOp)


class _Interval(NamedTuple):
    start: Index
    stop: Index


_Box: TypeAlias = tuple[_Interval, ...]


class _Exposed(Exception):
    """An op may read what has not been written."""


class _Complete(Exception):
    """All has been written."""


def is_written_before_read(allocation: SSAValue) -> bool:
    """An op that hands the buffer on, such as a `return`, counts as reading all of it."""
    op = allocation.owner
    assert isinstance(op, Operation) and op.parent is not None
    try:
        _Walk(allocation, op.parent).block(op.parent, [])
    except _Exposed:
        return False
    except _Complete:
        pass
    return True


class _Walk:
    def __init__(self, allocation: SSAValue, home: Block) -> None:
        self._allocation, self._home = allocation, home
        self._whole: SSAValue | None = None
        """The allocation, or the reshape of it in which boxes are given."""
        self._operands = defaultdict[Operation, list[SSAValue]](list)
        self._visited = defaultdict[Block, set[Operation]](set)
        for use in uses(allocation):
            op: Operation | None = use.operation
            if isinstance(op, memref.DeallocOp) or lookup(op, ShapeQuery):
                continue
            self._operands[op].append(op.operands[use.index])
            while op is not None and op.parent is not None:
                self._visited[op.parent].add(op)
                op = None if op.parent is home else op.parent_op()

    def block(self, block: Block, known: list[_Box]) -> list[_Box]:
        """The boxes that the block writes, given those that were written before it."""
        written: list[_Box] = []
        pending = self._visited[block]
        op = self._allocation.owner if block is self._home else block.first_op
        while pending and isinstance(op, Operation):
            if op in pending:
                pending.remove(op)
                for box in list(self._op(op, known + written)):
                    written = _add(written, box)
                if block is self._home and self._whole and _covers(written, self._all(self._whole)):
                    raise _Complete
            op = op.next_op
        if block is self._home and any(self._visited.values()):  # in other blocks of its region
            raise _Exposed
        return written

    def _op(self, op: Operation, known: list[_Box]) -> Iterator[_Box]:
        access = Access.of(op)
        for buffer in self._operands.get(op, ()):
            if access:
                sizes = access.active or access.sizes
                box = tuple(_Interval(o, o + n) for o, n in zip(access.offsets, sizes))
                writes = access.writes
            elif isinstance(op, memref.CopyOp):
                writes, buffer = op.source is not buffer, _same_elements(buffer)
                box = self._all(buffer)
            else:  # Whoever gets a view can reach the rest of its allocation.
                buffer = self._whole or self._allocation
                box, writes = self._all(buffer), False
            box = self._in_whole(buffer, box)
            if not writes and not _covers(known, box):
                raise _Exposed
            if writes and not (access and (access.active is None or self._may_clip(access))):
                yield box
        for block in (block for region in op.regions for block in region.blocks):
            if block in self._visited:
                yield from _over_iterations(op, self.block(block, known))

    @staticmethod
    def _all(buffer: SSAValue) -> _Box:
        return tuple(_Interval(Index(0), size) for size in extents(buffer))

    @staticmethod
    def _may_clip(access: Access) -> bool:
        limits = extents(access.buffer)
        ends = ((access.offsets[dim] + access.sizes[dim], limits[dim]) for dim in access.clipped)
        return not all(at_most(end, limit) for end, limit in ends)

    def _in_whole(self, buffer: SSAValue, box: _Box) -> _Box:
        while isinstance(view := buffer.owner, memref.SubviewOp | memref.CastOp):
            if isinstance(view, memref.SubviewOp):
                box = _in_source(view, box)
            elif len(shape_of(view.source)) != len(box):
                raise _Exposed
            buffer = view.source
        root = buffer
        while isinstance(root.owner, _RESHAPES):
            root = root.owner.operands[0]
        self._whole = self._whole or buffer
        if root is not self._allocation or buffer is not self._whole:
            raise _Exposed
        return box


def _same_elements(buffer: SSAValue) -> SSAValue:
    """The subview that a buffer is a reshape or a transposition of, or else the buffer."""
    source = buffer
    while isinstance(source.owner, (*_RESHAPES, TransposeOp)):
        source = source.owner.operands[0]
    return source if isinstance(source.owner, memref.SubviewOp) else buffer


def _in_source(view: memref.SubviewOp, box: _Box) -> _Box:
    slice = Slice.of(view)
    if any(read(stride).static != 1 for stride in slice.strides):
        raise _Exposed
    intervals = list(box)
    for dim in dropped_dims(as_shape(slice.sizes), shape_of(view.result)) or ():
        intervals.insert(dim, _Interval(Index(0), Index(1)))
    offsets = map(read, slice.offsets)
    return tuple(_Interval(start + at, stop + at) for (start, stop), at in zip(intervals, offsets))


def _covers(boxes: Sequence[_Box], inner: _Box) -> bool:
    return any(
        all(at_most(a.start, b.start) and at_most(b.stop, a.stop) for a, b in zip(outer, inner))
        for outer in boxes
    )


def _add(boxes: list[_Box], new: _Box) -> list[_Box]:
    """Join the new box to one that it adjoins, as a remainder does its main loop."""
    for old in boxes:
        differing = [dim for dim in range(len(new)) if old[dim] != new[dim]]
        for first, second in ((old, new), (new, old)) if len(differing) == 1 else ():
            if first[dim := differing[0]].stop == second[dim].start:
                joined = (
                    *new[:dim],
                    _Interval(first[dim].start, second[dim].stop),
                    *new[dim + 1 :],
                )
                return _add([box for box in boxes if box is not old], joined)
    return boxes if new in boxes else [new, *boxes[: _MAX_BOXES - 1]]


def _over_iterations(loop: Operation, boxes: Sequence[_Box]) -> Iterator[_Box]:
    """What is written once all iterations have run. Nothing, if the op is no counted loop."""
    bounds = (model := lookup(loop, LoopLike)) and model.bounds(loop)
    variables = loop.regions[0].blocks[0].args[: len(bounds or ())]
    ranges = [(variable, range_of(variable)) for variable in variables]
    for box in boxes if ranges else ():
        swept: _Box | None = box
        for variable, range in ranges:
            swept = None if swept is None or range is None else _sweep(swept, variable, range)
        if swept is not None and not any(loop.is_ancestor(v.owner) for v in _values(swept)):
            yield swept


def _values(box: Sequence[_Interval]) -> Iterator[SSAValue]:
    return (value for interval in box for end in interval for value in end.values())


def _sweep(box: _Box, variable: SSAValue, range: Range) -> _Box | None:
    moving = [dim for dim, interval in enumerate(box) if variable in _values([interval])]
    if not moving:
        return box if at_most(range.lower + 1, range.upper) else None
    start, stop = box[dim := moving[0]]
    factor, step = start.terms.get(variable, 0), range.step.static
    origin = start - Index.of(variable) * factor
    if len(moving) > 1 or factor <= 0 or step is None or variable in origin.values():
        return None
    # Each iteration reaches the start of the next, or else a limit that does not move.
    count = (range.upper - range.lower).ceildiv(step)
    first = origin + range.lower * factor
    end = first + count * (step * factor)
    for length in (stop - start).choices("min"):
        if variable not in (limit := start + length).values():
            end = limit if at_most(limit, end) else end if at_most(end, limit) else None
        elif not at_most(step * factor, length):
            end = None
        if end is None:
            return None
    return (*box[:dim], _Interval(first, end), *box[dim + 1 :])
