"""Fusing into a loop everything that it depends on and that can be tiled."""

from xdsl.ir import Operation, OpResult
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.rewrites.tiling.fuse import (
    consumers_first,
    erase_if_unused,
    fuse_tiles,
    is_repeatable,
    slices_in,
)
from xdsl_ext.rewrites.tiling.tileable import as_tileable
from xdsl_ext.rewrites.tiling.views import VIEWS, slice_the_source


def fuse_greedily(loop: Operation, rewriter: PatternRewriter, through_views: bool) -> None:
    """Fuse each producer that the loop takes slices of, then theirs, and so on.

    Nothing is refused: a producer that cannot be fused stays outside. With `through_views`,
    casts, slices and reshapes do not end the search.
    """

    def fusable(ops: list[Operation]) -> list[Operation]:
        operands = (value for op in ops for value in op.operands if isinstance(value, OpResult))
        return [
            op
            for op in dict.fromkeys(value.op for value in operands)
            if not loop.is_ancestor(op)
            and (through_views if type(op) in VIEWS else as_tileable(op) and is_repeatable(op))
        ]

    uses: dict[Operation, list[Operation]] = {}
    pending = fusable(list(loop.walk()))
    while pending:
        if (op := pending.pop()) not in uses:
            uses[op] = fusable([op])
            pending += uses[op]
    for op in consumers_first(uses):
        if tileable := as_tileable(op):
            fuse_tiles(tileable, loop, rewriter)
        else:
            for part in slices_in(loop, op.results[0], rewriter):
                slice_the_source(op, part, rewriter)
        erase_if_unused(op, rewriter)
