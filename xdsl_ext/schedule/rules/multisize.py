"""The rules of the ops that compute tile sizes."""

from collections.abc import Iterable

from xdsl.dialects import affine
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Operation

from xdsl_ext.analysis.indices import Index
from xdsl_ext.diagnostics import error
from xdsl_ext.dialects.transform import multisize as ops
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.tiling.multisize import diminishing_sizes, extent_of, two_sizes
from xdsl_ext.schedule.failures import SilenceableFailure
from xdsl_ext.schedule.handles import Entry
from xdsl_ext.schedule.registry import Results, rule, rule_per_target
from xdsl_ext.schedule.sizes import is_param
from xdsl_ext.schedule.state import State


@rule_per_target(ops.MultitileSizesOp)
def multitile_sizes(op: ops.MultitileSizesOp, target: Operation, state: State) -> Results:
    extent, divisor = _extent(op, target), op.divisor.value.data
    if is_param(op.low_size) and extent.constant % divisor:
        reason = f"failed to compute multi-size tiling sizes: {divisor} does not divide the extent"
        raise Refusal(target, reason)
    sizes = two_sizes(extent, op.target_size.value.data, divisor)
    return [[entry] for entry in _entries(op, sizes, target, state)]


@rule(ops.ContinuousTileSizesOp)
def continuous_tile_sizes(op: ops.ContinuousTileSizesOp, state: State) -> Results:
    if len(targets := state.ops(op.target)) != 1:
        raise SilenceableFailure(error(op, f"requires exactly one target (got {len(targets)})"))
    chunks = diminishing_sizes(_extent(op, targets[0]), op.target_size.value.data)
    return [_entries(op, sizes, targets[0], state) for sizes in zip(*chunks, strict=True)]


def _extent(op: ops.MultitileSizesOp | ops.ContinuousTileSizesOp, target: Operation) -> Index:
    extent = extent_of(target, op.dimension.value.data)
    if is_param(op.results[0]) and extent.static is None:
        reason = "cannot compute parametric tile sizes for dynamically shaped payload op"
        raise Refusal(target, reason)
    return extent


def _entries(op: Operation, sizes: Iterable[Index], target: Operation, state: State) -> list[Entry]:
    """A parameter for each size, or an op of its own."""
    if is_param(op.results[0]):
        return [IntegerAttr(size.constant, i64) for size in sizes]
    builder = IndexBuilder.before(target, state.rewriter)
    return [builder.insert(affine.ApplyOp(*builder.map([size]))) for size in sizes]
