"""Vectorising all the structured ops inside an op, as a pattern."""

from contextlib import suppress
from dataclasses import dataclass

from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.vectorization.structured import plan_vectorization


@dataclass(frozen=True)
class Vectorize(RewritePattern):
    """Leaves the ops that must be refused, and most of those whose transfers must be unrolled.

    As in MLIR, a schedule may count on that to leave a whole convolution for later. A named op may
    be unrolled along one dimension of each operand.
    """

    nd_extract: bool = False
    contractions: bool = True

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if Structured.of(op) is None:
            return
        with suppress(Refusal):
            plan = plan_vectorization(
                op, nd_extract=self.nd_extract, contractions=self.contractions
            )
            limit = 0 if isinstance(op, GenericOp) else 1
            if all(access.unrolled_dims <= limit for access in plan.accesses if access):
                plan.apply(rewriter)
