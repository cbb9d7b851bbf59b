"""Gap: to verify each terminator, xDSL counts all the blocks of its region."""

from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar

from xdsl.ir import Block
from xdsl.ir.core import RegionBlocks

_count = RegionBlocks.__len__
_counts: ContextVar[dict[Block | None, int] | None] = ContextVar("block counts", default=None)


@contextmanager
def counting_blocks_once() -> Generator[None]:
    """For code that changes no region."""
    token = _counts.set({})
    try:
        yield
    finally:
        _counts.reset(token)


def _remembered_count(self: RegionBlocks) -> int:
    if (counts := _counts.get()) is None or self.first is self.last:
        return _count(self)
    if self.first not in counts:
        counts[self.first] = _count(self)
    return counts[self.first]


RegionBlocks.__len__ = _remembered_count
