"""Partial results: each starts from the identity, and the merge counts the initial value once.

So the merge also leaves alone an element of an output that no iteration writes.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, bufferization, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.analysis.reductions import accumulation
from xdsl_ext.dialects.linalg import NAMED_OPS, YieldOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.vector.kinds import Kind, combiner_of, identity_of
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import Axis, is_dense
from xdsl_ext.rewrites.tiling import ordering


@dataclass(frozen=True)
class Combiner:
    """The associative and commutative op by which an output is reduced."""

    kind: Kind
    type: Attribute
    identity: Attribute

    def fill(self, builder: IndexBuilder, axes: Sequence[Axis], alloc: bool = False) -> Operation:
        """A new tensor of identities."""
        type = TensorType(self.type, [axis.declared for axis in axes])
        sizes = [builder.value(size) for declared, size in axes if declared == DYNAMIC_INDEX]
        new = bufferization.AllocTensorOp(type, sizes) if alloc else tensor.EmptyOp(sizes, type)
        builder.insert(new)
        constant = arith.ConstantOp.create(
            result_types=[self.type], properties={"value": self.identity}
        )
        builder.insert(constant, "identity")
        return builder.insert(NAMED_OPS["fill"](constant.results, new.results))

    def body(self, builder: IndexBuilder) -> Region:
        """The body of a structured op that folds its one input into its output."""
        block, build = Block(arg_types=[self.type] * 2), combiner_of(self.kind, self.type)
        assert build is not None
        combine = build(*block.args)
        block.add_ops([combine, YieldOp(*combine.results)])
        for op in block.ops:
            op.location = builder.location
        return Region(block)


def require_structured(op: Operation) -> Structured:
    if (model := Structured.of(op)) is None:
        reason = "Operation should implement PartialReductionOpInterface: it is not structured"
        raise Refusal(op, reason)
    return model


def require_reduction(op: Operation) -> Structured:
    """The model of an op that can be given partial results."""
    model = require_structured(op)
    if not model.on_tensors:
        raise Refusal(op, "expected operation to have tensor semantics")
    if not model.reduction_loops:
        raise Refusal(op, "the op has no reduction loop")
    if not all(map(is_dense, model.outputs)):
        raise Refusal(op, "an output with an encoding cannot have partial results")
    return model


def plan_combiners(model: Structured, loops: Collection[int]) -> list[Combiner]:
    """The combiner of each output, if the iterations of these loops may be grouped in any way."""
    combiners = [_combiner(model, output, loops) for output in range(len(model.outputs))]
    ordering.check(model, (), MemoryAnalysis(model.op), concurrent=True)
    return combiners


def _combiner(model: Structured, output: int, loops: Collection[int]) -> Combiner:
    op, type = model.op, model.yielded[output].type
    if used := model.output_maps[output].used_dims().intersection(loops):
        raise Refusal(op, f"output #{output} is not reduced along loop #{min(used)}")
    found = accumulation(model, output)
    if found is None or found.kind is None:
        reason = (
            f"output #{output} is not reduced by a sum, product, minimum, maximum or bitwise op "
            "alone, so its partial results cannot be merged"
        )
        raise Refusal(op, reason)
    if not found.is_reorderable:
        reason = (
            f"a sum or a product of {type} is another value in another order; accumulate in f32"
        )
        raise Refusal(op, reason)
    if (identity := identity_of(found.kind, type)) is None:
        raise Refusal(op, f"the reduction of output #{output} has no identity value in {type}")
    return Combiner(found.kind, type, identity)


def drop_assumptions(op: Operation) -> None:
    """A partial result may overflow, or be a NaN or an infinity, where the whole was not."""
    model = Structured.of(op)
    assert model is not None
    for found in filter(None, (accumulation(model, n) for n in range(len(model.outputs)))):
        for properties in (update.properties for update in found.updates):
            if "overflowFlags" in properties:
                properties["overflowFlags"] = arith.IntegerOverflowAttr("none")
            if isinstance(flags := properties.get("fastmath"), arith.FastMathFlagsAttr):
                kept = set(flags.data) - {FastMathFlag.NO_NANS, FastMathFlag.NO_INFS}
                properties["fastmath"] = arith.FastMathFlagsAttr(list(kept))


def results_of(ops: Sequence[Operation]) -> list[SSAValue]:
    return [result for op in ops for result in op.results]
