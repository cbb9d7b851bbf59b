"""Running a structured op on padded operands, so that its loops have round or static lengths."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal, NamedTuple, TypeAlias

from xdsl.dialects import bufferization
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import Index, as_linear, evaluate, extent, maximum, static_bound
from xdsl_ext.analysis.slices import ONE
from xdsl_ext.dialects.linalg import NAMED_OPS
from xdsl_ext.dialects.linalg.model import Structured, shape_of
from xdsl_ext.dialects.mixed import Mixed
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.layout.neutral import padding_element, padding_values
from xdsl_ext.rewrites.layout.packing import loop_extents, on_tensors
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import Axis, axes_of, corner, pad
from xdsl_ext.rewrites.tiling.tile import read_size
from xdsl_ext.rewrites.tiling.tileable import recreate

CopyBack: TypeAlias = Literal["bufferization.materialize_in_destination", "linalg.copy", "none"]


class Goal(Enum):
    """What a loop's length becomes, given a size."""

    MULTIPLE = auto()
    MULTIPLE_OF_BOUND = auto()
    """The static bound of the length is what is rounded up."""
    AT_LEAST = auto()


class Padded(NamedTuple):
    op: Operation
    pads: Sequence[Operation]
    copies: Sequence[Operation]


@dataclass(frozen=True)
class Padding:
    """A plan to pad one op. It stays good while other ops are padded."""

    op: Operation
    sizes: Mapping[int, Index]
    """By loop."""
    goal: Goal
    nofold: Collection[int]
    values: Mapping[int, Attribute] = field(default_factory=dict[int, Attribute])

    def apply(self, rewriter: PatternRewriter, copy_back: CopyBack) -> Padded:
        model, builder = on_tensors(self.op), IndexBuilder.before(self.op, rewriter)
        operands, pads = list(model.operands), list[Operation]()
        for position, axes in self.shapes(model).items():
            value = padding_element(builder, operands[position], self.values.get(position))
            pads.append(pad(builder, operands[position], axes, value, position in self.nofold))
            operands[position] = pads[-1].results[0]
        op = builder.insert(recreate(self.op, operands))
        results = [corner(builder, *pair) for pair in zip(op.results, model.outputs, strict=True)]
        copies: list[Operation] = []
        if copy_back != "none":
            pairs = zip(results, model.outputs, strict=True)
            copies = [builder.insert(_copy(copy_back, *pair)) for pair in pairs]
            results = [copy.results[0] for copy in copies]
        rewriter.replace(self.op, (), results)
        return Padded(op, pads, copies)

    def lengths(self, model: Structured) -> list[Index]:
        """The new trip count of each loop."""
        lengths = loop_extents(model)
        for loop, size in self.sizes.items():
            old = _bound(model, loop) if self.goal is Goal.MULTIPLE_OF_BOUND else lengths[loop]
            is_size = self.goal is Goal.AT_LEAST
            lengths[loop] = maximum(size, old) if is_size else old.ceildiv(size) * size
        return lengths

    def shapes(self, model: Structured) -> dict[int, list[Axis]]:
        """The new axes of each operand that gets a pad."""
        lengths, shapes = self.lengths(model), dict[int, list[Axis]]()
        for position, (operand, map) in enumerate(zip(model.operands, model.maps)):
            axes = axes_of(operand)
            for axis, index in enumerate(map.results):
                if not index.used_dims().intersection(self.sizes):
                    continue
                size = evaluate(index, [length - 1 for length in lengths]) + 1
                if not isinstance(index, AffineDimExpr):  # A window, which may have room to spare.
                    _require_ascending(model, position, axis)
                    bound = None if self.goal is Goal.MULTIPLE else static_bound(axes[axis].size)
                    size = maximum(size, axes[axis].size if bound is None else Index(bound))
                axes[axis] = Axis.of(size)
            if axes != axes_of(operand) or (position in self.nofold and shape_of(operand)):
                shapes[position] = axes
        return shapes


def _bound(model: Structured, loop: int) -> Index:
    bounds = [
        bound
        for operand, map in zip(model.operands, model.maps)
        for axis, index in enumerate(map.results)
        if index == AffineDimExpr(loop)
        and (bound := static_bound(extent(operand, axis))) is not None
    ]
    if not bounds:
        reason = f"failed to pad op: the length of loop #{loop} has no static bound"
        advice = "'use_prescribed_tensor_shapes' pads a dynamic length to the next multiple"
        raise Refusal(model.op, reason).note(model.op, advice)
    return Index(min(bounds))


def _require_ascending(model: Structured, operand: int, axis: int) -> None:
    linear = as_linear(model.maps[operand].results[axis])
    if linear is None or min(linear.factors.values(), default=0) < 0:
        reason = f"axis #{axis} of operand #{operand} is not read from start to end"
        raise Refusal(model.op, f"failed to pad op: {reason}")


def _copy(kind: CopyBack, source: SSAValue, dest: SSAValue) -> Operation:
    if kind == "linalg.copy":
        return NAMED_OPS["copy"]([source], [dest])
    op = bufferization.MaterializeInDestinationOp
    return op.create(operands=[source, dest], result_types=[dest.type])


def plan_padding(
    op: Operation,
    sizes: Mapping[int, Mixed],
    goal: Goal,
    values: Mapping[int, Attribute] = {},
    nofold: Collection[int] = (),
) -> Padding:
    """Plan to lengthen the loops that have one of the `sizes`.

    An operand without one of the `values` gets one that is neutral. Those in `nofold` get a pad
    that stays even if it adds nothing.
    """
    model = on_tensors(op)
    for loop in sizes.keys() - range(model.num_loops):
        raise Refusal(op, f"failed to pad op: it has no loop #{loop}")
    amounts = {loop: maximum(read_size(size, op), ONE) for loop, size in sizes.items()}
    plan = Padding(op, amounts, goal, nofold)
    plan.shapes(model)  # It may refuse.
    pairs = enumerate(zip(plan.lengths(model), loop_extents(model)))
    longer = [loop for loop, (new, old) in pairs if new != old]
    return replace(plan, values=padding_values(model, longer, values))
