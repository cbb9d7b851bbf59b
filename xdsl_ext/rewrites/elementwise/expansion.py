"""Moving a reshape past a structured op, by splitting the op's loops as the reshape does.

An `expand_shape` moves up to the operands of its producer, and a `collapse_shape` down to the
results of its consumer. The ops that stood on either side are then neighbours, and can be fused.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Operation, OpResult, SSAValue, Use
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.effects import is_pure
from xdsl_ext.analysis.indices import Index
from xdsl_ext.dialects.linalg import GenericOp, IndexOp
from xdsl_ext.dialects.linalg.model import Structured, shape_of
from xdsl_ext.dialects.shapes import grouped
from xdsl_ext.rewrites.elementwise.access import Access, accesses, is_consistent
from xdsl_ext.rewrites.elementwise.editor import GenericEditor
from xdsl_ext.rewrites.elementwise.group import Options, is_contraction, on_tensors
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import (
    Axis,
    Reshape,
    axes_of,
    cast,
    collapse,
    expand,
    is_dense,
    views_of,
    widths_of,
)

_LOOKAHEAD = 6
"""How many ops away the estimate looks."""


@dataclass(frozen=True)
class Expansion:
    model: Structured
    reshape: Reshape
    position: int
    """The operand whose value, or whose result, is reshaped."""
    splits: dict[int, Sequence[Axis]]
    """The loops that take the place of each loop that is split."""
    before: Operation
    """Where the new op goes."""

    def apply(self, rewriter: PatternRewriter) -> None:
        model, reshape = self.model, self.reshape
        editor = GenericEditor(model.op, rewriter)
        builder = IndexBuilder.before(
            editor.op if self.before is model.op else self.before, rewriter
        )
        widths = [self._width(AffineDimExpr(loop)) for loop in range(model.num_loops)]
        loops = grouped(range(sum(widths)), widths)
        for argument, (value, map) in editor.accesses.items():
            if argument.index == self.position and isinstance(reshape, tensor.CollapseShapeOp):
                value = reshape.src
            else:
                axes = self._axes(Access(value, map))
                value = expand(builder, value, axes, self._widths(map))
            editor.accesses[argument] = Access(value, _split_map(map, loops))
        editor.iterators = tuple(kind for kind, new in zip(model.iterators, loops) for _ in new)
        for op in [op for op in editor.body.ops if isinstance(op, IndexOp)]:
            self._recompute(op, loops, builder)
        results = editor.build(builder.point).results
        collapsed = [
            cast(builder, collapse(builder, result, self._widths(map)), shape_of(output))
            for result, map, output in zip(results, model.output_maps, model.outputs)
        ]
        if isinstance(reshape, tensor.ExpandShapeOp):
            expanded = results[self.position - len(model.inputs)]
            rewriter.replace(reshape, (), [cast(builder, expanded, shape_of(reshape.result))])
        rewriter.replace(editor.op, (), collapsed)

    def _split(self, index: AffineExpr) -> Sequence[Axis]:
        return self.splits.get(index.position, ()) if isinstance(index, AffineDimExpr) else ()

    def _width(self, index: AffineExpr) -> int:
        return len(self._split(index)) or 1

    def _widths(self, map: AffineMap) -> list[int]:
        return [self._width(index) for index in map.results]

    def _axes(self, access: Access) -> list[Axis]:
        dims = zip(access.map.results, axes_of(access.value))
        return [part for index, axis in dims for part in self._split(index) or [axis]]

    def _recompute(self, op: IndexOp, loops: Sequence[Sequence[int]], outer: IndexBuilder) -> None:
        """Replace the index of an old loop by the row-major position in its new loops."""
        loop = op.dim.value.data
        inner = IndexBuilder.before(op, outer.rewriter)
        index, *rest = (Index.of(inner.insert(IndexOp(new)).result) for new in loops[loop])
        for part, (_, size) in zip(rest, self.splits.get(loop, ())[1:]):
            index = index * (Index.of(outer.value(size)) if size.terms else size) + part
        outer.rewriter.replace(op, (), [inner.value(index)])


def _split_map(map: AffineMap, loops: Sequence[Sequence[int]]) -> AffineMap:
    firsts = [AffineDimExpr(new[0]) for new in loops]
    indices: list[AffineExpr] = []
    for index in map.results:
        if isinstance(index, AffineDimExpr):
            indices += (AffineDimExpr(new) for new in loops[index.position])
        else:
            indices.append(index.replace_dims_and_symbols(firsts, ()))
    return AffineMap(sum(len(new) for new in loops), 0, tuple(indices))


def plan_expansion(reshape: Reshape, options: Options) -> Expansion:
    """Plan to move an expansion above its producer, or a collapse below its consumer."""
    is_expand = isinstance(reshape, tensor.ExpandShapeOp)
    model, position = _producer(reshape) if is_expand else _consumer(reshape)
    wide = reshape.result if is_expand else reshape.src
    splits = _splits(model, position, reshape, grouped(axes_of(wide), widths_of(reshape)))
    if not isinstance(model.op, GenericOp) and not is_worth_generalizing(model, options):
        raise Refusal(reshape, f"moving the reshape past '{model.op.name}' would gain nothing")
    before = model.op
    if is_expand and any(a.declared == DYNAMIC_INDEX for axes in splits.values() for a in axes):
        # Higher up, the sizes may not be computed yet, or not checked to be right.
        if reshape.parent is not model.op.parent or not is_pure(model.op):
            raise Refusal(reshape, "the reshape has dynamic sizes, and its producer cannot move")
        before = reshape
    return Expansion(model, reshape, position, splits, before)


def _producer(reshape: Reshape) -> tuple[Structured, int]:
    source = reshape.src
    if not isinstance(source, OpResult) or (model := on_tensors(source.op)) is None:
        raise Refusal(reshape, "the reshape does not follow a structured op")
    others = (result for result in source.op.results if result is not source)
    if not source.has_one_use() or any(result.first_use for result in others):
        raise Refusal(reshape, "the producer of the reshape has other uses")
    return model, len(model.inputs) + source.index


def _consumer(reshape: Reshape) -> tuple[Structured, int]:
    if (use := reshape.result.get_unique_use()) is None:
        raise Refusal(reshape, "the reshape has other uses")
    if (model := on_tensors(use.operation)) is None or use.index >= len(model.inputs):
        raise Refusal(reshape, "the reshape is not an input of a structured op")
    return model, use.index


def _splits(
    model: Structured, position: int, reshape: Reshape, groups: Sequence[Sequence[Axis]]
) -> dict[int, Sequence[Axis]]:
    indices = model.maps[position].results
    splits: dict[int, Sequence[Axis]] = {}
    for index, group in zip(indices, groups):
        if len(group) > 1:
            if not isinstance(index, AffineDimExpr) or indices.count(index) > 1:
                raise Refusal(reshape, "a reshaped dimension does not have a loop of its own")
            splits[index.position] = group
    if not splits:
        raise Refusal(reshape, "the reshape splits no dimension")
    if not is_consistent(model):
        raise Refusal(reshape, f"the static sizes of '{model.op.name}' disagree")
    for index in (index for map in model.maps for index in map.results):
        if not isinstance(index, AffineDimExpr) and index.used_dims() & splits.keys():
            raise Refusal(reshape, f"a reshaped loop is part of the index '{index}'")
    reshaped = [value for value, map in accesses(model) if map.used_dims() & splits.keys()]
    if not all(is_dense(value) for value in (reshape.src, reshape.result, *reshaped)):
        raise Refusal(reshape, "a tensor with an encoding would have to be reshaped")
    return splits


def is_worth_generalizing(model: Structured, options: Options) -> bool:
    """The cost model: whether moving a reshape past a named op, which makes it generic, pays.

    It counts the generic ops saved in the tree of single uses around the op. A contraction keeps
    its name unless that saves an op; another op, unless it costs none.
    """
    if not _lets_reshape_pass(model):
        return False
    saved = _saved_upstream(model, options, _LOOKAHEAD) + _saved_downstream(
        model, options, _LOOKAHEAD
    )
    return saved > is_contraction(model)


def _lets_reshape_pass(model: Structured) -> bool:
    maps_permute = all(map.is_projected_permutation() for map in model.maps)
    return maps_permute and not isinstance(model.op, FillOp)


def _saved_upstream(
    model: Structured, options: Options, depth: int, skip: int | None = None
) -> int:
    """The ops saved among the producers of an op that has become generic."""
    saved = 0
    for position, value in enumerate(model.inputs if depth else ()):
        views = views_of(value)
        producer = on_tensors(views[-1].owner)
        if position == skip or producer is None or not all(view.has_one_use() for view in views):
            continue
        merges = not producer.reduction_loops
        saved += _net_saving(
            producer, options, merges + _saved_upstream(producer, options, depth - 1)
        )
    return saved


def _saved_downstream(model: Structured, options: Options, depth: int) -> int:
    """The ops saved at the consumer of an op that has become generic, and beyond."""
    use = _only_reader(model.op.results[0]) if depth and len(model.op.results) == 1 else None
    if use is None or (user := on_tensors(use.operation)) is None or use.index >= len(user.inputs):
        return 0
    merges = not model.reduction_loops
    beyond = _saved_upstream(user, options, depth - 1, use.index) + _saved_downstream(
        user, options, depth - 1
    )
    return _net_saving(user, options, merges + beyond)


def _net_saving(model: Structured, options: Options, saved: int) -> int:
    """What is left of a saving if a named op has to become generic for it."""
    if options.admits(model):
        return saved
    return max(saved - 1, 0) if _lets_reshape_pass(model) else 0


def _only_reader(value: SSAValue) -> Use | None:
    while (use := value.get_unique_use()) and isinstance(use.operation, Reshape | tensor.CastOp):
        value = use.operation.results[0]
    return use
