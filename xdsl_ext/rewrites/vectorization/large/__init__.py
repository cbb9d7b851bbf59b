"""Turning vectors that are too large for registers into tensors, computed by loops.

Each large value first takes the tensor type of its shape, wherever it is handed on. The ops that
compute with such values are then replaced, from the last to the first, so that each can look
through the ops that give its operands.
"""

from math import prod

from xdsl.dialects import func
from xdsl.dialects.builtin import FunctionType, TensorType, VectorType
from xdsl.ir import Attribute, Operation
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.traits import IsTerminator
from xdsl.utils.hints import isa

from xdsl_ext.analysis.effects import is_dead
from xdsl_ext.diagnostics import name_of
from xdsl_ext.dialects.interfaces import RegionBranch, lookup
from xdsl_ext.dialects.vector import ContractionOp
from xdsl_ext.dialects.vector.elements import is_scalable
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.vectorization.contraction import Contraction
from xdsl_ext.rewrites.vectorization.large.nests import NestBuilder
from xdsl_ext.rewrites.vectorization.large.rules import compute, has_rule

PRODUCTS_PER_LANE = 16
"""A contraction of small vectors counts as large if it has this many times too many products."""


def lower_large_vectors(root: Operation, rewriter: PatternRewriter, max_lanes: int) -> None:
    """Leave no vector of more than `max_lanes` lanes inside `root`, in signatures either.

    Refuses, with nothing changed, if an op on such a vector has no form on tensors.
    """

    def is_large(type: Attribute) -> bool:
        return lowered(type) is not type

    def lowered(type: Attribute) -> Attribute:
        if not isa(type, VectorType) or type.get_num_scalable_dims():
            return type
        is_small = type.element_count() <= max_lanes
        return type if is_small else TensorType(type.element_type, type.shape)

    def computes_too_much(op: Operation) -> bool:
        if any(map(is_large, (*op.operand_types, *op.result_types))):
            hands_on = lookup(op, RegionBranch) or lookup(op, IsTerminator)
            return not hands_on and not isinstance(op, func.CallOp)
        if isinstance(op, ContractionOp) and not is_scalable(op):
            return prod(Contraction.of(op).extents.values()) > PRODUCTS_PER_LANE * max_lanes
        return False

    inside = list(root.walk())
    ops = list(filter(computes_too_much, inside))
    for op in ops:
        if not has_rule(op):
            raise Refusal(op, f"'{name_of(op)}' op is not supported on more than {max_lanes} lanes")
    for op in inside:
        arguments = [arg for region in op.regions for block in region.blocks for arg in block.args]
        for value in (*op.results, *arguments):
            if is_large(value.type):
                rewriter.replace_value_with_new_type(value, lowered(value.type))
        if isinstance(op, func.FuncOp):
            sides = op.function_type.inputs, op.function_type.outputs
            op.function_type = FunctionType.from_lists(*([*map(lowered, side)] for side in sides))
    for op in reversed(ops):
        if is_dead(op):
            rewriter.erase(op)
        else:
            builder = NestBuilder.before(op, rewriter)
            pairs = zip(compute(op, builder), op.result_types, strict=True)
            rewriter.replace(op, (), [builder.from_tensor(*pair) for pair in pairs])
