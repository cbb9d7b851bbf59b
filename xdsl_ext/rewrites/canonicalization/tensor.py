"""The patterns of the `tensor` dialect."""

from dataclasses import dataclass

from xdsl.dialects import tensor
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reshapes import Reshape, empty_like


@dataclass(frozen=True)
class FoldEmpty(RewritePattern):
    """A slice, a reshape or a concatenation of empty tensors is an empty tensor."""

    single_use_only: bool = False

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, tensor.ExtractSliceOp | Reshape | tensor.ConcatOp):
            return
        sources = op.inputs if isinstance(op, tensor.ConcatOp) else op.operands[:1]
        if all(
            isinstance(source.owner, tensor.EmptyOp)
            and (source.has_one_use() or not self.single_use_only)
            for source in sources
        ):
            rewriter.replace(op, (), [empty_like(IndexBuilder.before(op, rewriter), op.result)])
