"""Finding the step of a pipeline after which a program first goes wrong."""

from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from difflib import unified_diff
from functools import partial
from io import StringIO

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from xdsl_ext.diagnostics import Diagnostic, Severity, handled_by, location_of
from xdsl_ext.driver.context import new_context
from xdsl_ext.driver.pipeline import apply_pass
from xdsl_ext.schedule.state import observing

_DIFF_LINES = 200


@dataclass(frozen=True)
class Step:
    """A pass, or a transform op that the pass ran."""

    pass_name: str
    op: Operation | None
    diff: str
    """What the step did to the IR, as a unified diff."""

    @property
    def heading(self) -> str:
        if self.op is None:
            return f"note: the first step that changes it is pass '{self.pass_name}'"
        message = f"the first step that changes it is '{self.op.name}'"
        return str(Diagnostic(Severity.NOTE, location_of(self.op), message))

    @property
    def shown(self) -> list[str]:
        """The first lines of the diff."""
        lines = self.diff.splitlines()
        if len(lines) > _DIFF_LINES:
            lines[_DIFF_LINES:] = [f"... and {len(lines) - _DIFF_LINES:,} more lines"]
        return lines

    def __str__(self) -> str:
        return "\n".join([self.heading, *self.shown])


class _Found(BaseException):
    """Leaves the pipeline from inside a pass, which must not take it for its own failure."""

    def __init__(self, step: Step) -> None:
        self.step = step


def first_wrong_step(
    original: ModuleOp, passes: Sequence[ModulePass], is_wrong: Callable[[ModuleOp], bool]
) -> Step | None:
    """Run the passes on a copy, asking `is_wrong` after every step that changes it."""
    module, ctx = original.clone(), new_context(allow_unregistered=True)
    text = str(module)

    def after_step(step: ModulePass, op: Operation | None) -> None:
        nonlocal text
        previous, text = text, str(module)
        if text != previous and is_wrong(module):
            diff = unified_diff(
                previous.split("\n"), text.split("\n"), "before", "after", lineterm=""
            )
            raise _Found(Step(step.name, op, "\n".join(diff)))

    try:
        # All was said the first time.
        with handled_by(lambda _: None), redirect_stdout(said := StringIO()), redirect_stderr(said):
            for step in passes:
                with observing(partial(after_step, step)):
                    apply_pass(step, ctx, module)
                after_step(step, None)
    except _Found as found:
        return found.step
    return None
