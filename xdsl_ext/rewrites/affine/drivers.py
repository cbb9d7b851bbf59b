"""What the passes do with each nest of a module. Each returns the reasons for what it left."""

from collections.abc import Iterator, Sequence
from math import prod

from xdsl.dialects import affine
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.polyhedral.dependences import DependenceGraph
from xdsl_ext.analysis.polyhedral.scop import MAX_DEPTH
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.affine.loops import depth_of, plan_parallelization, plan_tiling
from xdsl_ext.rewrites.affine.reordering import read_nests
from xdsl_ext.rewrites.loops.jam import plan_unroll_and_jam
from xdsl_ext.rewrites.refusal import Refusal

_ELEMENT_BYTES, _LARGEST_TILE = 8, 1024


def nests_in(root: Operation) -> Iterator[affine.ForOp]:
    """The outermost loops inside an op."""
    for op in (op for region in root.regions for block in region.blocks for op in block.ops):
        yield from [op] if isinstance(op, affine.ForOp) else nests_in(op)


def is_too_deep(nest: Operation) -> bool:
    """Such a nest is left whole. To try each of its inner loops in turn would take long."""
    level = [nest]
    for _ in range(MAX_DEPTH):
        level = [inner for loop in level for inner in nests_in(loop)]
    return bool(level)


def tile_nests(module: ModuleOp, sizes: Sequence[int], cache_bytes: int) -> list[Refusal]:
    """The last size serves all further loops. With no sizes, a tile is to fit in the cache."""
    memory, refusals, nests = MemoryAnalysis(module), list[Refusal](), list(nests_in(module))
    for nest in nests:
        reasons: list[Refusal] = []
        try:
            graph = read_nests([nest], memory)
        except Refusal as refusal:
            refusals.append(refusal)
            nests += () if is_too_deep(nest) else nests_in(nest)
            continue
        wanted = [*sizes, *[sizes[-1] if sizes else _fitting(graph, cache_bytes)] * depth_of(graph)]
        for depth in range(depth_of(graph), 0, -1):
            try:
                plan_tiling(graph, wanted[:depth]).apply(PatternRewriter(nest))
                break
            except Refusal as refusal:
                reasons.append(refusal)
        refusals += reasons[-1:]
    return refusals


def _fitting(graph: DependenceGraph, cache_bytes: int) -> int:
    """The greatest power of two for which a tile of each buffer fits."""
    buffers = {access.modref.buffer for each in graph.statements for access in each.accesses}
    shapes, size = (
        [shape_of(buffer)[-depth_of(graph) :] for buffer in buffers if buffer],
        _LARGEST_TILE,
    )
    while size > 2 and cache_bytes < _ELEMENT_BYTES * sum(
        prod(size if extent < 0 else min(size, extent) for extent in shape) for shape in shapes
    ):
        size //= 2
    return size


def parallelize_loops(module: ModuleOp, max_nested: float) -> list[Refusal]:
    memory, refusals = MemoryAnalysis(module), list[Refusal]()
    ops = (op for nest in nests_in(module) for op in ([nest] if is_too_deep(nest) else nest.walk()))
    for loop in [op for op in ops if isinstance(op, affine.ForOp)]:
        if _parallel_depth(loop) < max_nested:
            try:
                plan_parallelization(loop, memory).apply(PatternRewriter(loop))
            except Refusal as refusal:
                refusals.append(refusal)
    return refusals


def _parallel_depth(op: Operation) -> int:
    parent = op.parent_op()
    return 0 if parent is None else isinstance(parent, affine.ParallelOp) + _parallel_depth(parent)


def jam_nests(module: ModuleOp, factor: int) -> list[Refusal]:
    refusals: list[Refusal] = []
    for nest in list(nests_in(module)):
        try:
            plan_unroll_and_jam(nest, factor).apply(PatternRewriter(nest))
        except Refusal as refusal:
            refusals.append(refusal)
    return refusals
