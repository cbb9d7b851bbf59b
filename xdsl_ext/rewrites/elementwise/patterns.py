"""The rewrites of this package as patterns, for `apply_greedily` or any other driver."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xdsl_ext.dialects.linalg import GenericOp, TransposeOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.rewrites.elementwise import bypass, constants, operands
from xdsl_ext.rewrites.elementwise.candidates import Options, on_tensors
from xdsl_ext.rewrites.elementwise.expansion import plan_expansion
from xdsl_ext.rewrites.elementwise.fusion import fuse
from xdsl_ext.rewrites.elementwise.group import Group
from xdsl_ext.rewrites.elementwise.identities import fold_identity
from xdsl_ext.rewrites.elementwise.pairs import merge_reshapes
from xdsl_ext.rewrites.elementwise.reshapes import Reshape
from xdsl_ext.rewrites.refusal import Refusal


@dataclass(frozen=True)
class Simplify(RewritePattern):
    """Tries a function that rewrites an op or leaves it alone."""

    rewrite: Callable[[Operation, PatternRewriter], None]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        self.rewrite(op, rewriter)


@dataclass(frozen=True)
class SimplifyStructured(RewritePattern):
    """Tries functions on the model of an op on tensors, until one of them changes it."""

    kind: type[Operation]
    rewrites: Sequence[Callable[[Structured, PatternRewriter], None]]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, self.kind) and (model := on_tensors(op)):
            for rewrite in self.rewrites:
                if not rewriter.has_done_action:
                    rewrite(model, rewriter)


@dataclass(frozen=True)
class FuseProducers(RewritePattern):
    """Fuses into an op all the producers that it can, however far up."""

    options: Options

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if (model := on_tensors(op)) is None or not self.options.admits(model):
            return
        if not (group := Group(model, self.options)).members:
            return
        # A driver that goes top-down would otherwise copy a growing body at each op of a chain.
        if (last := self._end_of_chain(model)) is not model:
            whole = Group(last, self.options)
            group = whole if whole.members else group
        fuse(group, rewriter)

    def _end_of_chain(self, model: Structured) -> Structured:
        seen = {model.op}
        while not model.reduction_loops and len(model.op.results) == 1:
            users = {use.operation for use in model.op.results[0].uses} - seen
            user = on_tensors(users.pop()) if len(users) == 1 else None
            if user is None or not self.options.admits(user):
                break
            seen.add(user.op)
            model = user
        return model


@dataclass(frozen=True)
class MoveReshape(RewritePattern):
    """Moves an expansion above its producer, or a collapse below its consumer."""

    options: Options

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, Reshape):
            with suppress(Refusal):
                plan_expansion(op, self.options).apply(rewriter)


def input_patterns() -> list[RewritePattern]:
    """Merges equal inputs of generic ops, and removes unread ones."""
    return [SimplifyStructured(GenericOp, [operands.erase_unnecessary_inputs])]


def fusion_patterns(options: Options) -> list[RewritePattern]:
    """Fuses neighbours, and simplifies what stands between them. No reshape is moved."""
    on_generics = [
        constants.inline_uniform_inputs,
        operands.forward_results,
        operands.erase_unused_results,
        operands.erase_unnecessary_inputs,
        operands.detach_unread_outputs,
        bypass.bypass_input_casts,
        bypass.absorb_result_cast,
    ]
    return [
        *map(Simplify, (fold_identity, bypass.resolve_dim, merge_reshapes)),
        SimplifyStructured(Operation, [constants.transpose_constant]),
        SimplifyStructured(TransposeOp, [operands.forward_results]),
        SimplifyStructured(GenericOp, on_generics),
        FuseProducers(options),
    ]


def all_patterns(options: Options) -> list[RewritePattern]:
    return [*fusion_patterns(options), MoveReshape(options)]
