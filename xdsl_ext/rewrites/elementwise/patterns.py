"""The rewrites of this package as patterns for any driver, and why the ops left were not fused."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from xdsl_ext.diagnostics import Diagnostic, remark
from xdsl_ext.dialects.linalg import GenericOp, TransposeOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.rewrites.elementwise import bypass, constants, operands
from xdsl_ext.rewrites.elementwise.access import is_consistent
from xdsl_ext.rewrites.elementwise.expansion import plan_expansion
from xdsl_ext.rewrites.elementwise.fan_out import group_of_users
from xdsl_ext.rewrites.elementwise.fusion import fuse
from xdsl_ext.rewrites.elementwise.group import FusionGroup, Options, is_copy, on_tensors
from xdsl_ext.rewrites.elementwise.reshape_pairs import merge_reshapes
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import Reshape, views_of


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
        if isinstance(op, self.kind) and (model := on_tensors(op)) and is_consistent(model):
            for rewrite in self.rewrites:
                if not rewriter.has_done_action:
                    rewrite(model, rewriter)


@dataclass(frozen=True)
class FuseProducers(RewritePattern):
    """Fuses into an op all the producers that it can, however far up.

    The driver should go bottom-up: top-down, each op of a chain would copy the body fused so far.
    """

    options: Options

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if (model := on_tensors(op)) and self.options.admits(model):
            group = group_of_users(model, self.options) or FusionGroup(model, self.options)
            if group.members:
                fuse(group, rewriter)


@dataclass(frozen=True)
class MoveReshape(RewritePattern):
    """Moves an expansion above its producer, or a collapse below its consumer."""

    options: Options

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, Reshape):
            with suppress(Refusal):
                plan_expansion(op, self.options).apply(rewriter)


def _unshare_copies(model: Structured, rewriter: PatternRewriter) -> None:
    """Give an op its own copy of each shared transpose or broadcast, which is free to fuse."""
    for value in dict.fromkeys(model.inputs):
        producer = on_tensors(value.owner)
        if producer and is_copy(producer) and any(u.operation is not model.op for u in value.uses):
            own = rewriter.insert(producer.op.clone(), InsertPoint.before(producer.op))
            rewriter.replace_uses_with_if(value, own.results[0], lambda u: u.operation is model.op)


def input_patterns() -> list[RewritePattern]:
    """Merges equal inputs of generic ops, and removes unread ones."""
    return [SimplifyStructured(GenericOp, [operands.erase_unnecessary_inputs])]


def fusion_patterns(options: Options) -> list[RewritePattern]:
    """Fuses neighbours, and simplifies what stands between them. No reshape is moved."""
    on_generics = [
        constants.inline_uniform_inputs,
        operands.merge_equal_results,
        operands.erase_unused_results,
        operands.forward_copies,
        operands.erase_unnecessary_inputs,
        operands.detach_unread_outputs,
        bypass.bypass_input_casts,
        bypass.absorb_result_cast,
        *([_unshare_copies] if options.no_recompute else []),
    ]
    return [
        *map(Simplify, (bypass.resolve_dim, merge_reshapes)),
        SimplifyStructured(Operation, [constants.transpose_constant]),
        SimplifyStructured(TransposeOp, [operands.forward_copies]),
        SimplifyStructured(GenericOp, on_generics),
        FuseProducers(options),
    ]


def all_patterns(options: Options) -> list[RewritePattern]:
    return [*fusion_patterns(options), MoveReshape(options)]


def explain(root: Operation, options: Options) -> Iterator[Diagnostic]:
    """A remark at each consumer for each input that a structured op computes."""
    for consumer in filter(None, map(on_tensors, root.walk())):
        for position, value in enumerate(consumer.inputs):
            views = views_of(value)
            producer = on_tensors(views[-1].owner)
            if producer is None or producer.op is consumer.op or not consumer.reads(position):
                continue
            refusal = _why_not_fused(consumer, producer, views, options)
            found = remark(consumer.op, f"operand #{position} was not fused: {refusal.reason}")
            for at, message in [(producer.op, "producer"), *refusal.notes]:
                found = found.note(at, message)
            yield found


def _why_not_fused(
    consumer: Structured, producer: Structured, views: list[SSAValue], options: Options
) -> Refusal:
    if len(views) == 1:
        try:
            return FusionGroup(consumer, options).refused[producer.op]
        except Refusal as refusal:
            return refusal
    for op in (view.owner for view in views):
        try:
            if isinstance(op, Reshape):
                plan_expansion(op, options)
        except Refusal as refusal:
            return refusal.note(refusal.at, "reshape")
    return Refusal(consumer.op, "a cast stands between the ops").note(views[0], "cast")
