"""
How small a temporary can be: two elements may share a place if they are never live together.

Each axis is folded modulo the greatest distance between live elements that agree on the axes
before it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile

import islpy as isl
from xdsl.dialects import affine
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation
from xdsl.ir.affine import AffineExpr

from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.polyhedral.accesses import Access, read_access
from xdsl_ext.analysis.polyhedral.expressions import expression
from xdsl_ext.analysis.polyhedral.indexing import Indexing
from xdsl_ext.analysis.polyhedral.sets import (
    CONTEXT,
    IN,
    OUT,
    SET,
    bounded_work,
    budgeted,
    integer,
    only_piece,
    union,
    widths,
)


@dataclass(frozen=True)
class Fold:
    """A new extent for an axis, and the subscript on it of each access."""

    extent: int
    subscripts: Sequence[AffineExpr]


def folds(
    ops: Sequence[affine.LoadOp | affine.StoreOp],
    shape: Sequence[int],
    indexing: Indexing,
    memory: MemoryAnalysis,
    order: Mapping[Operation, int],
) -> dict[int, Fold]:
    """The axes that can shrink, given all the accesses to a buffer allocated in the top block."""
    with bounded_work():
        accesses = [read_access(memory.effects(op)[0], indexing, memory) for op in budgeted(ops)]
        if any(a.subscripts is None or not a.domain.is_exact for a in accesses):
            return {}
        paths = zip(*(access.domain.loops for access in accesses))
        common = [loops[0] for loops in takewhile(lambda loops: len(set(loops)) == 1, paths)]
        if not common:  # One nest could not use the symbols that are defined for a later one.
            return {}
        depth, distances = _live_distances(accesses, len(common), indexing, order)
        found: dict[int, Fold] = {}
        for axis, width in budgeted(enumerate(widths(distances))):
            if width is None or (shape[axis] != DYNAMIC_INDEX and 2 * width > shape[axis]):
                continue
            # Values that rotate through a few cells would make the innermost loop sequential.
            if width > 1 and axis == len(shape) - 1 and depth < len(common):
                continue
            if subscripts := _subscripts(accesses, axis, width, depth, indexing):
                found[axis] = Fold(width, subscripts)
        return found


def _live_distances(
    accesses: Sequence[Access], common: int, indexing: Indexing, order: Mapping[Operation, int]
) -> tuple[int, isl.Set]:
    """How many outer loops carry no value, and the differences between elements live together."""
    length = 2 * max(len(access.domain.loops) for access in accesses) + 1
    timestamped = [
        (access.modref.writes, _timestamped(access, length, indexing, order))
        for access in budgeted(accesses)
    ]
    writes = union(relation for is_write, relation in timestamped if is_write)
    reads = union(relation for is_write, relation in timestamped if not is_write)
    timestamps = writes.get_space().domain()

    def earlier(depth: int) -> isl.Map:
        """From a timestamp to those before it in the same iteration of the outer loops."""
        same = range(2 * depth)
        return reduce(lambda m, dim: m.equate(IN, dim, OUT, dim), same, isl.Map.lex_gt(timestamps))

    depths = budgeted(range(common, 0, -1))
    depth = next((n for n in depths if reads.is_subset(earlier(n).apply_range(writes))), 0)
    written = earlier(depth).intersect_domain(writes.domain()).apply_range(writes)
    needed = earlier(depth).reverse().intersect_domain(writes.domain()).apply_range(reads)
    live = written.coalesce().intersect(needed.coalesce())
    distances = writes.reverse().apply_range(live.union(writes)).deltas()
    return depth, distances.union(distances.neg())


def _timestamped(
    access: Access, length: int, indexing: Indexing, order: Mapping[Operation, int]
) -> isl.Map:
    """From a timestamp, whose lexicographic order is that of the run, to the element accessed."""
    loops = access.domain.loops
    points = indexing.unbind(access.elements, loops)
    relation = isl.Map.from_range(points).move_dims(IN, 0, OUT, 0, len(loops))
    for level, op in enumerate((*loops, access.op)):
        relation = relation.insert_dims(IN, 2 * level, 1).fix_val(IN, 2 * level, order[op])
    for dim in range(relation.dim(IN), length):
        relation = relation.add_dims(IN, 1).fix_val(IN, dim, 0)
    return relation


def _subscripts(
    accesses: Sequence[Access], axis: int, width: int, depth: int, indexing: Indexing
) -> list[AffineExpr] | None:
    """The offsets in the window that an iteration uses, if that is no wider; else remainders."""
    windows: list[isl.Set] = []
    for access in budgeted(accesses):
        inner = access.domain.loops[depth:]
        windows.append(indexing.unbind(access.elements, inner).project_out(SET, 0, len(inner)))
    subscripts = [(a.subscripts or ())[axis].intersect_params(a.domain.points) for a in accesses]
    modulus = isl.Val(str(width), CONTEXT)
    functions = [subscript.mod_val(modulus) for subscript in subscripts]
    window = union(windows).project_out(SET, 0, axis)
    if window.dim_has_lower_bound(SET, 0) and (start := only_piece(window.dim_min(0))) is not None:
        offsets = [subscript.sub(isl.PwAff.from_aff(start.floor())) for subscript in subscripts]
        ends = (integer(offset.floor().max_val()) for offset in offsets)
        if all(end is not None and end < width for end in ends):
            functions = offsets
    pieces = [only_piece(function.gist(function.domain())) for function in functions]
    found = [expression(piece) for piece in pieces if piece is not None]
    return found if len(found) == len(pieces) else None
