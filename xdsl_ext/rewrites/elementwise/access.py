"""How the loops of a structured op reach the elements of its operands."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineExpr, AffineMap

from xdsl_ext.dialects.linalg.model import Structured, shape_of


class Access(NamedTuple):
    """An operand with its indexing map."""

    value: SSAValue
    map: AffineMap

    @property
    def bounded_loops(self) -> set[int]:
        """The loops that index a dimension alone, and so have its size as their extent."""
        return {index.position for index in self.map.results if isinstance(index, AffineDimExpr)}


def accesses(model: Structured) -> list[Access]:
    return list(map(Access, model.operands, model.maps))


def output_accesses(model: Structured) -> list[Access]:
    return list(map(Access, model.outputs, model.output_maps))


def visit_count(model: Structured, access: Access) -> int | None:
    """How often the loops reach each element; None unless it is known to be the same for all."""
    loops = access.bounded_loops
    dims = zip(access.map.results, shape_of(access.value))
    units = sum(isinstance(index, AffineConstantExpr) and size == 1 for index, size in dims)
    if len(loops) + units != len(access.map.results):
        return None
    count = 1
    for loop, extent in enumerate(model.static_extents if len(loops) < model.num_loops else ()):
        if loop not in loops:
            if extent is None:
                return None
            count *= extent
    return count


def needed_for_bounds(spare: Iterable[Access], kept: Collection[Access]) -> list[Access]:
    """The spare accesses without which a loop would have no extent, or the op no operand."""
    bounded = {loop for access in kept for loop in access.bounded_loops}
    needed: list[Access] = []
    for access in spare:
        loops = access.bounded_loops - bounded
        if loops or not (kept or needed):
            bounded |= loops
            needed.append(access)
    return needed


def static_sizes(operands: Iterable[Access]) -> set[tuple[AffineExpr, int]]:
    """Each index into a static dimension, with the size of that dimension."""
    dims = (dim for value, map in operands for dim in zip(map.results, shape_of(value)))
    return {(index, size) for index, size in dims if size != DYNAMIC_INDEX}


def sizes_agree(sizes: Collection[tuple[AffineExpr, int]]) -> bool:
    """Whether the verifier would accept these sizes, were there no dynamic one to stop it looking.

    Only then may operands be dropped or brought together.
    """
    extents = {index.position: size for index, size in sizes if isinstance(index, AffineDimExpr)}
    last = [extents.get(loop, 0) - 1 for loop in range(max(extents, default=0) + 1)]

    def fits(index: AffineExpr, size: int) -> bool:
        if isinstance(index, AffineDimExpr):
            return size == extents[index.position]
        if size == 0 or not index.used_dims() <= extents.keys():
            return True
        return all(0 <= index.eval(end, ()) < size for end in ([0] * len(last), last))

    try:
        return all(fits(index, size) for index, size in sizes)
    except ZeroDivisionError:
        return False


def is_consistent(model: Structured, *added: Access) -> bool:
    return sizes_agree(static_sizes([*accesses(model), *added]))
