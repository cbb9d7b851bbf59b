"""Why the structured ops that are left were not fused."""

from collections.abc import Iterator

from xdsl.ir import Operation, SSAValue

from xdsl_ext.diagnostics import Diagnostic, remark
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.rewrites.elementwise.candidates import Options, on_tensors
from xdsl_ext.rewrites.elementwise.expansion import plan_expansion
from xdsl_ext.rewrites.elementwise.group import Group
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import Reshape, views_of


def explain(root: Operation, options: Options) -> Iterator[Diagnostic]:
    """A remark at each consumer for each input that a structured op computes."""
    for consumer in filter(None, map(on_tensors, root.walk())):
        for position, value in enumerate(consumer.inputs):
            views = views_of(value)
            producer = on_tensors(views[-1].owner)
            if producer is None or producer.op is consumer.op or not consumer.reads(position):
                continue
            refusal = _obstacle(consumer, producer, views, options)
            found = remark(consumer.op, f"operand #{position} was not fused: {refusal.reason}")
            for at, message in [(producer.op, "producer"), *refusal.notes]:
                found = found.note(at, message)
            yield found


def _obstacle(
    consumer: Structured, producer: Structured, views: list[SSAValue], options: Options
) -> Refusal:
    if len(views) == 1:
        try:
            return Group(consumer, options).refused[producer.op]
        except Refusal as refusal:
            return refusal
    for op in (view.owner for view in views):
        try:
            if isinstance(op, Reshape):
                plan_expansion(op, options)
        except Refusal as refusal:
            return refusal.note(refusal.at, "reshape")
    return Refusal(consumer.op, "a cast stands between the ops").note(views[0], "cast")
