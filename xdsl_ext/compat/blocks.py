"""Gap: to verify each terminator, xDSL counts the blocks of its region with a slow iterator."""

# pyright: reportPrivateUsage=false

from xdsl.ir.core import RegionBlocks


def _count(self: RegionBlocks) -> int:
    count, block = 0, self._region._first_block
    while block is not None:
        count, block = count + 1, block._next_block
    return count


RegionBlocks.__len__ = _count
