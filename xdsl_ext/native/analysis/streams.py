"""Which rows a loop prefetches.

A softmax or a normalisation makes several passes over a few rows: the first waits for memory, and
the others leave it idle. The processor fetches ahead only while a stream is being read. So the
longest pass prefetches the rows that come next.
"""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple, TypeAlias

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, SSAValue

from xdsl_ext.analysis.indices import Index, range_of
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.slices import point_in_source
from xdsl_ext.calling.dtypes import dtype_of
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.native.analysis.accesses import Access
from xdsl_ext.native.analysis.work import Work, most_trips

_LINE_BYTES = 64
_CACHED_BYTES = 1 << 20
"""A smaller buffer is likely to be in a near cache already."""
_AHEAD_BYTES = range(1 << 8, 1 << 16)
"""What is worth fetching of one buffer. More would push the rows in use out of the cache."""

_Pass: TypeAlias = tuple[scf.ForOp, ...]
"""A loop along a row, after the loop over several rows if there is one."""


class Element(NamedTuple):
    buffer: SSAValue
    position: tuple[Index, ...]


def prefetches(outer: Loop, work: Work) -> dict[Operation, list[Element]]:
    """For the pass in a loop that prefetches, an element of each line that an iteration fetches."""
    passes = [*_passes(outer)]
    if len({each[0] for each in passes}) < 2:
        return {}
    host = max(passes, key=lambda each: work.of(each[0]) or 0)
    streams = dict.fromkeys(found for each in passes for found in _streams(outer, each, host))
    lines = [line for stream in streams for line in _lines(stream, host)]
    return {host[-1]: lines} if lines else {}


def _passes(outer: Loop) -> Iterator[_Pass]:
    for loop in _loops(outer.body):
        for nest in [(loop,), *((loop, inner) for inner in _loops(loop.body.block))]:
            if not any(op.regions for op in nest[-1].body.ops):
                yield nest


def _loops(block: Block) -> Iterator[scf.ForOp]:
    return (op for op in block.ops if isinstance(op, scf.ForOp) and op.lb.type == IndexType())


def _variables(nest: _Pass) -> list[SSAValue]:
    return [loop.body.block.args[0] for loop in nest]


def _streams(outer: Loop, nest: _Pass, host: _Pass) -> Iterator[Element]:
    """Where `nest` gets to in the next iteration of `outer`, in terms of the loops of `host`."""
    if len(nest) != len(host):
        return
    inner = _variables(nest)
    for access in filter(None, map(Access.of, nest[-1].body.ops)):
        if prod(access.sizes[:-1]) != 1 or not (element := _outside(outer, access)):
            continue
        buffer, position = element
        values = {value for index in position for value in index.values()}
        moving = [variable for variable in outer.variables if variable in values]
        if not moving or position[-1].terms.get(inner[-1]) != 1 or _is_small(buffer):
            continue
        # It is computed in another loop, and for an iteration that may not come.
        if any(outer.op.is_ancestor(value.owner) for value in values - {*moving, *inner}):
            continue
        if any((divisor.static or 0) <= 0 for index in position for divisor in index.divisors()):
            continue
        if (rows := range_of(moving[-1])) and rows.step.static:
            renamed = dict(zip(inner, map(Index.of, _variables(host))))
            renamed[moving[-1]] = Index.of(moving[-1]) + rows.step.static
            yield Element(buffer, tuple(index.substitute(renamed) for index in position))


def _outside(loop: Loop, access: Access) -> Element | None:
    """Where an access starts, in a buffer from before the loop."""
    buffer, point = access.buffer, access.offsets
    while loop.op.is_ancestor(view := buffer.owner):
        if (point := point_in_source(view, point)) is None:
            return None
        assert isinstance(view, Operation)
        buffer = view.operands[0]
    return Element(buffer, tuple(point))


def _is_small(buffer: SSAValue) -> bool:
    shape = shape_of(buffer)
    return min(shape) >= 0 and prod(shape) * dtype_of(buffer.type).itemsize < _CACHED_BYTES


def _lines(stream: Element, host: _Pass) -> Iterator[Element]:
    """The cache lines that fall to one iteration, unless that is less than a line."""
    variables, itemsize = _variables(host), dtype_of(stream.buffer.type).itemsize
    step = ((columns := range_of(variables[-1])) and columns.step.static) or 0
    total = prod(most_trips(variable) or 0 for variable in variables) * step * itemsize
    if step * itemsize >= _LINE_BYTES and total in _AHEAD_BYTES:
        *leading, last = stream.position
        for offset in range(0, step, _LINE_BYTES // itemsize):
            yield Element(stream.buffer, (*leading, last + offset))
