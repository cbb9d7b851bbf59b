"""Writing and running short schedules on payload ops that are picked by a tag."""

import re

from xdsl.dialects.builtin import UnitAttr

import xdsl_ext
from xdsl_ext.diagnostics import handled_by


def spelled_out(steps):
    """A schedule in which `H` is an op handle and `%name` matches the ops tagged `{name}`."""
    defined = {
        name
        for line in re.findall(r"^\s*(%.*?) = ", steps, re.M)
        for name in re.findall(r"%(\w+)", line)
    }
    defined |= set(re.findall(r"\^bb0\(%(\w+)", steps))
    tags = sorted(set(re.findall(r"%(\w+)", steps)) - defined - {"root"})
    matches = [
        f"%{t} = transform.structured.match attributes {{{t}}} in %root : (H) -> H" for t in tags
    ]
    return re.sub(r"\bH\b", "!transform.any_op", "\n".join([*matches, steps]))


def schedule(body):
    return f"""
    module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !transform.any_op {{transform.readonly}}) {{
        {body}
        transform.yield
      }}
    }}"""


def attempt(module, steps, **tagged):
    """Run steps with failures suppressed, so that nothing rolls back what a refusal left.

    Returns whether they succeeded, and the warnings.
    """
    body = f"""
    transform.sequence %root : !transform.any_op failures(suppress) {{
    ^bb0(%outer: !transform.any_op):
      transform.sequence %outer : !transform.any_op failures(propagate) {{
      ^bb0(%inner: !transform.any_op):
        {spelled_out(steps).replace("%root", "%inner")}
        transform.debug.emit_remark_at %inner, "done" : !transform.any_op
      }}
    }}"""
    for tag, ops in tagged.items():
        for op in ops:
            op.attributes[tag] = UnitAttr()
    script = xdsl_ext.parse(schedule(body), allow_unregistered=True)
    module.body.block.add_op(script)
    messages = []
    with handled_by(lambda diagnostic: messages.append(diagnostic.message)):
        xdsl_ext.run_passes(module, "transform-interpreter")
    script.detach()
    for op in module.walk():
        for tag in tagged:
            op.attributes.pop(tag, None)
    return "done" in messages, [message for message in messages if message != "done"]
