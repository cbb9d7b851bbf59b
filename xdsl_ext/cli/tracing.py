"""`opt --print-ir-after-step`."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from difflib import unified_diff

from xdsl.dialects.builtin import FileLineColLoc, ModuleOp
from xdsl.ir import Operation

from xdsl_ext.diagnostics import location_of
from xdsl_ext.schedule.state import observing
from xdsl_ext.viewing.loops import is_schedule


def payload_text(module: ModuleOp) -> str:
    return "".join(f"{op!s}\n" for op in module.ops if not is_schedule(op))


@contextmanager
def tracing(
    module: ModuleOp, pass_name: str, spell: Callable[[ModuleOp], str], as_diff: bool
) -> Generator[None]:
    """Print the payload on stderr after each transform op that changes it, and after the pass."""
    text = spell(module)

    def show(step: str) -> None:
        nonlocal text
        before, text = text, spell(module)
        if text != before:
            lines = unified_diff(before.splitlines(True), text.splitlines(True))
            shown = "".join([*lines][2:]) if as_diff else text
            print(f"// ----- after {step}\n{shown}", file=sys.stderr)

    def changed(op: Operation) -> None:
        at = location_of(op)
        is_located = isinstance(at, FileLineColLoc)
        show(f"{op.name} at {at.filename.data}:{at.line.data}" if is_located else op.name)

    with observing(changed):
        yield
    show(f"pass {pass_name}")
