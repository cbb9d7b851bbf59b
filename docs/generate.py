"""Writes the reference of the transform ops from their definitions: `python docs/generate.py`."""

import inspect
import re
import sys
from pathlib import Path

from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation

from xdsl_ext.dialects import transform

HEAD = """\
# Transform ops

<!-- Generated from the definitions by docs/generate.py. -->

The ops are written as in MLIR 22. [Schedules](schedules.md) explains handles, consumption and the
two kinds of failure. Each entry gives the op's syntax, as an assembly format, and its constructor.
The `transform.test_*` ops have [their own page](transform-test-ops.md).
"""
TESTING_HEAD = """\
# Transform ops for testing

<!-- Generated from the definitions by docs/generate.py. -->

MLIR's tests of its interpreter use these ops. A real schedule needs only
[the others](transform-ops.md).
"""


def entry(op: type[Operation]) -> str:
    lines = [f"### `{op.name}`", "", inspect.cleandoc(op.__doc__ or ""), "", "```"]
    if issubclass(op, IRDLOperation) and op.assembly_format:
        lines.append(f"{op.name} {op.assembly_format}")
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(op).parameters.values()
    ]
    call = re.sub(r"<(\w+\.\w+): \d+>", r"\1", str(inspect.Signature(parameters)))
    return "\n".join([*lines, f"{op.__name__}{call}", "```", ""])


def page(head: str, families: list[str]) -> str:
    ops = list(transform.DIALECT.operations)
    parts = [head]
    for family in families:
        module = sys.modules[f"{transform.__name__}.{family}"]
        members = [op for op in ops if op.__module__ == module.__name__]
        summary = (module.__doc__ or "").strip().partition("\n")[0]
        parts.append(f"## `{module.__name__}`\n\n{summary}\n")
        parts += map(entry, sorted(members, key=lambda op: op.name))
    return "\n".join(parts)


def pages() -> dict[str, str]:
    """The text of each page, by the name of its file."""
    return {
        "transform-ops.md": page(HEAD, [name for name in transform.FAMILIES if name != "testing"]),
        "transform-test-ops.md": page(TESTING_HEAD, ["testing"]),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text)
