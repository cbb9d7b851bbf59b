"""Whether moving a reshape past a named op, which makes it generic, leads to any fusion.

The estimate counts the generic ops saved in the tree of single uses around the op.
"""

from xdsl.dialects import tensor
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import SSAValue, Use

from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.rewrites.elementwise.candidates import Options, is_contraction, on_tensors
from xdsl_ext.rewrites.reshapes import Reshape, views_of

_DEPTH = 6
"""How many ops away the estimate looks."""


def is_worth_generalizing(model: Structured, options: Options) -> bool:
    """A contraction keeps its name unless that saves an op; another op, unless it costs none."""
    if not _is_movable(model):
        return False
    saved = _above(model, options, _DEPTH) + _below(model, options, _DEPTH)
    return saved > is_contraction(model)


def _is_movable(model: Structured) -> bool:
    maps_permute = all(map.is_projected_permutation() for map in model.maps)
    return maps_permute and not isinstance(model.op, FillOp)


def _above(model: Structured, options: Options, depth: int, skip: int | None = None) -> int:
    """The ops saved among the producers of an op that has become generic."""
    saved = 0
    for position, value in enumerate(model.inputs if depth else ()):
        views = views_of(value)
        producer = on_tensors(views[-1].owner)
        if position == skip or producer is None or not all(view.has_one_use() for view in views):
            continue
        merges = not producer.reduction_loops
        saved += _net(producer, options, merges + _above(producer, options, depth - 1))
    return saved


def _below(model: Structured, options: Options, depth: int) -> int:
    """The ops saved at the consumer of an op that has become generic, and beyond."""
    use = _only_reader(model.op.results[0]) if depth and len(model.op.results) == 1 else None
    if use is None or (user := on_tensors(use.operation)) is None or use.index >= len(user.inputs):
        return 0
    merges = not model.reduction_loops
    beyond = _above(user, options, depth - 1, use.index) + _below(user, options, depth - 1)
    return _net(user, options, merges + beyond)


def _net(model: Structured, options: Options, saved: int) -> int:
    """What is left of a saving if a named op has to become generic for it."""
    if options.admits(model):
        return saved
    return max(saved - 1, 0) if _is_movable(model) else 0


def _only_reader(value: SSAValue) -> Use | None:
    while (use := value.get_unique_use()) and isinstance(use.operation, Reshape | tensor.CastOp):
        value = use.operation.results[0]
    return use
