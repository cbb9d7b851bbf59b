"""How the loops of a structured op reach the elements of its operands."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineMap

from xdsl_ext.dialects.linalg.model import Structured, shape_of


class Access(NamedTuple):
    """An operand with its indexing map."""

    value: SSAValue
    map: AffineMap

    @property
    def bounds(self) -> list[tuple[int, int]]:
        """Each loop that indexes a dimension alone, with that size, which is the loop's extent."""
        dims = zip(self.map.results, shape_of(self.value))
        return [(index.position, size) for index, size in dims if isinstance(index, AffineDimExpr)]


def accesses(model: Structured) -> list[Access]:
    return list(map(Access, model.operands, model.maps))


def output_accesses(model: Structured) -> list[Access]:
    return list(map(Access, model.outputs, model.output_maps))


def visits(model: Structured, access: Access) -> int | None:
    """How often the loops reach each element; None unless it is known to be the same for all."""
    loops = {loop for loop, _ in access.bounds}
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
    bounded = {loop for access in kept for loop, _ in access.bounds}
    needed: list[Access] = []
    for access in spare:
        loops = {loop for loop, _ in access.bounds} - bounded
        if loops or not (kept or needed):
            bounded |= loops
            needed.append(access)
    return needed


def static_bounds(all: Iterable[Access]) -> set[tuple[int, int]]:
    return {bound for access in all for bound in access.bounds if bound[1] != DYNAMIC_INDEX}


def agree(bounds: set[tuple[int, int]]) -> bool:
    """Whether no loop has two extents. A dynamic size in between may have hidden that it does."""
    return len(dict(bounds)) == len(bounds)
