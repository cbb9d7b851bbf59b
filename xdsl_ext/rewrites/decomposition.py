"""Writing an op as simpler ones: a softmax as four loop nests, a convolution with fewer windows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import AnyFloat, FloatAttr, TensorType
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.dialects.math import ExpOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.analysis.contractions import convolution_dims
from xdsl_ext.analysis.indices import as_linear
from xdsl_ext.analysis.slices import ONE, ZERO, Span
from xdsl_ext.dialects.linalg import NAMED_OPS, SoftmaxOp, YieldOp
from xdsl_ext.dialects.linalg.formula import Formula
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.operands import element_type_of
from xdsl_ext.dialects.linalg.structured import LoopNest, projection
from xdsl_ext.dialects.linalg.table import WINDOWED
from xdsl_ext.dialects.mixed import Slice, as_shape
from xdsl_ext.dialects.tensor import insert_slice
from xdsl_ext.dialects.vector.kinds import Kind, identity_of
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reductions.partial import Combiner
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import axes_of, is_dense
from xdsl_ext.rewrites.tiling.generic import build_generic
from xdsl_ext.rewrites.tiling.tileable import build_slice


class Softmax(NamedTuple):
    """The four generic ops. Each reduction starts from a `linalg.fill`."""

    maximum: Operation
    exponentials: Operation
    sum: Operation
    quotients: Operation


@dataclass(frozen=True)
class SoftmaxDecomposition:
    op: SoftmaxOp
    element: AnyFloat

    def apply(self, rewriter: PatternRewriter) -> Softmax:
        op, element, builder = self.op, self.element, IndexBuilder.before(self.op, rewriter)
        axes = axes_of(op.input)
        kept = [axis for axis in range(len(axes)) if axis != op.dimension.value.data]
        whole, row = AffineMap.identity(len(axes)), projection(len(axes), kept)

        def reduce(source: SSAValue, kind: Kind, start: float, name: str) -> Operation:
            combiner = Combiner(kind, element, FloatAttr(start, element))
            fill = combiner.fill(builder, [axes[axis] for axis in kept])
            nest, body = LoopNest.of([whole, row]), combiner.body(builder)
            return builder.insert(build_generic([source], fill.results, nest, body), name)

        def apply(
            source: SSAValue, by_row: Operation, *steps: Callable[..., Operation]
        ) -> Operation:
            block = Block(arg_types=[element] * 3)
            inside, values = builder.at(InsertPoint.at_end(block)), block.args[:2]
            for step in (*steps, YieldOp):
                values = inside.insert(step(*values)).results
            inputs, nest = [source, *by_row.results], LoopNest.of([whole, row, whole])
            return builder.insert(build_generic(inputs, [op.output], nest, Region(block)))

        # The maximum may skip a NaN, since the sum spreads it over the row.
        maximum = reduce(op.input, Kind.MAXNUMF, -math.inf, "maximum")
        exponentials = apply(op.input, maximum, arith.SubfOp, ExpOp)
        sum = reduce(exponentials.results[0], Kind.ADD, 0.0, "sum")
        quotients = apply(exponentials.results[0], sum, arith.DivfOp)
        rewriter.replace(op, (), quotients.results)
        return Softmax(maximum, exponentials, sum, quotients)


def plan_softmax_decomposition(op: Operation) -> SoftmaxDecomposition:
    if not isinstance(op, SoftmaxOp):
        raise Refusal(op, "payload is not a decomposable op: only 'linalg.softmax' is")
    if not op.results:
        raise Refusal(op, "expected operation to have tensor semantics")
    element = element_type_of(op.input)
    if not isinstance(element, AnyFloat) or element != element_type_of(op.output):
        raise Refusal(op, "expected the input and the output to hold one type of float")
    if identity_of(Kind.MAXIMUMF, element) is None:
        raise Refusal(op, f"{element} has no infinity for the maximum to start from")
    return SoftmaxDecomposition(op, element)


@dataclass(frozen=True)
class ConvolutionDecomposition:
    op: Operation
    dropped: set[int]
    """An image loop and its filter loop."""
    mnemonic: str
    strides: tuple[int, ...]
    dilations: tuple[int, ...]

    def apply(self, rewriter: PatternRewriter) -> Operation:
        model, builder = Structured.of(self.op), IndexBuilder.before(self.op, rewriter)
        assert model is not None
        *inputs, (output, at) = (
            self._slice(builder, *each) for each in zip(model.operands, model.maps, strict=True)
        )
        scales = {"strides": self.strides, "dilations": self.dilations}
        options: dict[str, Any] = scales if self.mnemonic in WINDOWED else {}
        op = NAMED_OPS[self.mnemonic]([input for input, _ in inputs], [output], **options)
        op.attributes |= self.op.attributes
        op.attributes.pop("linalg.memoized_indexing_maps", None)
        whole = insert_slice(builder.insert(op).results[0], model.outputs[0], at)
        rewriter.replace(self.op, (), builder.insert(whole).results)
        return op

    def _slice(
        self, builder: IndexBuilder, whole: SSAValue, map: AffineMap
    ) -> tuple[SSAValue, Slice]:
        """The operand without the axis that the dropped loops index."""
        kept = [not index.used_dims() & self.dropped for index in map.results]
        sizes = (
            axis.size if keep else ONE for axis, keep in zip(axes_of(whole), kept, strict=True)
        )
        at = build_slice(builder, tuple(Span(ZERO, size) for size in sizes), whole)
        type = TensorType(element_type_of(whole), as_shape(list(compress(at.sizes, kept))))
        op = tensor.ExtractSliceOp(whole, at.offsets, at.sizes, at.strides, type)
        return builder.insert(op).result, at


def plan_convolution_decomposition(op: Operation) -> ConvolutionDecomposition:
    """Plan to drop a window with one position and one element, which leaves another named op."""
    model = Structured.of(op)
    if model is None or (dims := convolution_dims(model)) is None:
        raise Refusal(op, "only convolutions and poolings can be decomposed")
    if not model.on_tensors or not all(map(is_dense, model.operands)):
        raise Refusal(op, "expected operation to have tensor semantics, with no encodings")
    windows = list(zip(dims.output_image, dims.filter_loop, dims.strides, dims.dilations))
    extents = model.static_extents
    unit = next((each for each in windows if extents[each[0]] == extents[each[1]] == 1), None)
    if unit is None or len(windows) == 1:
        reason = "expected several windows, and along one of them an output and a filter of size 1"
        raise Refusal(op, reason)
    windows.remove(unit)
    _, _, strides, dilations = zip(*windows)
    dropped = set(unit[:2])
    maps = [[i for i in map.results if not i.used_dims() & dropped] for map in model.maps]
    wanted = _up_to_renaming(maps, [n for n in model.reduction_loops if n not in dropped])
    for mnemonic, named in NAMED_OPS.items():
        formula = named.formula({})
        if formula.num_windows != len(windows):
            continue
        nest = formula.loop_nest((), *((strides, dilations) if mnemonic in WINDOWED else ()))
        reduced = [n for n, kind in enumerate(nest.iterators) if kind != IteratorType.PARALLEL]
        is_alike = _up_to_renaming([map.results for map in nest.maps], reduced) == wanted
        if is_alike and _has_body(model, formula):
            return ConvolutionDecomposition(op, dropped, mnemonic, strides, dilations)
    raise Refusal(op, "no named op computes what is left without the window of size 1")


def _up_to_renaming(maps: Sequence[Sequence[AffineExpr]], reduced: Sequence[int]) -> object:
    """A key for indices, in which loops are numbered by the output's axes and then in order."""
    kept = (index.position for index in maps[-1] if isinstance(index, AffineDimExpr))
    names = {loop: number for number, loop in enumerate([*kept, *reduced])}

    def renamed(index: AffineExpr) -> object:
        form = as_linear(index)
        return form and ({names.get(loop): by for loop, by in form.factors.items()}, form.constant)

    return [list(map(renamed, indices)) for indices in maps]


def _has_body(model: Structured, formula: Formula) -> bool:
    try:
        bodies = [formula.body(model.body.arg_types, False, last) for last in (False, True)]
    except VerifyException:  # The formula has no meaning for these types.
        return False
    return any(body.block.is_structurally_equivalent(model.body) for body in bodies)
