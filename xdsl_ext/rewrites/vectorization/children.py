"""The pattern that vectorises whichever ops have static shapes and are ready for it."""

from contextlib import suppress
from dataclasses import dataclass
from math import prod

from xdsl.dialects import tensor, vector
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xdsl_ext.dialects.interfaces import LoopLike, lookup
from xdsl_ext.dialects.linalg import PackOp, UnpackOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.layout.patterns import decompose_pad
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.vectorization.accesses import Access
from xdsl_ext.rewrites.vectorization.copies import plan_copy_vectorization
from xdsl_ext.rewrites.vectorization.structured import plan_vectorization

MAX_STRIDED_TRANSFERS = 32
MAX_COPIED = 4096
"""A pack or a pad of more elements is no tile, and is better left to a copy."""


@dataclass(frozen=True)
class Vectorize(RewritePattern):
    """Leaves the ops that must be refused, and most of those whose transfers must be unrolled.

    As in MLIR, a schedule may count on that to leave a whole convolution for later. A named op may
    be unrolled along one dimension of each operand, and a generic tile if no window slides.
    """

    nd_extract: bool = False
    contractions: bool = True
    padding: bool = False

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        copies = (PackOp, UnpackOp, tensor.PadOp) if self.padding else (PackOp, UnpackOp)
        with suppress(Refusal):
            if (model := Structured.of(op)) and None not in model.static_extents:
                plan = plan_vectorization(
                    op, nd_extract=self.nd_extract, contractions=self.contractions
                )
                if all(_is_ready(op, access) for access in plan.accesses):
                    plan.apply(rewriter)
            elif isinstance(op, copies) and _is_small(op):
                plan_copy_vectorization(op).apply(rewriter)
            elif isinstance(op, tensor.PadOp) and self.padding and _stays_dynamic(op):
                decompose_pad(op, rewriter)


def _stays_dynamic(op: tensor.PadOp) -> bool:
    """Whether it has a dynamic shape, and no transfer that could take over its padding."""
    is_read = any(isinstance(use.operation, vector.TransferReadOp) for use in op.result.uses)
    return DYNAMIC_INDEX in shape_of(op.result) and not is_read


def _is_small(op: Operation) -> bool:
    shapes = [shape_of(op.results[0]), *([shape_of(op.source)] if isinstance(op, UnpackOp) else [])]
    return all(DYNAMIC_INDEX not in shape and prod(shape) <= MAX_COPIED for shape in shapes)


def _is_ready(op: Operation, access: Access) -> bool:
    if not isinstance(op, GenericOp):
        return access.unrolled_dims <= 1
    domain = access.domain
    slides = any(len(domain.repeating(domain.loops_in(index))) > 1 for index in access.subscripts)
    is_tile = lookup(op.parent_op(), LoopLike) is not None
    return not slides and access.transfers <= (MAX_STRIDED_TRANSFERS if is_tile else 1)
